//! Linear allgather: rank 0 collects the blocks one by one, then sends all of them to each rank.
//!
//! Cost: (p - 1)(2α + (p + 1)nβ). It never wins: it is the first idea that anyone has, kept to
//! measure the others against.

use crate::Result;
use crate::coll::base::{bcast, gather};
use crate::coll::{Blocks, PointToPoint};

pub async fn linear(comm: &impl PointToPoint, blocks: &mut Blocks<'_>) -> Result<()> {
    match comm.rank() {
        0 => gather::basic_linear::at_root(comm, None, blocks).await?,
        rank => comm.send(blocks.block(rank), 0).await?,
    }
    bcast::basic_linear(comm, blocks.span(0..comm.size()), 0).await
}
