//! Scan: rank r ends with the vectors of ranks 0 to r combined, in that order.
//!
//! Open MPI: `coll_base_scan.c` and `coll_basic_scan.c`.

mod linear;
mod recursive_doubling;

pub use recursive_doubling::recursive_doubling;

use super::partial::Partial;
use crate::Result;
use crate::coll::{Algorithm, PointToPoint, Reduction};

pub async fn run(
    comm: &impl PointToPoint,
    algorithm: Algorithm,
    send: Option<&[u8]>,
    recv: &mut [u8],
    op: &Reduction,
) -> Result<()> {
    let mut partial = Partial::new(comm, send, recv, op);
    match algorithm {
        Algorithm::Linear => linear::linear(comm, &mut partial).await?,
        Algorithm::RecursiveDoubling => recursive_doubling(comm, &mut partial, 0).await?,
        other => super::not_listed(other),
    }
    partial.finish();
    Ok(())
}
