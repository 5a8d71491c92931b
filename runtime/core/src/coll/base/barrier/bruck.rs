//! Bruck's barrier, also called dissemination: each rank tells the ranks 1, 2, 4, ... ahead of it
//! that it, and all that it has heard from, have entered.
//!
//! Cost: α log p, for any p.

use crate::Result;
use crate::coll::PointToPoint;
use crate::coll::base::topology::{Ring, powers_of_two_below};

pub async fn bruck(comm: &impl PointToPoint) -> Result<()> {
    let ring = Ring::of(comm);
    for distance in powers_of_two_below(comm.size()) {
        comm.sendrecv(&[], ring.ahead(distance), &mut [], ring.behind(distance)).await?;
    }
    Ok(())
}
