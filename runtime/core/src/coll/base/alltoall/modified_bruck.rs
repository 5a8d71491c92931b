//! Bruck's alltoall: a block that must travel d ranks to the right makes one hop for each bit of d,
//! in the company of all the others that have that bit.
//!
//! Cost: at most (α + βnp/2) log p. It moves more bytes to save rounds, so it wins for tiny blocks
//! on many ranks.

use crate::Result;
use crate::coll::base::topology::{Ring, powers_of_two_below};
use crate::coll::scratch::Scratch;
use crate::coll::{Blocks, PointToPoint, SendBlocks};

pub async fn modified_bruck(
    comm: &impl PointToPoint,
    send: &SendBlocks<'_>,
    recv: &mut Blocks<'_>,
) -> Result<()> {
    let (ring, size, length) = (Ring::of(comm), comm.size(), send.block(0).len());
    // On every rank that it visits, a block whose journey is d long waits in the block of the rank
    // d behind. On the last, that is where it belongs.
    for journey in 0..size {
        recv.fill(ring.behind(journey), Some(send.block(ring.ahead(journey))));
    }

    let (mut outgoing, mut incoming) = (Scratch::default(), Scratch::default());
    for hop in powers_of_two_below(size) {
        let travellers = (0..size).filter(|journey| journey & hop != 0);
        let count = travellers.clone().count();

        let mut leaving = Blocks::even(outgoing.resize(count * length), count)?;
        for (seat, journey) in travellers.clone().enumerate() {
            leaving.fill(seat, Some(recv.block(ring.behind(journey))));
        }
        incoming.resize(count * length);
        comm.sendrecv(&outgoing, ring.ahead(hop), &mut incoming, ring.behind(hop)).await?;
        let arrived = SendBlocks::even(&incoming, count)?;
        for (seat, journey) in travellers.enumerate() {
            recv.fill(ring.behind(journey), Some(arrived.block(seat)));
        }
    }
    Ok(())
}
