//! Rank 0 sends one message more than rank 1 receives.

use glassmpi::{Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        (0..=3).try_for_each(|step| world.send(&[step], 1, step))
    } else {
        (0..3).try_for_each(|step| world.recv(&mut [0], 0, step).map(drop))
    }
}
