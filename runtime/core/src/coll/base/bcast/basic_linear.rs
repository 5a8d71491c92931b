//! Linear broadcast: the root sends the buffer to each rank.
//!
//! Cost: (p - 1)(α + nβ). Nobody waits for a middleman, so it wins on very few ranks.

use crate::coll::PointToPoint;
use crate::coll::base::topology::Ring;
use crate::coll::base::{Started, finish};
use crate::{Rank, Result};

pub async fn basic_linear(comm: &impl PointToPoint, buffer: &mut [u8], root: Rank) -> Result<()> {
    if comm.rank() != root {
        return comm.recv(buffer, root).await;
    }
    let sends: Started<_> = Ring::of(comm).others().map(|rank| comm.send(buffer, rank)).collect();
    finish(sends).await
}
