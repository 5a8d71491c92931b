//! Pipelined broadcast: the ranks form a chain, and each passes one segment on while it receives
//! the next.
//!
//! Cost: (p - 2 + s)(α + βn/s) for s segments. With many segments that is nearly nβ whatever p is,
//! so it wins for huge buffers.

use crate::coll::PointToPoint;
use crate::coll::base::finish;
use crate::coll::base::topology::Ring;
use crate::{Rank, Result};

pub async fn pipeline(
    comm: &impl PointToPoint,
    buffer: &mut [u8],
    root: Rank,
    segment_size: usize,
) -> Result<()> {
    let ring = Ring::of(comm);
    let mut passing_on = None;
    for segment in buffer.chunks_mut(segment_size) {
        if comm.rank() != root {
            comm.recv(segment, ring.left()).await?;
        }
        finish(passing_on).await?;
        passing_on = (ring.right() != root).then(|| comm.send(segment, ring.right()));
    }
    finish(passing_on).await
}
