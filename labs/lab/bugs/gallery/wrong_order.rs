//! The ranks make the same two calls in another order, and mix a sum with a maximum.

use glassmpi::{Comm, InPlace, Op, Result};

pub fn run(world: &Comm) -> Result<()> {
    let (mut total, mut worst) = ([1.0], [0.5]);
    if world.rank() == 0 {
        world.allreduce(InPlace, &mut total, &Op::sum())?;
        world.allreduce(InPlace, &mut worst, &Op::max())
    } else {
        world.allreduce(InPlace, &mut worst, &Op::max())?;
        world.allreduce(InPlace, &mut total, &Op::sum())
    }
}
