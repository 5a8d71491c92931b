//! Each rank sends before it receives. That worked while the messages were small.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    let (other, mut edge) = (1 - world.rank(), vec![0.0; 100_000]);
    world.send(&edge, other, 0)?;
    world.recv(&mut edge, other, 0)?;
    Ok(())
}
