//! Solution 4: the first ranks pair up until a power of two is left, and those swap and combine.
//!
//! A pair is two neighbours, so each partial result covers an unbroken run of ranks.

use glassmpi::Result;
use glassmpi::coll::Reduction;
use glassmpi::coll::plug_in::Peers;

pub async fn recursive_doubling(comm: Peers<'_>, vector: &mut [u8], op: &Reduction) -> Result<()> {
    let (rank, players) = (comm.rank(), 1 << comm.size().ilog2());
    let pairs = comm.size() - players;
    let is_paired = rank < 2 * pairs;
    let mut theirs = vec![0; vector.len()];

    if is_paired && rank % 2 == 1 {
        comm.send(vector, rank - 1).await?;
        return comm.recv(vector, rank - 1).await;
    }
    if is_paired {
        comm.recv(&mut theirs, rank + 1).await?;
        op.apply_to_left(vector, &theirs);
    }

    let place = if is_paired { rank / 2 } else { rank - pairs };
    let rank_at = |place| if place < pairs { 2 * place } else { place + pairs };
    for bit in 0..players.ilog2() {
        let partner = rank_at(place ^ (1 << bit));
        comm.sendrecv(vector, partner, &mut theirs, partner).await?;
        if partner < rank {
            op.apply(&theirs, vector);
        } else {
            op.apply_to_left(vector, &theirs);
        }
    }

    if is_paired {
        comm.send(vector, rank + 1).await?;
    }
    Ok(())
}
