//! Barrier: no rank leaves before every rank has entered. Its messages are empty.
//!
//! Open MPI: `coll_base_barrier.c`.

mod bruck;
mod linear;
mod recursive_doubling;
mod tree;

use crate::Result;
use crate::coll::{Algorithm, PointToPoint};

pub async fn run(comm: &impl PointToPoint, algorithm: Algorithm) -> Result<()> {
    match algorithm {
        Algorithm::Linear => linear::linear(comm).await,
        Algorithm::RecursiveDoubling => recursive_doubling::recursive_doubling(comm).await,
        Algorithm::Bruck => bruck::bruck(comm).await,
        Algorithm::Tree => tree::tree(comm).await,
        other => super::not_listed(other),
    }
}
