//! Linear barrier: every rank reports to rank 0, which then lets each go.
//!
//! Cost: 2(p - 1)α. Each rank but one waits only once, which helps when ranks share a core.

use crate::Result;
use crate::coll::PointToPoint;
use crate::coll::base::bcast;

pub async fn linear(comm: &impl PointToPoint) -> Result<()> {
    if comm.rank() == 0 {
        for rank in 1..comm.size() {
            comm.recv(&mut [], rank).await?;
        }
    } else {
        comm.send(&[], 0).await?;
    }
    bcast::basic_linear(comm, &mut [], 0).await
}
