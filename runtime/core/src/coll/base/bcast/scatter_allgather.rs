//! Van de Geijn's broadcast: the root deals one piece of the buffer to each rank down a binomial
//! tree, and an allgather puts the pieces together.
//!
//! Cost: 2α log p + 2nβ(p - 1)/p if p is a power of two; otherwise the allgather is the ring, with
//! p - 1 rounds. No rank sends the buffer more than twice over, so it wins for large buffers.

use crate::coll::base::allgather;
use crate::coll::base::topology::BinomialTree;
use crate::coll::{Blocks, PointToPoint};
use crate::{Rank, Result};

pub async fn scatter_allgather(
    comm: &impl PointToPoint,
    buffer: &mut [u8],
    root: Rank,
) -> Result<()> {
    let mut pieces = Blocks::nearly_even(buffer, 1, comm.size());
    let tree = BinomialTree::of(comm, root);
    if let Some(parent) = tree.parent {
        comm.recv(pieces.span(tree.subtree()), parent).await?;
    }
    for (child, subtree) in tree.children().rev() {
        comm.send(pieces.span(subtree), child).await?;
    }

    if comm.size().is_power_of_two() {
        allgather::recursive_doubling(comm, &mut pieces).await
    } else {
        allgather::ring(comm, &mut pieces).await
    }
}
