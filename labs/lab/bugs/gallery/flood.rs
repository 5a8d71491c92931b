//! Every message is small, but the receiver will not hold any number of them.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    let (other, mut row) = (1 - world.rank(), [0_u8; 4000]);
    for _ in 0..10_000 {
        world.send(&row, other, 0)?;
    }
    for _ in 0..10_000 {
        world.recv(&mut row, other, 0)?;
    }
    Ok(())
}
