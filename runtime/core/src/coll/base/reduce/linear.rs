//! Linear reduce: each rank sends its vector to the root, which folds them in one by one.
//!
//! Cost: (p - 1)(α + nβ + nγ). It wins for short vectors on few ranks.

use crate::coll::PointToPoint;
use crate::coll::base::partial::Partial;
use crate::{Rank, Result};

pub async fn linear(comm: &impl PointToPoint, partial: &mut Partial<'_>, root: Rank) -> Result<()> {
    let all = partial.all();
    if comm.rank() != root {
        return comm.send(partial.get(&all), root).await;
    }
    // Working outwards from the root keeps the ranks in order.
    for rank in (0..root).rev().chain(root + 1..comm.size()) {
        comm.recv(partial.inbox(&all), rank).await?;
        partial.fold(&all, rank);
    }
    Ok(())
}
