//! Binomial reduce: each rank folds in its children's vectors and sends the result to its parent.
//!
//! Cost: (α + nβ + nγ) log p. No reduce has fewer rounds, so it wins for all but long vectors.

use crate::coll::PointToPoint;
use crate::coll::base::partial::Partial;
use crate::coll::base::topology::BinomialTree;
use crate::{Rank, Result};

pub async fn binomial(
    comm: &impl PointToPoint,
    partial: &mut Partial<'_>,
    root: Rank,
) -> Result<()> {
    let (tree, all) = (BinomialTree::of(comm, root), partial.all());
    for (child, _) in tree.children() {
        comm.recv(partial.inbox(&all), child).await?;
        partial.fold(&all, child);
    }
    if let Some(parent) = tree.parent {
        comm.send(partial.get(&all), parent).await?;
    }
    Ok(())
}
