//! Linear allreduce: a linear reduce to rank 0, then a linear broadcast.
//!
//! Cost: (p - 1)(2α + 2nβ + nγ). Each rank but one waits only once, which helps when ranks share
//! a core.

use crate::Result;
use crate::coll::PointToPoint;
use crate::coll::base::partial::Partial;
use crate::coll::base::{bcast, reduce};

pub async fn basic_linear(comm: &impl PointToPoint, mut partial: Partial<'_>) -> Result<()> {
    reduce::linear(comm, &mut partial, 0).await?;
    bcast::basic_linear(comm, partial.into_buffer(), 0).await
}
