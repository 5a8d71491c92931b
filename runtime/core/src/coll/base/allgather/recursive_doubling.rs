//! Recursive-doubling allgather: partners 1, 2, 4, ... apart swap all that they have.
//!
//! Cost: α log p + (p - 1)nβ. No allgather has fewer rounds, so it wins for small blocks. p must be
//! a power of two.

use crate::Result;
use crate::coll::base::topology::{group_of, powers_of_two_below};
use crate::coll::{Blocks, PointToPoint};

// ANCHOR: recursive_doubling
pub async fn recursive_doubling(comm: &impl PointToPoint, blocks: &mut Blocks<'_>) -> Result<()> {
    let rank = comm.rank();
    for distance in powers_of_two_below(comm.size()) {
        let partner = rank ^ distance;
        let (ours, theirs) = blocks.spans(group_of(rank, distance), group_of(partner, distance));
        comm.sendrecv(ours, partner, theirs, partner).await?;
    }
    Ok(())
}
// ANCHOR_END: recursive_doubling
