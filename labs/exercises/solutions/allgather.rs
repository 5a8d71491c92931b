//! Solution 2: each rank passes on the block that it received last.

use glassmpi::Result;
use glassmpi::coll::Blocks;
use glassmpi::coll::plug_in::Peers;

pub async fn ring(comm: Peers<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    let behind = |steps| (rank + size - steps) % size;
    for step in 0..size - 1 {
        let (newest, next) = blocks.pair(behind(step), behind(step + 1));
        comm.sendrecv(newest, (rank + 1) % size, next, behind(1)).await?;
    }
    Ok(())
}
