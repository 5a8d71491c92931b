//! The noise process, which stands for the daemons that wake up on a compute node.
//!
//! Invariant: it ends when its stdin closes, so it cannot outlive the rank that started it.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use glassmpi::{Op, World};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::getppid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::Result;

/// A running noise process. Dropping it ends it.
pub struct Noise(Child);

impl Noise {
    /// Collective. The last rank starts it, on the CPU that has the fewest ranks bound to it, which
    /// is where the kernel would wake a daemon.
    pub fn start(world: &World) -> Result<Option<Self>> {
        let binding = sched_getaffinity(None)?;
        let own = Vec::from_iter((0..CpuSet::MAX_CPU).map(|cpu| u32::from(binding.is_set(cpu))));
        let mut ranks_on = own.clone();
        world.allreduce(&own, &mut ranks_on, &Op::sum())?;
        if world.rank() + 1 < world.size() {
            return Ok(None);
        }
        let mut only = CpuSet::new();
        only.set(emptiest(&sched_getaffinity(getppid())?, &ranks_on));

        let mut command = Command::new(std::env::current_exe()?);
        command.args(["rank", "noise"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        sched_setaffinity(None, &only)?; // A child inherits this thread's binding.
        let mut noise = Self(command.spawn()?);
        sched_setaffinity(None, &binding)?;
        let ready = noise.0.stdout.as_mut().expect("it was piped").read_exact(&mut [0]);
        ready.map_err(|error| format!("the noise process did not start: {error}"))?;
        Ok(Some(noise))
    }

    /// Has it begin now, as a daemon of higher priority would. Otherwise the kernel would give the
    /// rank a whole turn after its barrier, and a short measurement would fit into that turn.
    pub fn wake(&mut self) -> Result<()> {
        self.0.stdin.as_mut().expect("it was piped").write_all(b"\n")?;
        thread::yield_now(); // This returns at once unless the noise is on this rank's core.
        Ok(())
    }
}

fn emptiest(of_mpirun: &CpuSet, ranks_on: &[u32]) -> usize {
    let cpus = (0..ranks_on.len()).rev().filter(|&cpu| of_mpirun.is_set(cpu));
    cpus.min_by_key(|&cpu| ranks_on[cpu]).unwrap_or(0)
}

impl Drop for Noise {
    fn drop(&mut self) {
        let _ = self.0.wait(); // This closes its stdin first.
    }
}

/// A real daemon may outrank a rank. We cannot, so we outnumber it.
const THREADS: u32 = 8;

pub fn make() -> Result<ExitCode> {
    rustix::thread::set_name(c"glass-lab-noise")?; // What `top` shows.
    let all_started = Arc::new(Barrier::new(THREADS as usize + 1));
    for number in 1..=THREADS {
        let all_started = all_started.clone();
        thread::Builder::new().spawn(move || {
            all_started.wait();
            await_stdin(PollFlags::IN);
            // ANCHOR: noise
            loop {
                let start = Instant::now();
                while start.elapsed() < Duration::from_millis(2) {}
                thread::sleep(number * Duration::from_micros(25));
            }
            // ANCHOR_END: noise
        })?;
    }
    all_started.wait();
    io::stdout().write_all(b"\n")?;
    await_stdin(PollFlags::HUP);
    Ok(ExitCode::SUCCESS)
}

/// Unlike a read, this wakes every thread that waits.
fn await_stdin(event: PollFlags) {
    let stdin = io::stdin();
    // If it cannot be polled, there is nothing to wait for.
    let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stdin, event)], None));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_a_free_cpu_if_mpirun_has_one() {
        let mut of_mpirun = CpuSet::new();
        [1, 2, 3].into_iter().for_each(|cpu| of_mpirun.set(cpu));
        assert_eq!(emptiest(&of_mpirun, &[0, 1, 0, 1, 0]), 2);
        assert_eq!(emptiest(&of_mpirun, &[0, 1, 1, 1, 0]), 3);
    }
}
