//! Neighbour-exchange allgather: ranks form couples, then swap two blocks at a time with their left
//! and their right neighbour in turn, always passing on the two that came last.
//!
//! Cost: αp/2 + (p - 1)nβ: the ring's bytes in half its rounds. p must be even.

use crate::Result;
use crate::coll::base::topology::Ring;
use crate::coll::{Blocks, PointToPoint};

pub async fn neighbor(comm: &impl PointToPoint, blocks: &mut Blocks<'_>) -> Result<()> {
    let (rank, ring) = (comm.rank(), Ring::of(comm));
    let spouse = rank ^ 1;
    let (ours, theirs) = blocks.pair(rank, spouse);
    comm.sendrecv(ours, spouse, theirs, spouse).await?;

    let couples = Ring::at(rank / 2, comm.size() / 2);
    let ranks_of = |couple| 2 * couple..2 * couple + 2;
    let mut newest = rank / 2;
    let mut look_right = spouse < rank;
    for step in 1..comm.size() / 2 {
        // Each side brings news from one couple further away than it did the last time.
        let distance = step.div_ceil(2);
        let (neighbor, next) = match look_right {
            true => (ring.right(), couples.ahead(distance)),
            false => (ring.left(), couples.behind(distance)),
        };
        let (ours, theirs) = blocks.spans(ranks_of(newest), ranks_of(next));
        comm.sendrecv(ours, neighbor, theirs, neighbor).await?;
        (newest, look_right) = (next, !look_right);
    }
    Ok(())
}
