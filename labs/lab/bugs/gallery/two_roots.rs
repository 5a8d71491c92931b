//! Each rank names itself as the root, so both send and neither hears the other.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    let mut seed = [1000 + world.rank()];
    world.bcast(&mut seed, world.rank())
}
