//! Binomial gather: each rank collects the blocks of its subtree and sends them up as one message.
//!
//! Cost: α log p + (p - 1)nβ. It wins for small blocks on many ranks.

use crate::coll::base::topology::BinomialTree;
use crate::coll::scratch::Scratch;
use crate::coll::{Blocks, PointToPoint};
use crate::{Rank, Result};

pub async fn at_root(
    comm: &impl PointToPoint,
    send: Option<&[u8]>,
    blocks: &mut Blocks<'_>,
) -> Result<()> {
    blocks.fill(comm.rank(), send);
    for (child, subtree) in BinomialTree::of(comm, comm.rank()).children() {
        comm.recv(blocks.span(subtree), child).await?;
    }
    Ok(())
}

pub async fn elsewhere(comm: &impl PointToPoint, own: &[u8], root: Rank) -> Result<()> {
    let tree = BinomialTree::of(comm, root);
    let (rank, parent, count) = (comm.rank(), tree.parent.unwrap_or(root), tree.subtree().len());
    if count == 1 {
        return comm.send(own, parent).await;
    }
    // A subtree starts with its own leader, so block i here is that of rank + i.
    let mut collected = Scratch::new(count * own.len());
    let mut blocks = Blocks::even(&mut collected, count)?;
    blocks.fill(0, Some(own));
    for (child, subtree) in tree.children() {
        comm.recv(blocks.span(subtree.start - rank..subtree.end - rank), child).await?;
    }
    comm.send(&collected, parent).await
}
