//! Exclusive scan: rank r ends with the vectors of ranks 0 to r - 1 combined, in that order.
//!
//! Open MPI: `coll_base_exscan.c` and `coll_basic_exscan.c`.

mod linear;
mod recursive_doubling;

use crate::Result;
use crate::coll::scratch::Scratch;
use crate::coll::{Algorithm, PointToPoint, Reduction};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<&[u8]>,
    recv: &mut [u8],
    op: &Reduction,
) -> Result<()> {
    // Rank 0 has no result, so in every algorithm all that it does is to pass its vector on.
    match (comm.rank(), comm.size()) {
        (0, 1) => return Ok(()),
        (0, _) => return comm.send(send.unwrap_or(recv), 1).await,
        _ => {}
    }
    // In place, the result would overwrite the input before that has been passed on.
    let copy = if send.is_none() { Scratch::copy_of(recv) } else { Scratch::default() };
    let send = send.unwrap_or(&copy);
    match algorithm {
        Algorithm::Linear => linear::linear(comm, send, recv, op).await,
        Algorithm::RecursiveDoubling => {
            recursive_doubling::recursive_doubling(comm, send, recv, op).await
        }
        other => super::not_listed(other),
    }
}
