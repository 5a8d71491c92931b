//! The algorithms, one a file. None knows why it was chosen, or what carries its messages.
//!
//! Each opens with its cost for p ranks: α is the time to start a message, β the time to move a
//! byte, γ the time to reduce one, and log is to base 2, rounded up. n is the bytes of one rank's
//! block, or of the whole buffer in a broadcast or a reduction.
//!
//! Invariant: every algorithm finishes even if no send does before its receive has started.
//! Open MPI: `ompi/mca/coll/base`.

mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod bcast;
mod exscan;
mod gather;
mod partial;
mod reduce;
mod reduce_scatter;
mod scan;
mod scatter;
mod topology;

use smallvec::SmallVec;

use super::{Algorithm, Collective, PointToPoint};
use crate::Result;

/// Runs a checked `call` by an `algorithm` that applies to it. Those that cut their buffer into
/// segments make them `segment` bytes long.
pub(super) async fn run(
    comm: &impl PointToPoint,
    call: Collective<'_>,
    algorithm: Algorithm,
    segment: usize,
) -> Result<()> {
    use Collective::*;
    match call {
        Barrier => barrier::run(comm, algorithm).await,
        Bcast { buffer, root } => bcast::run(comm, algorithm, buffer, root, segment).await,
        Gather { send, recv, root } | Gatherv { send, recv, root } => {
            gather::run(comm, algorithm, send, recv, root).await
        }
        Scatter { send, recv, root } | Scatterv { send, recv, root } => {
            scatter::run(comm, algorithm, send, recv, root).await
        }
        Allgather { send, mut recv } | Allgatherv { send, mut recv } => {
            allgather::run(comm, algorithm, send, &mut recv).await
        }
        Alltoall { send, mut recv } | Alltoallv { send, mut recv } => {
            alltoall::run(comm, algorithm, send, &mut recv).await
        }
        Reduce { send, recv, op, root } => {
            reduce::run(comm, algorithm, send, recv, op, root, segment).await
        }
        Allreduce { send, recv, op } => allreduce::run(comm, algorithm, send, recv, op).await,
        ReduceScatter { send, recv, lengths, op } => {
            reduce_scatter::run(comm, algorithm, send, recv, lengths, op).await
        }
        Scan { send, recv, op } => scan::run(comm, algorithm, send, recv, op).await,
        Exscan { send, recv, op } => exscan::run(comm, algorithm, send, recv, op).await,
    }
}

/// Transfers that have started and are not yet awaited. With two ranks this allocates nothing.
type Started<F> = SmallVec<[F; 1]>;

/// Waits for all of `transfers`.
async fn finish(transfers: impl IntoIterator<Item: Future<Output = Result<()>>>) -> Result<()> {
    for transfer in transfers {
        transfer.await?;
    }
    Ok(())
}

fn not_listed(algorithm: Algorithm) -> ! {
    unreachable!("the catalog does not list {algorithm:?} for this collective")
}
