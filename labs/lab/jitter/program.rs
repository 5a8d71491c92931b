//! `lab rank allreduces`: one launch's worth of allreduces, timed as Intel's IMB times them.

use std::time::Instant;

use glassmpi::{Op, World};
use serde::{Deserialize, Serialize};

use super::noise::Noise;
use crate::{Result, harness, rank};

pub const BYTES: usize = 65536;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How many allreduces of 65536 bytes to time
    #[arg(long, value_name = "N", default_value = "50", value_parser = harness::count)]
    calls: usize,
    /// Start a noise process: on a core that has no rank, or else on the last one
    #[arg(long)]
    noise: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    /// The mean time of one allreduce, on the slowest rank.
    pub microseconds: f64,
}

pub fn run(world: &World, args: &Args) -> Result<()> {
    let (ones, sum) = (vec![1.0_f32; BYTES / size_of::<f32>()], Op::sum());
    let mut sums = ones.clone();
    for _ in 0..args.calls.min(20) {
        world.allreduce(&ones, &mut sums, &sum)?; // Makes connections, and touches their memory.
    }
    let mut noise = if args.noise { Noise::start(world)? } else { None };

    world.barrier()?;
    let start = Instant::now();
    noise.as_mut().map(Noise::wake).transpose()?;
    for _ in 0..args.calls {
        world.allreduce(&ones, &mut sums, &sum)?;
    }
    let own = start.elapsed().as_secs_f64() * 1e6 / args.calls as f64;
    drop(noise);

    if sums.iter().any(|&sum| sum != world.size() as f32) {
        return Err("an allreduce gave a wrong sum".into());
    }
    let mut slowest = [0.0];
    world.allreduce(&[own], &mut slowest, &Op::max())?;
    if world.rank() == 0 { rank::report(&Measured { microseconds: slowest[0] }) } else { Ok(()) }
}
