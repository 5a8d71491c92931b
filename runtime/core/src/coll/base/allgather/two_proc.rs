//! Allgather for two ranks: they swap blocks, and each copies its own while the swap is under way.
//!
//! Cost: α + nβ.

use crate::Result;
use crate::coll::{Blocks, PointToPoint};

pub async fn two_proc(
    comm: &impl PointToPoint,
    send: Option<&[u8]>,
    blocks: &mut Blocks<'_>,
) -> Result<()> {
    let other = 1 - comm.rank();
    let (ours, theirs) = blocks.pair(comm.rank(), other);
    let Some(send) = send else {
        return comm.sendrecv(ours, other, theirs, other).await;
    };
    let swap = comm.sendrecv(send, other, theirs, other);
    ours.copy_from_slice(send);
    swap.await
}
