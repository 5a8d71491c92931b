//! Broadcast: every rank ends with the root's buffer.
//!
//! Open MPI: `coll_base_bcast.c`.

mod basic_linear;
mod binary_tree;
mod binomial;
mod pipeline;
mod scatter_allgather;

pub use {basic_linear::basic_linear, binomial::binomial};

use crate::coll::{Algorithm, PointToPoint};
use crate::{Rank, Result};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    buffer: &mut [u8],
    root: Rank,
    segment: usize,
) -> Result<()> {
    match algorithm {
        Algorithm::BasicLinear => basic_linear(comm, buffer, root).await,
        Algorithm::Pipeline => pipeline::pipeline(comm, buffer, root, segment).await,
        Algorithm::BinaryTree => binary_tree::binary_tree(comm, buffer, root, segment).await,
        Algorithm::Binomial => binomial(comm, buffer, root).await,
        Algorithm::ScatterAllgather => {
            scatter_allgather::scatter_allgather(comm, buffer, root).await
        }
        other => super::not_listed(other),
    }
}
