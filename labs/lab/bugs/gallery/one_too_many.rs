//! The manager counts itself among the workers, and waits for one result too many.

use glassmpi::{ANY_SOURCE, Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    if world.rank() != 0 {
        return world.send(&[world.rank()], 0, 0);
    }
    for _ in 0..world.size() {
        world.recv(&mut [0_usize], ANY_SOURCE, 0)?;
    }
    Ok(())
}
