//! Recursive-doubling exclusive scan: every vector moves one rank up, and an ordinary scan of ranks
//! 1 to p - 1 does the rest.
//!
//! Cost: α + nβ + (α + nβ + nγ) log(p - 1).

use crate::Result;
use crate::coll::base::partial::Partial;
use crate::coll::base::scan;
use crate::coll::{PointToPoint, Reduction};

/// For every rank but 0.
pub async fn recursive_doubling(
    comm: &impl PointToPoint,
    send: &[u8],
    recv: &mut [u8],
    op: &Reduction,
) -> Result<()> {
    let rank = comm.rank();
    if rank + 1 < comm.size() {
        comm.sendrecv(send, rank + 1, recv, rank - 1).await?;
    } else {
        comm.recv(recv, rank - 1).await?;
    }
    scan::recursive_doubling(comm, &mut Partial::new(comm, None, recv, op), 1).await
}
