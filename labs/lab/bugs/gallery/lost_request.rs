//! A receive stands ready for bad news. None comes, and nobody cancels it.

use glassmpi::{ANY_SOURCE, Comm, Result};

pub fn run(world: &Comm) -> Result<()> {
    let bad_news = world.irecv(vec![0_u8; 80], ANY_SOURCE, 99)?;
    world.barrier()?;
    if bad_news.test() {
        eprintln!("something went wrong");
    }
    Ok(())
}
