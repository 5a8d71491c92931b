//! Recursive-doubling allreduce: partners 1, 2, 4, ... apart swap their vectors, and both combine
//! them.
//!
//! Cost: (α + nβ + nγ) log p, and at most one more round if p is not a power of two. It wins for
//! short vectors.

use crate::Result;
use crate::coll::PointToPoint;
use crate::coll::base::partial::Partial;
use crate::coll::base::topology::{Hypercube, powers_of_two_below};

// ANCHOR: recursive_doubling
pub async fn recursive_doubling(comm: &impl PointToPoint, mut partial: Partial<'_>) -> Result<()> {
    let (cube, all) = (Hypercube::of(comm), partial.all());
    if let Some(deputy) = cube.deputy {
        comm.send(partial.get(&all), deputy).await?;
        return comm.recv(partial.into_buffer(), deputy).await;
    }
    if let Some(absentee) = cube.absentee {
        comm.recv(partial.inbox(&all), absentee).await?;
        partial.fold(&all, absentee);
    }

    for bit in powers_of_two_below(cube.size) {
        let partner = cube.partner(bit);
        let (ours, theirs) = partial.exchange(&all, &all);
        comm.sendrecv(ours, partner, theirs, partner).await?;
        partial.fold(&all, partner);
    }

    if let Some(absentee) = cube.absentee {
        comm.send(partial.get(&all), absentee).await?;
    }
    Ok(())
}
// ANCHOR_END: recursive_doubling
