//! Linear gather: each rank sends its block straight to the root.
//!
//! Cost: (p - 1)(α + nβ). Each block moves once, so it wins for large blocks or few ranks.

use crate::coll::base::{Started, finish};
use crate::coll::{Blocks, PointToPoint};
use crate::{Rank, Result};

pub async fn at_root(
    comm: &impl PointToPoint,
    send: Option<&[u8]>,
    blocks: &mut Blocks<'_>,
) -> Result<()> {
    let (own, others) = blocks.own_and_others(comm.rank());
    let receives: Started<_> = others.map(|(rank, block)| comm.recv(block, rank)).collect();
    if let Some(send) = send {
        own.copy_from_slice(send);
    }
    finish(receives).await
}

pub async fn elsewhere(comm: &impl PointToPoint, own: &[u8], root: Rank) -> Result<()> {
    comm.send(own, root).await
}
