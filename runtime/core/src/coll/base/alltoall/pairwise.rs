//! Pairwise alltoall: in round k each rank sends to the rank k ahead and receives from the one k
//! behind.
//!
//! Cost: (p - 1)(α + nβ). Each rank has one sender at a time, so it wins for large blocks.

use crate::Result;
use crate::coll::base::topology::Ring;
use crate::coll::{Blocks, PointToPoint, SendBlocks};

pub async fn pairwise(
    comm: &impl PointToPoint,
    send: &SendBlocks<'_>,
    recv: &mut Blocks<'_>,
) -> Result<()> {
    let ring = Ring::of(comm);
    recv.fill(comm.rank(), Some(send.block(comm.rank())));
    for distance in 1..comm.size() {
        let (to, from) = (ring.ahead(distance), ring.behind(distance));
        comm.sendrecv(send.block(to), to, recv.block_mut(from), from).await?;
    }
    Ok(())
}
