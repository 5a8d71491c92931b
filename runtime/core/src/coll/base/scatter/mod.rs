//! Scatter and scatterv: each rank ends with its own block of the root's buffer.
//!
//! Open MPI: `coll_base_scatter.c` and `coll_basic_scatterv.c`.

mod basic_linear;
mod binomial;

use crate::coll::{Algorithm, PointToPoint, SendBlocks};
use crate::{Rank, Result};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<SendBlocks<'_>>,
    recv: Option<&mut [u8]>,
    root: Rank,
) -> Result<()> {
    match (algorithm, &send.filter(|_| comm.rank() == root)) {
        (Algorithm::BasicLinear, Some(blocks)) => basic_linear::at_root(comm, blocks, recv).await,
        (Algorithm::BasicLinear, None) => {
            basic_linear::elsewhere(comm, recv.unwrap_or_default(), root).await
        }
        (Algorithm::Binomial, Some(blocks)) => binomial::at_root(comm, blocks, recv).await,
        (Algorithm::Binomial, None) => {
            binomial::elsewhere(comm, recv.unwrap_or_default(), root).await
        }
        (other, _) => super::not_listed(other),
    }
}
