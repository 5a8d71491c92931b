//! `lab rank bcast`: a broadcast that is there to be traced.

use glassmpi::World;

use crate::Result;
use crate::trace::program::Block;

pub fn run(world: &World, &Block { bytes }: &Block) -> Result<()> {
    let message: Vec<u8> = (0..bytes).map(|index| (index % 251) as u8).collect();
    let mut buffer = if world.rank() == 0 { message.clone() } else { vec![u8::MAX; bytes] };
    world.barrier()?; // Sets up the shared memory, so that the broadcast's path is only its own.
    world.bcast(&mut buffer, 0)?;
    if buffer == message { Ok(()) } else { Err("the broadcast gave a wrong result".into()) }
}
