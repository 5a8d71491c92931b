//! Each rank receives before it sends, so neither ever sends.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    let (other, mut theirs) = (1 - world.rank(), [0]);
    world.recv(&mut theirs, other, 0)?;
    world.send(&[world.rank()], other, 0)
}
