//! Wrong allgathers, broadcasts and allreduces.

use glassmpi::coll::plug_in::Peers;
use glassmpi::coll::{Blocks, Reduction};
use glassmpi::{Rank, Result};

use crate::exercises::solutions::{allgather, allreduce, bcast};

pub async fn send_then_receive(comm: Peers<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    let behind = |steps| (rank + size - steps) % size;
    for step in 0..size - 1 {
        comm.send(blocks.block(behind(step)), (rank + 1) % size).await?;
        comm.recv(blocks.block_mut(behind(step + 1)), behind(1)).await?;
    }
    Ok(())
}

/// It has the ring's rounds and bytes, but is no ring.
pub async fn straight_to_everyone(comm: Peers<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    for step in 1..size {
        let from = (rank + size - step) % size;
        let (own, theirs) = blocks.pair(rank, from);
        comm.sendrecv(own, (rank + step) % size, theirs, from).await?;
    }
    Ok(())
}

/// It takes an empty block for one that has not come yet.
pub async fn endless_when_empty(comm: Peers<'_>, blocks: Blocks<'_>) -> Result<()> {
    while blocks.block(0).is_empty() {
        std::hint::spin_loop();
    }
    allgather::ring(comm, blocks).await
}

pub async fn linear(comm: Peers<'_>, buffer: &mut [u8], root: Rank) -> Result<()> {
    if comm.rank() != root {
        return comm.recv(buffer, root).await;
    }
    for rank in (0..comm.size()).filter(|&rank| rank != root) {
        comm.send(buffer, rank).await?;
    }
    Ok(())
}

/// It dies as a stack overflow would, with no panic to catch.
pub async fn abort_when_empty(comm: Peers<'_>, buffer: &mut [u8], root: Rank) -> Result<()> {
    if buffer.is_empty() {
        std::process::abort();
    }
    bcast::binomial(comm, buffer, root).await
}

pub async fn skip_missing_partners(comm: Peers<'_>, ours: &mut [u8], op: &Reduction) -> Result<()> {
    let mut theirs = vec![0; ours.len()];
    for bit in 0..comm.size().next_power_of_two().ilog2() {
        let partner = comm.rank() ^ (1 << bit);
        if partner < comm.size() {
            comm.sendrecv(ours, partner, &mut theirs, partner).await?;
            op.apply(&theirs, ours);
        }
    }
    Ok(())
}

/// The results are right, in twice the rounds.
pub async fn reduce_then_bcast(comm: Peers<'_>, vector: &mut [u8], op: &Reduction) -> Result<()> {
    let (rank, mut theirs) = (comm.rank(), vec![0; vector.len()]);
    for distance in (0..comm.size().next_power_of_two().ilog2()).map(|bit| 1 << bit) {
        if rank & distance != 0 {
            comm.send(vector, rank - distance).await?;
            break;
        } else if rank + distance < comm.size() {
            comm.recv(&mut theirs, rank + distance).await?;
            op.apply_to_left(vector, &theirs);
        }
    }
    bcast::binomial(comm, vector, 0).await
}

pub async fn operands_swapped(comm: Peers<'_>, vector: &mut [u8], op: &Reduction) -> Result<()> {
    let op = op.clone();
    let swapped = Reduction::from_bytes(op.width(), op.is_commutative(), move |left, right| {
        op.apply_to_left(right, left);
    });
    allreduce::recursive_doubling(comm, vector, &swapped).await
}
