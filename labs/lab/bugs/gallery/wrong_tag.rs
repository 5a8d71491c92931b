//! The message arrives, but the receive asks for another tag.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        world.send(&[42], 1, 7)?;
    } else {
        world.recv(&mut [0], 0, 8)?;
    }
    Ok(())
}
