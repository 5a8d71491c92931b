//! Reduce: the root ends with all ranks' vectors combined. Every algorithm here keeps rank order.
//!
//! Open MPI: `coll_base_reduce.c`.

mod binomial;
mod linear;
mod pipeline;

pub use {binomial::binomial, linear::linear};

use super::partial::Partial;
use crate::coll::scratch::Scratch;
use crate::coll::{Algorithm, PointToPoint, Reduction};
use crate::{Rank, Result};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<&[u8]>,
    recv: &mut [u8],
    op: &Reduction,
    root: Rank,
    segment: usize,
) -> Result<()> {
    // Only the root has a receive buffer to work in.
    let mut scratch = Scratch::default();
    let result = match send {
        Some(send) if comm.rank() != root => scratch.resize(send.len()),
        _ => recv,
    };
    let mut partial = Partial::new(comm, send, result, op);
    match algorithm {
        Algorithm::Linear => linear(comm, &mut partial, root).await?,
        Algorithm::Pipeline => pipeline::pipeline(comm, &mut partial, root, segment).await?,
        Algorithm::Binomial => binomial(comm, &mut partial, root).await?,
        other => super::not_listed(other),
    }
    if comm.rank() == root {
        partial.finish();
    }
    Ok(())
}
