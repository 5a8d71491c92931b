//! The watcher: a thread that sleeps on the control socket, and answers mpirun's questions.
//!
//! It also wakes at each tick, and speaks up by itself once every thread that could send has been
//! blocked for a whole one. So mpirun asks nothing of a job in which nobody waits long.

use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Checker;
use crate::progress::Inside;
use crate::rte::control::Report;
use crate::rte::statement::{Question, Statement};
use crate::{Error, Result, rte};

const TICK: Duration = Duration::from_millis(400);

/// For a wait that the tick has woken to put itself on the list. If not, the next tick finds it.
const TIME_TO_ENROL: Duration = Duration::from_millis(5);

/// While messages go on arriving for a blocked rank, it reads its queues only at every so many ticks.
const TICKS_BETWEEN_BUSY_STATEMENTS: u64 = 3;

pub(super) fn spawn(checker: &Arc<Checker>) -> Result<()> {
    let Some(socket) = checker.engine.job.questions() else { return Ok(()) };
    let watcher =
        Watcher { checker: Arc::downgrade(checker), ticks: 0, activity: None, told: None };
    let start = |socket: UnixStream| {
        socket.set_read_timeout(Some(TICK))?;
        std::thread::Builder::new().name("glass-check".into()).spawn(move || watcher.run(socket))
    };
    socket.and_then(start).map(drop).map_err(|error| {
        Error::transport(format!(
            "cannot start the thread that reports deadlocks: {error}\n\
             try: higher limits (`ulimit -a`), or --mca mpi_check off"
        ))
    })
}

struct Watcher {
    /// Weak, so that a runtime which is dropped ends the thread.
    checker: Weak<Checker>,
    ticks: u64,
    /// The PML's activity at the last tick, if a thread was blocked then.
    activity: Option<u64>,
    /// What mpirun last heard, if that was that the rank may be stuck.
    told: Option<Fingerprint>,
}

/// The blocked calls and the PML's activity. While these stay the same, so does the statement.
type Fingerprint = (Vec<u64>, u64);

impl Watcher {
    // ANCHOR: watcher
    fn run(mut self, socket: UnixStream) {
        leave_signals_to_the_program();
        let (mut socket, mut line) = (BufReader::new(socket), Vec::new());
        loop {
            let read = socket.read_until(b'\n', &mut line);
            let Some(checker) = self.checker.upgrade() else { return };
            let statement = match read {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.tick(&checker),
                Err(_) | Ok(0) => return,
                Ok(_) => serde_json::from_slice(&std::mem::take(&mut line))
                    .ok()
                    .map(|question| self.answer(&checker, question)),
            };
            if let Some(statement) = statement {
                checker.engine.job.report(&Report::Statement(Box::new(statement)));
            }
        }
    }
    // ANCHOR_END: watcher

    fn tick(&mut self, checker: &Checker) -> Option<Statement> {
        self.ticks += 1;
        let before = std::mem::replace(&mut self.activity, checker.engine.tick());
        let is_quiet = before? == self.activity?;
        if !is_quiet && !self.ticks.is_multiple_of(TICKS_BETWEEN_BUSY_STATEMENTS) {
            return None;
        }
        std::thread::sleep(TIME_TO_ENROL);
        checker.engine.glance(|inside| {
            let now = Some(fingerprint(&inside));
            let is_news = !inside.waiters.is_empty() && self.told != now;
            (is_news && checker.free_threads(&inside) == 0).then(|| {
                self.told = now;
                checker.testify(inside)
            })
        })
    }

    fn answer(&mut self, checker: &Checker, question: Question) -> Statement {
        let (now, statement) =
            checker.engine.call_the_roll(|inside| (fingerprint(&inside), checker.testify(inside)));
        let may_be_stuck = !statement.waits.is_empty() && statement.free_threads == 0;
        self.told = may_be_stuck.then_some(now);
        if may_be_stuck || question.is_last {
            rte::flush_output_unless_busy();
        }
        Statement { round: Some(question.round), ..statement }
    }
}

fn fingerprint(inside: &Inside<'_>) -> Fingerprint {
    (inside.waiters.iter().map(|waiter| waiter.ticket).collect(), inside.pml.activity())
}

/// A signal for the process goes to any thread that does not block it, and should not come here.
fn leave_signals_to_the_program() {
    let mut all = std::mem::MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises the set, which `pthread_sigmask` only reads.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), std::ptr::null_mut());
    }
}
