//! Allreduce: every rank ends with all ranks' vectors combined, and all with the same bits.
//!
//! Open MPI: `coll_base_allreduce.c`.

mod basic_linear;
mod rabenseifner;
mod recursive_doubling;
mod ring;

use super::partial::Partial;
use crate::Result;
use crate::coll::{Algorithm, PointToPoint, Reduction};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<&[u8]>,
    recv: &mut [u8],
    op: &Reduction,
) -> Result<()> {
    let partial = Partial::new(comm, send, recv, op);
    if comm.size() == 1 {
        partial.finish();
        return Ok(());
    }
    match algorithm {
        Algorithm::BasicLinear => basic_linear::basic_linear(comm, partial).await,
        Algorithm::RecursiveDoubling => recursive_doubling::recursive_doubling(comm, partial).await,
        Algorithm::Ring => ring::ring(comm, partial).await,
        Algorithm::Rabenseifner => rabenseifner::rabenseifner(comm, partial).await,
        other => super::not_listed(other),
    }
}
