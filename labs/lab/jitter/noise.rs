//! The noise process, which stands for a daemon that wakes up on a compute node.
//!
//! Invariant: it ends when its stdin closes, so it cannot outlive the rank that started it.

use std::io::{self, Read, Write};
use std::process::{self, Child, Command, ExitCode, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::getppid;
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use crate::Result;

/// Where the noise may run.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Place {
    /// Only on the last rank's core
    Rank,
    /// On any core that mpirun may use, as the kernel sees fit
    Anywhere,
}

const WORK: Duration = Duration::from_millis(2);
const REST: Duration = Duration::from_micros(100);

/// A running noise process. Dropping it ends it.
pub struct Noise(Child);

impl Noise {
    pub fn start(place: Place) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["rank", "noise"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        // A child inherits this thread's binding.
        let binding = sched_getaffinity(None)?;
        if place == Place::Anywhere {
            sched_setaffinity(None, &sched_getaffinity(getppid())?)?;
        }
        let mut noise = Self(command.spawn()?);
        sched_setaffinity(None, &binding)?;
        let ready = noise.0.stdout.as_mut().expect("it was piped").read_exact(&mut [0]);
        ready.map_err(|error| format!("the noise process did not start: {error}"))?;
        Ok(noise)
    }
}

impl Drop for Noise {
    fn drop(&mut self) {
        let _ = self.0.wait(); // This closes its stdin first.
    }
}

// ANCHOR: noise
pub fn make() -> Result<ExitCode> {
    rustix::thread::set_name(c"glass-lab-noise")?; // What `top` shows.
    thread::spawn(|| process::exit(io::copy(&mut io::stdin(), &mut io::sink()).is_err().into()));
    io::stdout().write_all(b"\n")?;
    loop {
        thread::sleep(REST);
        let start = Instant::now();
        while start.elapsed() < WORK {}
    }
}
// ANCHOR_END: noise
