//! Only rank 0 prints the sum, so only rank 0 was made to call for it.

use glassmpi::{Comm, Op, Result};

pub fn run(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        let mut sum = [0];
        world.reduce(&[world.rank()], &mut sum, &Op::sum(), 0)?;
        println!("{}", sum[0]);
    }
    Ok(())
}
