//! `lab rank late-sender`: rank 1 blocks in probe, and rank 0 keeps it waiting.

use std::time::{Duration, Instant};

use glassmpi::World;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::{Result, harness, rank};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How many times to keep rank 1 waiting
    #[arg(long, value_name = "N", default_value = "20", value_parser = harness::count)]
    pub waits: usize,
    /// How late the sender is each time, in milliseconds
    #[arg(long, value_name = "MS", default_value = "20", value_parser = harness::count)]
    pub late: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    /// The CPU time of the waiting process, as a share of the time that it waited.
    pub cpu_percent: f64,
    /// How often its thread gave up the CPU to sleep. A yield does not count.
    pub sleeps: u64,
    /// For each wait, from the late send until the answer to it is back.
    pub wake_up_us: Vec<f64>,
    /// Where the ranks got their `mpi_yield_when_idle` from.
    pub yield_source: String,
}

pub fn run(world: &World, args: &Args) -> Result<()> {
    let partner = rank::partner(world)?;
    world.sendrecv(&[0_u8], partner, 0, &mut [0_u8], partner, 0)?; // Makes the connection.
    if world.rank() == 0 {
        let delays = (0..args.waits).map(|_| send_late(world, args.late));
        return Ok(world.send(&delays.collect::<Result<Vec<f64>>>()?, 1, 0)?);
    }

    // ANCHOR: wait
    let (start, cpu_before, sleeps_before) = (Instant::now(), cpu_seconds(), sleeps()?);
    for _ in 0..args.waits {
        world.probe(0, 0)?;
        world.recv(&mut [0_u8], 0, 0)?;
        world.send(&[0_u8], 0, 0)?;
    }
    let cpu_percent = 100.0 * (cpu_seconds() - cpu_before) / start.elapsed().as_secs_f64();
    // ANCHOR_END: wait

    let sleeps = sleeps()? - sleeps_before;
    let yield_source = harness::setting(world.params(), "mpi_yield_when_idle")?.source.to_string();
    let wake_up_us = world.recv_vec(0, 0)?.0;
    rank::report(&Measured { cpu_percent, sleeps, wake_up_us, yield_source })
}

/// Times a round trip, since the two ranks need not share a clock.
fn send_late(world: &World, milliseconds: usize) -> Result<f64> {
    std::thread::sleep(Duration::from_millis(milliseconds as u64));
    let sent = Instant::now();
    world.send(&[0_u8], 1, 0)?;
    // This rank never sleeps for the answer, so that only the other's waking is timed.
    while world.iprobe(1, 0)?.is_none() {
        std::thread::yield_now();
    }
    let microseconds = sent.elapsed().as_secs_f64() * 1e6;
    world.recv(&mut [0_u8], 1, 0)?;
    Ok(microseconds)
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn sleeps() -> Result<u64> {
    const STATUS: &str = "/proc/thread-self/status";
    let status = std::fs::read_to_string(STATUS).map_err(|error| format!("{STATUS}: {error}"))?;
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    Ok(count.ok_or(format!("{STATUS} does not count context switches"))?.trim().parse()?)
}
