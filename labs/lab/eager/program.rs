//! `lab rank head-to-head`: two ranks that both send before they receive.

use glassmpi::World;
use glassmpi::mca::parse;
use glassmpi_tools::timing::MAX_SIZE;

use crate::{Result, rank};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The length of each rank's message
    #[arg(value_parser = |text: &str| parse::number(text, 0..=MAX_SIZE))]
    bytes: usize,
    /// Use sendrecv, which is right at any length
    #[arg(long)]
    sendrecv: bool,
}

pub fn run(world: &World, args: &Args) -> Result<()> {
    let partner = rank::partner(world)?;
    let (mine, mut theirs) = (vec![world.rank() as u8; args.bytes], vec![u8::MAX; args.bytes]);
    // ANCHOR: swap
    if args.sendrecv {
        world.sendrecv(&mine, partner, 0, &mut theirs, partner, 0)?;
    } else {
        world.send(&mine, partner, 0)?;
        world.recv(&mut theirs, partner, 0)?;
    }
    // ANCHOR_END: swap
    if theirs.iter().any(|&byte| usize::from(byte) != partner) {
        return Err("the message arrived damaged".into());
    }
    if world.rank() == 0 {
        rank::report(&serde_json::json!({"swapped": args.bytes}))
    } else {
        Ok(())
    }
}
