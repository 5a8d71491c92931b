//! Exercise 3: a broadcast from any root to p ranks, in log p rounds and p - 1 messages.
//!
//! Grade it with `cargo run --bin lab -- check bcast`. `comm` is as in `allgather.rs`.

use glassmpi::coll::plug_in::Peers;
use glassmpi::{Rank, Result};

/// At the end every rank's `buffer` must hold what the root's did at the start.
pub async fn binomial(comm: Peers<'_>, buffer: &mut [u8], root: Rank) -> Result<()> {
    todo!("double the number of ranks that have the data in each round")
}
