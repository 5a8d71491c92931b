//! Solution 3: number the ranks from the root. Before each round, the first `have` hold the data.

use glassmpi::coll::plug_in::Peers;
use glassmpi::{Rank, Result};

pub async fn binomial(comm: Peers<'_>, buffer: &mut [u8], root: Rank) -> Result<()> {
    let size = comm.size();
    let place = (comm.rank() + size - root) % size;
    let rank_at = |place| (place + root) % size;
    let mut have = 1;
    while have < size {
        if place < have && place + have < size {
            comm.send(buffer, rank_at(place + have)).await?;
        } else if (have..2 * have).contains(&place) {
            comm.recv(buffer, rank_at(place - have)).await?;
        }
        have *= 2;
    }
    Ok(())
}
