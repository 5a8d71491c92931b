//! The two types have the same size, so the bytes arrive, and mean something else.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        world.send(&[1_i32, 2, 3], 1, 0)?;
    } else {
        world.recv(&mut [0_f32; 3], 0, 0)?;
    }
    Ok(())
}
