//! Linear scan: the running result goes from each rank to the next.
//!
//! Cost: (p - 1)(α + nβ + nγ). Each rank sends once, so scans in a row overlap like a pipeline.

use crate::Result;
use crate::coll::PointToPoint;
use crate::coll::base::partial::Partial;

pub async fn linear(comm: &impl PointToPoint, partial: &mut Partial<'_>) -> Result<()> {
    let (rank, all) = (comm.rank(), partial.all());
    if rank > 0 {
        comm.recv(partial.inbox(&all), rank - 1).await?;
        partial.fold(&all, rank - 1);
    }
    if rank + 1 < comm.size() {
        comm.send(partial.get(&all), rank + 1).await?;
    }
    Ok(())
}
