//! Allgather and allgatherv: every rank ends with every rank's block.
//!
//! Open MPI: `coll_base_allgather.c` and `coll_base_allgatherv.c`.

mod bruck;
mod linear;
mod neighbor;
mod recursive_doubling;
mod ring;
mod two_proc;

pub use {recursive_doubling::recursive_doubling, ring::ring};

use crate::Result;
use crate::coll::{Algorithm, Blocks, PointToPoint};

// ANCHOR: run
pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<&[u8]>,
    blocks: &mut Blocks<'_>,
) -> Result<()> {
    if algorithm == Algorithm::TwoProc {
        return two_proc::two_proc(comm, send, blocks).await;
    }
    // The others work in place.
    blocks.fill(comm.rank(), send);
    match algorithm {
        Algorithm::Linear => linear::linear(comm, blocks).await,
        Algorithm::Bruck => bruck::bruck(comm, blocks).await,
        Algorithm::RecursiveDoubling => recursive_doubling(comm, blocks).await,
        Algorithm::Ring => ring(comm, blocks).await,
        Algorithm::Neighbor => neighbor::neighbor(comm, blocks).await,
        other => super::not_listed(other),
    }
}
// ANCHOR_END: run
