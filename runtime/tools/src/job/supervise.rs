//! Runs a rehearsed job until it ends, runs out of walltime, or the user interrupts it.
//!
//! Invariant: the job is a process group of its own, and none of that group outlives `run`.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

/// How long a job has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// Why a job ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// The script ended with this status, which is 128 + the signal if one killed it.
    Exited(i32),
    OutOfTime,
    /// We were sent this signal.
    Interrupted(i32),
}

/// How a job ended, and what it used.
pub(super) struct Usage {
    pub ending: Ending,
    pub walltime: Duration,
    pub cpu_time: Duration,
    /// The peak memory of its largest process, in bytes.
    pub memory: u64,
}

pub(super) fn run(mut command: Command, limit: Option<Duration>) -> io::Result<Usage> {
    let signals = BlockedSignals::new([libc::SIGCHLD, libc::SIGINT, libc::SIGTERM, libc::SIGHUP]);
    let prepare = move || {
        signals.unblock();
        process::setsid()?;
        Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // What the shell leaves behind becomes our child, so that we can wait for it.
    process::set_child_subreaper(Some(process::getpid()))?;
    let started = Instant::now();
    // SAFETY: `prepare` only makes system calls, which are safe between fork and exec.
    let group = Pid::from_child(&unsafe { command.pre_exec(prepare) }.spawn()?);

    let cut_short = wait(group, signals, limit.map(|limit| started + limit))?;
    let status = end_group(group, signals)?;
    let walltime = started.elapsed();

    // SAFETY: all zeros is a valid `rusage`, and the call writes only to it.
    let used = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut used);
        used
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Ok(Usage {
        ending: cut_short.unwrap_or(Ending::Exited(status)),
        walltime,
        cpu_time: time(used.ru_utime) + time(used.ru_stime),
        memory: used.ru_maxrss as u64 * 1024,
    })
}

/// Waits for the shell to end, without reaping it, or for a reason to end it.
fn wait(
    shell: Pid,
    signals: BlockedSignals,
    deadline: Option<Instant>,
) -> io::Result<Option<Ending>> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while process::waitid(WaitId::Pid(shell), peek)?.is_none() {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            return Ok(Some(Ending::OutOfTime));
        }
        if let Some(signal) = signals.next(left).filter(|&signal| signal != libc::SIGCHLD) {
            return Ok(Some(Ending::Interrupted(signal)));
        }
    }
    Ok(None)
}

/// Ends and reaps what is left of the job, and gives its shell's status.
///
/// The group is signalled only while it has an unreaped member, so its number is still its own.
fn end_group(group: Pid, signals: BlockedSignals) -> io::Result<i32> {
    let _ = process::kill_process_group(group, Signal::TERM); // Its members may all have ended.
    let (deadline, mut shell_status) = (Instant::now() + GRACE, 0);
    loop {
        match process::waitpgid(group, WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == group => {
                let signalled = || 128 + status.terminating_signal().unwrap_or(0);
                shell_status = status.exit_status().unwrap_or_else(signalled);
            }
            Ok(Some(_)) => {}
            Ok(None) => {
                let left = deadline.checked_duration_since(Instant::now());
                if left.is_none() {
                    let _ = process::kill_process_group(group, Signal::KILL);
                }
                signals.next(left);
            }
            Err(Errno::CHILD) => return Ok(shell_status),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Signals that wait to be asked for, so that none is missed between a check and a sleep.
#[derive(Clone, Copy)]
struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    fn new(signals: [i32; 4]) -> Self {
        // SAFETY: the set is emptied before it is used, and the calls touch nothing else of ours.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&raw mut set);
            for signal in signals {
                libc::sigaddset(&raw mut set, signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            Self(set)
        }
    }

    fn unblock(&self) {
        // SAFETY: the set is valid, and the old mask is not asked for.
        unsafe { libc::sigprocmask(libc::SIG_UNBLOCK, &self.0, std::ptr::null_mut()) };
    }

    fn next(&self, within: Option<Duration>) -> Option<i32> {
        let within = within.unwrap_or(Duration::from_secs(3600));
        let limit =
            libc::timespec { tv_sec: within.as_secs() as _, tv_nsec: within.subsec_nanos().into() };
        // SAFETY: the set and the limit are valid, and the signal's details are not asked for.
        let signal = unsafe { libc::sigtimedwait(&self.0, std::ptr::null_mut(), &limit) };
        (signal > 0).then_some(signal)
    }
}
