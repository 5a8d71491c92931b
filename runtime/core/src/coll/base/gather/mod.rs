//! Gather and gatherv: the root ends with every rank's block.
//!
//! Open MPI: `coll_base_gather.c` and `coll_basic_gatherv.c`.

pub mod basic_linear;
mod binomial;

use crate::coll::{Algorithm, Blocks, PointToPoint};
use crate::{Rank, Result};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<&[u8]>,
    recv: Option<Blocks<'_>>,
    root: Rank,
) -> Result<()> {
    let own = send.unwrap_or_default();
    match (algorithm, &mut recv.filter(|_| comm.rank() == root)) {
        (Algorithm::BasicLinear, Some(blocks)) => basic_linear::at_root(comm, send, blocks).await,
        (Algorithm::BasicLinear, None) => basic_linear::elsewhere(comm, own, root).await,
        (Algorithm::Binomial, Some(blocks)) => binomial::at_root(comm, send, blocks).await,
        (Algorithm::Binomial, None) => binomial::elsewhere(comm, own, root).await,
        (other, _) => super::not_listed(other),
    }
}
