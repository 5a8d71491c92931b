//! Binomial scatter: each rank receives the blocks of its whole subtree, and hands each child the
//! blocks of that child's.
//!
//! Cost: α log p + (p - 1)nβ. It wins for small blocks on many ranks.

use crate::coll::base::topology::BinomialTree;
use crate::coll::scratch::Scratch;
use crate::coll::{PointToPoint, SendBlocks};
use crate::{Rank, Result};

pub async fn at_root(
    comm: &impl PointToPoint,
    blocks: &SendBlocks<'_>,
    recv: Option<&mut [u8]>,
) -> Result<()> {
    for (child, subtree) in BinomialTree::of(comm, comm.rank()).children().rev() {
        comm.send(blocks.span(subtree), child).await?;
    }
    if let Some(own) = recv {
        own.copy_from_slice(blocks.block(comm.rank()));
    }
    Ok(())
}

pub async fn elsewhere(comm: &impl PointToPoint, own: &mut [u8], root: Rank) -> Result<()> {
    let tree = BinomialTree::of(comm, root);
    let (rank, parent, count) = (comm.rank(), tree.parent.unwrap_or(root), tree.subtree().len());
    if count == 1 {
        return comm.recv(own, parent).await;
    }
    let mut received = Scratch::new(count * own.len());
    comm.recv(&mut received, parent).await?;
    // A subtree starts with its own leader, so block i here is that of rank + i.
    let blocks = SendBlocks::even(&received, count)?;
    for (child, subtree) in tree.children().rev() {
        comm.send(blocks.span(subtree.start - rank..subtree.end - rank), child).await?;
    }
    own.copy_from_slice(blocks.block(0));
    Ok(())
}
