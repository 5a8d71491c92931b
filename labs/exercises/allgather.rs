//! Exercise 2: an allgather in which each rank sends only to its right-hand neighbour.
//!
//! Grade it with `cargo run --bin lab -- check allgather`. You have:
//!
//! - `comm.rank()` and `comm.size()`
//! - `comm.send(data, to).await?` and `comm.recv(buffer, from).await?`
//! - `comm.sendrecv(data, to, buffer, from).await?`
//! - `blocks.block(rank)` and `blocks.block_mut(rank)`, or `blocks.pair(one, other)` for two at once

use glassmpi::Result;
use glassmpi::coll::Blocks;
use glassmpi::coll::plug_in::Peers;

/// At the start only this rank's own block is filled in. At the end every block must be.
pub async fn ring(comm: Peers<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    todo!("pass the blocks round the ring")
}
