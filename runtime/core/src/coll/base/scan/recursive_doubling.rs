//! Recursive-doubling scan: each rank folds in the running result of the ranks 1, 2, 4, ... below
//! it, so the run of ranks that it covers doubles each round.
//!
//! Cost: (α + nβ + nγ) log p.

use crate::coll::PointToPoint;
use crate::coll::base::partial::Partial;
use crate::coll::base::topology::powers_of_two_below;
use crate::{Rank, Result};

/// The ranks from `first` on take part.
pub async fn recursive_doubling(
    comm: &impl PointToPoint,
    partial: &mut Partial<'_>,
    first: Rank,
) -> Result<()> {
    let (rank, all) = (comm.rank(), partial.all());
    for distance in powers_of_two_below(comm.size() - first) {
        let above = Some(rank + distance).filter(|&above| above < comm.size());
        let below = rank.checked_sub(distance).filter(|&below| below >= first);
        match (above, below) {
            (Some(above), Some(below)) => {
                let (ours, theirs) = partial.exchange(&all, &all);
                comm.sendrecv(ours, above, theirs, below).await?;
            }
            (Some(above), None) => comm.send(partial.get(&all), above).await?,
            (None, Some(below)) => comm.recv(partial.inbox(&all), below).await?,
            (None, None) => {}
        }
        if let Some(below) = below {
            partial.fold(&all, below);
        }
    }
    Ok(())
}
