//! Pipelined reduce: segments flow along the ranks towards the root, from both sides, and each rank
//! folds its own values in on the way.
//!
//! Cost: (p - 2 + s)(α + (β + γ)n/s) for s segments and a root at one end; a root in the middle
//! receives each segment twice. All ranks compute at once, so it wins for long vectors.

use crate::coll::PointToPoint;
use crate::coll::base::partial::{Part, Partial};
use crate::{Rank, Result};

pub async fn pipeline(
    comm: &impl PointToPoint,
    partial: &mut Partial<'_>,
    root: Rank,
    segment_size: usize,
) -> Result<()> {
    let (rank, length, width) = (comm.rank(), partial.all().len(), partial.width());
    let step = (segment_size.min(length) / width).max(1) * width;
    let segments = (0..length).step_by(step).map(|start| start..length.min(start + step));

    let below = rank.checked_sub(1).filter(|_| rank <= root);
    let above = Some(rank + 1).filter(|&above| rank >= root && above < comm.size());
    if rank == root {
        for segment in segments {
            for upstream in below.into_iter().chain(above) {
                comm.recv(partial.inbox(&segment), upstream).await?;
                partial.fold(&segment, upstream);
            }
        }
        return Ok(());
    }

    let downstream = if rank < root { rank + 1 } else { rank - 1 };
    let mut ready: Option<Part> = None;
    for segment in segments {
        match (&ready, below.or(above)) {
            (Some(ready), Some(upstream)) => {
                let (outgoing, inbox) = partial.exchange(ready, &segment);
                comm.sendrecv(outgoing, downstream, inbox, upstream).await?;
            }
            (None, Some(upstream)) => comm.recv(partial.inbox(&segment), upstream).await?,
            (Some(ready), None) => comm.send(partial.get(ready), downstream).await?,
            (None, None) => {}
        }
        if let Some(upstream) = below.or(above) {
            partial.fold(&segment, upstream);
        }
        ready = Some(segment);
    }
    match ready {
        Some(last) => comm.send(partial.get(&last), downstream).await,
        None => Ok(()),
    }
}
