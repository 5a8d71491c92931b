//! Each rank sends before it receives. It works, because this MPI buffers short messages.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    let (other, mut edge) = (1 - world.rank(), [0.0; 10]);
    world.send(&edge, other, 0)?;
    world.recv(&mut edge, other, 0)?;
    Ok(())
}
