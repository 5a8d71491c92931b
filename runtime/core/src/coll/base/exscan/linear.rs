//! Linear exclusive scan: each rank keeps what it receives, and passes that on with its own vector
//! folded in.
//!
//! Cost: (p - 1)(α + nβ + nγ). Each rank sends once, so scans in a row overlap like a pipeline.

use crate::Result;
use crate::coll::scratch::Scratch;
use crate::coll::{PointToPoint, Reduction};

/// For every rank but 0.
pub async fn linear(
    comm: &impl PointToPoint,
    send: &[u8],
    recv: &mut [u8],
    op: &Reduction,
) -> Result<()> {
    let rank = comm.rank();
    comm.recv(recv, rank - 1).await?;
    if rank + 1 < comm.size() {
        let mut inclusive = Scratch::new(send.len());
        op.combine(recv, send, &mut inclusive);
        comm.send(&inclusive, rank + 1).await?;
    }
    Ok(())
}
