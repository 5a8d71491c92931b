//! Tree barrier: arrivals go up a binomial tree to rank 0, and the release comes back down.
//!
//! Cost: 2α log p, in only 2(p - 1) messages.

use crate::Result;
use crate::coll::PointToPoint;
use crate::coll::base::bcast;
use crate::coll::base::topology::BinomialTree;

pub async fn tree(comm: &impl PointToPoint) -> Result<()> {
    let tree = BinomialTree::of(comm, 0);
    for (child, _) in tree.children() {
        comm.recv(&mut [], child).await?;
    }
    if let Some(parent) = tree.parent {
        comm.send(&[], parent).await?;
    }
    bcast::binomial(comm, &mut [], 0).await
}
