//! Bruck's allgather: each rank keeps a list that starts with its own block, and doubles it each
//! round by appending the list of the rank that comes next.
//!
//! Cost: α log p + (p - 1)nβ, and a local copy of everything to put the list in rank order. It is
//! recursive doubling's stand-in when p is not a power of two.

use crate::Result;
use crate::coll::base::topology::{Ring, powers_of_two_below};
use crate::coll::scratch::Scratch;
use crate::coll::{Blocks, PointToPoint};

pub async fn bruck(comm: &impl PointToPoint, blocks: &mut Blocks<'_>) -> Result<()> {
    let (ring, size) = (Ring::of(comm), comm.size());
    let bytes_in_first =
        |count| (0..count).map(|place| blocks.block(ring.ahead(place)).len()).sum::<usize>();

    let own = blocks.block(comm.rank());
    let mut list = Scratch::new(bytes_in_first(size));
    list[..own.len()].copy_from_slice(own);

    for held in powers_of_two_below(size) {
        let wanted = held.min(size - held);
        let (ours, theirs) =
            list[..bytes_in_first(held + wanted)].split_at_mut(bytes_in_first(held));
        let ours = &ours[..bytes_in_first(wanted)];
        comm.sendrecv(ours, ring.behind(held), theirs, ring.ahead(held)).await?;
    }

    let mut rest = &list[own.len()..];
    for rank in ring.others() {
        let block;
        (block, rest) = rest.split_at(blocks.block(rank).len());
        blocks.block_mut(rank).copy_from_slice(block);
    }
    Ok(())
}
