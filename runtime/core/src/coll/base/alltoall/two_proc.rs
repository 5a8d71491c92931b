//! Alltoall for two ranks: they swap one block, and each copies its other while that is under way.
//!
//! Cost: α + nβ.

use crate::Result;
use crate::coll::{Blocks, PointToPoint, SendBlocks};

pub async fn two_proc(
    comm: &impl PointToPoint,
    send: &SendBlocks<'_>,
    recv: &mut Blocks<'_>,
) -> Result<()> {
    let (rank, other) = (comm.rank(), 1 - comm.rank());
    let (ours, theirs) = recv.pair(rank, other);
    let swap = comm.sendrecv(send.block(other), other, theirs, other);
    ours.copy_from_slice(send.block(rank));
    swap.await
}
