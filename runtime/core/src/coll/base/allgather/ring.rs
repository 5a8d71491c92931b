//! Ring allgather: each rank passes on the block it received last.
//!
//! Cost: (p - 1)(α + nβ). Only neighbours talk, so it wins for large blocks.

use crate::Result;
use crate::coll::base::topology::Ring;
use crate::coll::{Blocks, PointToPoint};

// ANCHOR: ring
pub async fn ring(comm: &impl PointToPoint, blocks: &mut Blocks<'_>) -> Result<()> {
    let ring = Ring::of(comm);
    for step in 0..comm.size() - 1 {
        let (newest, next) = blocks.pair(ring.behind(step), ring.behind(step + 1));
        comm.sendrecv(newest, ring.right(), next, ring.left()).await?;
    }
    Ok(())
}
// ANCHOR_END: ring
