//! Alltoall and alltoallv: block j of rank i becomes block i of rank j.
//!
//! Open MPI: `coll_base_alltoall.c` and `coll_base_alltoallv.c`.

mod linear;
mod modified_bruck;
mod pairwise;
mod two_proc;

use crate::Result;
use crate::coll::scratch::Scratch;
use crate::coll::{Algorithm, Blocks, PointToPoint, SendBlocks};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<SendBlocks<'_>>,
    recv: &mut Blocks<'_>,
) -> Result<()> {
    // In place, a block may be overwritten before it has left, so a copy is sent.
    let mut copy = Scratch::default();
    let send = &send.unwrap_or_else(|| recv.copy_to(&mut copy));
    match algorithm {
        Algorithm::Linear | Algorithm::BasicLinear => linear::linear(comm, send, recv).await,
        Algorithm::Pairwise => pairwise::pairwise(comm, send, recv).await,
        Algorithm::ModifiedBruck => modified_bruck::modified_bruck(comm, send, recv).await,
        Algorithm::TwoProc => two_proc::two_proc(comm, send, recv).await,
        other => super::not_listed(other),
    }
}
