//! Binomial broadcast: every rank that has the buffer passes it on, so their number doubles each
//! round.
//!
//! Cost: (α + nβ) log p. No broadcast has fewer rounds, so it wins for small buffers.

use crate::coll::PointToPoint;
use crate::coll::base::topology::BinomialTree;
use crate::{Rank, Result};

// ANCHOR: binomial
pub async fn binomial(comm: &impl PointToPoint, buffer: &mut [u8], root: Rank) -> Result<()> {
    let tree = BinomialTree::of(comm, root);
    if let Some(parent) = tree.parent {
        comm.recv(buffer, parent).await?;
    }
    // The farthest child has the most left to do, so it goes first.
    for (child, _) in tree.children().rev() {
        comm.send(buffer, child).await?;
    }
    Ok(())
}
// ANCHOR_END: binomial
