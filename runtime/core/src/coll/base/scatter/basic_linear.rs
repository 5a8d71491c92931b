//! Linear scatter: the root sends each rank its block.
//!
//! Cost: (p - 1)(α + nβ). Each block moves once, so it wins for large blocks or few ranks.

use crate::coll::base::topology::Ring;
use crate::coll::base::{Started, finish};
use crate::coll::{PointToPoint, SendBlocks};
use crate::{Rank, Result};

pub async fn at_root(
    comm: &impl PointToPoint,
    blocks: &SendBlocks<'_>,
    recv: Option<&mut [u8]>,
) -> Result<()> {
    let others = Ring::of(comm).others();
    let sends: Started<_> = others.map(|rank| comm.send(blocks.block(rank), rank)).collect();
    if let Some(own) = recv {
        own.copy_from_slice(blocks.block(comm.rank()));
    }
    finish(sends).await
}

pub async fn elsewhere(comm: &impl PointToPoint, own: &mut [u8], root: Rank) -> Result<()> {
    comm.recv(own, root).await
}
