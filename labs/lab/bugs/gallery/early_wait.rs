//! Both ranks start their receives in good time, but wait for them before they send.

use glassmpi::{Comm, Result, wait_all};

pub fn run(world: &Comm) -> Result<()> {
    let other = 1 - world.rank();
    let top = world.irecv(vec![0.0; 10], other, 1)?;
    let bottom = world.irecv(vec![0.0; 10], other, 2)?;
    wait_all([top, bottom])?;
    world.send(&[0.0; 10], other, 1)?;
    world.send(&[0.0; 10], other, 2)
}
