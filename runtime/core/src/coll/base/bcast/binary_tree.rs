//! Binary-tree broadcast: each rank passes one segment on to its two children while it receives
//! the next.
//!
//! Cost: at most 2(log p + s - 1)(α + βn/s) for s segments. It fills up sooner than the pipeline
//! and then flows half as fast, so it suits middling buffers on many ranks.

use crate::coll::PointToPoint;
use crate::coll::base::topology::Ring;
use crate::coll::base::{Started, finish};
use crate::{Rank, Result};

pub async fn binary_tree(
    comm: &impl PointToPoint,
    buffer: &mut [u8],
    root: Rank,
    segment_size: usize,
) -> Result<()> {
    // Places are counted from the root, and laid out as in a binary heap.
    let (place, from_root) = (Ring::of(comm).behind(root), Ring::at(root, comm.size()));
    let parent = (place > 0).then(|| from_root.ahead((place - 1) / 2));
    let children = 2 * place + 1..comm.size().min(2 * place + 3);

    let mut passing_on = Started::new();
    for segment in buffer.chunks_mut(segment_size) {
        if let Some(parent) = parent {
            comm.recv(segment, parent).await?;
        }
        finish(std::mem::take(&mut passing_on)).await?;
        for child in children.clone() {
            passing_on.push(comm.send(segment, from_root.ahead(child)));
        }
    }
    finish(passing_on).await
}
