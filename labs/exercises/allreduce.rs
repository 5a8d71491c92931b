//! Exercise 4: an allreduce in log p rounds, or about two more if p is not a power of two.
//!
//! Grade it with `cargo run --bin lab -- check allreduce`. `comm` is as in `allgather.rs`, and:
//!
//! - `op.apply(left, right)` sets `right` to `left op right`
//! - `op.apply_to_left(left, right)` sets `left` to it

use glassmpi::Result;
use glassmpi::coll::Reduction;
use glassmpi::coll::plug_in::Peers;

/// At the end every rank's `vector` must be rank 0's `op` rank 1's `op` ..., in that order.
pub async fn recursive_doubling(comm: Peers<'_>, vector: &mut [u8], op: &Reduction) -> Result<()> {
    todo!("swap and combine with partners that are 1, 2, 4, ... apart")
}
