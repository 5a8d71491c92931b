//! Linear alltoall: each rank starts all its receives and all its sends, then waits.
//!
//! Cost: (p - 1)(α + nβ). No transfer waits for another, so a late rank delays only its own blocks,
//! but p(p - 1) messages are under way at once. It wins for middling blocks.

use crate::Result;
use crate::coll::base::topology::Ring;
use crate::coll::base::{Started, finish};
use crate::coll::{Blocks, PointToPoint, SendBlocks};

pub async fn linear(
    comm: &impl PointToPoint,
    send: &SendBlocks<'_>,
    recv: &mut Blocks<'_>,
) -> Result<()> {
    let (own, others) = recv.own_and_others(comm.rank());
    let receives: Started<_> = others.map(|(rank, block)| comm.recv(block, rank)).collect();
    // Each rank starts on its right, so that they do not all fall on rank 0 together.
    let others = Ring::of(comm).others();
    let sends: Started<_> = others.map(|rank| comm.send(send.block(rank), rank)).collect();
    own.copy_from_slice(send.block(comm.rank()));
    finish(receives).await?;
    finish(sends).await
}
