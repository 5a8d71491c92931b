//! Progress: the lock around the PML, and how threads wait for it.
//!
//! Messages move only while some thread calls [`Pml::progress`]. A waiting thread does so itself,
//! and while the program computes, the progress [`thread`] does.
//!
//! Invariant: of the waiting threads at most one, the poller, spins or sleeps on the BTLs. The rest
//! follow it on a condition variable, and none holds the lock while it sleeps.
//! Open MPI: `opal_progress`, and `wait_sync.c` for threads.

mod policy;
mod roll_call;
mod tasks;
mod thread;
mod wait;

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

pub use policy::{COMPONENT, describe_cpus, is_crowded};
use policy::{Idle, Pause, Policy};
use roll_call::Roll;
pub use roll_call::{Awaits, Inside, Waiter};
use rustix::event::EventfdFlags;
use tasks::Tasks;
use thread::ProgressThread;
pub use wait::{Awaited, News};

use crate::pml::{Goal, Pml};
use crate::rte::{Card, Job, PANIC_STATUS};
use crate::{Error, Result};

/// A test that drains stops after this many passes, so that a flood cannot keep it for ever.
const MAX_PASSES: usize = 4096;

// ANCHOR: engine
/// One rank's whole runtime below the collectives.
pub struct Engine {
    pub job: Arc<Job>,
    /// The one lock.
    state: Mutex<State>,
    /// The threads that are queueing for the lock, so that a spinning poller knows to let go.
    contenders: AtomicUsize,
    /// Where followers wait.
    changed: Condvar,
    /// An eventfd by which another thread wakes a sleeping poller.
    wake_up: OwnedFd,
    policy: Policy,
    thread: ProgressThread,
}

struct State {
    pml: Pml,
    tasks: Tasks,
    poller: Poller,
    followers: usize,
    /// The PML's activity when the waiting threads were last told.
    announced: u64,
    finalized: bool,
    /// The threads that have been blocked for long, for the checker.
    roll: Roll,
}

/// What the poller is doing while it has let go of the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Poller {
    /// There is none, or it holds the lock.
    Absent,
    Awake,
    Asleep,
}
// ANCHOR_END: engine

impl State {
    /// Whether there is something that the waiting threads have not been told.
    #[inline]
    fn has_news(&self) -> bool {
        self.pml.activity() != self.announced || self.tasks.are_due(&self.pml)
    }
}

type Locked<'a> = MutexGuard<'a, State>;

impl Engine {
    pub fn start(job: Arc<Job>, pml: Pml, cards: &[Card]) -> Result<Arc<Self>> {
        let short_of = |what: &str, error: std::io::Error| {
            Error::transport(format!("cannot make {what}: {error}; see `ulimit -a` for the limits"))
        };
        let wake_up = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let tasks = Tasks::default();
        let state = State {
            pml,
            tasks,
            poller: Poller::Absent,
            followers: 0,
            announced: 0,
            finalized: false,
            roll: Roll::default(),
        };
        let engine = Arc::new(Self {
            state: Mutex::new(state),
            contenders: AtomicUsize::new(0),
            changed: Condvar::new(),
            wake_up: wake_up.map_err(|error| short_of("a descriptor", error.into()))?,
            policy: Policy::new(&job, cards),
            thread: ProgressThread::default(),
            job,
        });
        if engine.policy.thread {
            thread::spawn(&engine).map_err(|error| short_of("the progress thread", error))?;
        }
        Ok(engine)
    }

    /// Starts something in the PML, without waiting for it.
    #[inline(always)]
    pub fn start_with<T>(&self, start: impl FnOnce(&mut Pml) -> Result<T>) -> Result<T> {
        let mut state = self.enter()?;
        let started = self.or_fail(start(&mut state.pml));
        self.leave(state);
        Ok(started)
    }

    /// Reads or tidies the PML, which is allowed even after finalize.
    #[inline]
    pub fn with<T>(&self, action: impl FnOnce(&mut Pml) -> T) -> T {
        let mut state = self.lock();
        let result = action(&mut state.pml);
        self.leave(state);
        result
    }

    // ANCHOR: test
    /// Makes what progress `progress_per_call` allows, without waiting, and then calls `look`.
    pub fn test<T>(&self, look: impl FnOnce(&mut Pml) -> T) -> T {
        let mut state = self.lock();
        let (goal, passes) =
            if self.policy.drain { (Goal::Everything, MAX_PASSES) } else { (Goal::OneStep, 1) };
        for _ in 0..if state.finalized { 0 } else { passes } {
            let progressed;
            (state, progressed) = self.pass(state, goal);
            if !progressed {
                break;
            }
        }
        let result = look(&mut state.pml);
        self.leave(state);
        result
    }
    // ANCHOR_END: test

    /// One pass of the PML and of the tasks. Says whether anything happened.
    #[inline(always)]
    fn pass<'a>(&'a self, mut state: Locked<'a>, goal: Goal) -> (Locked<'a>, bool) {
        let progressed = self.or_fail(state.pml.progress(goal));
        if state.tasks.are_due(&state.pml) {
            (self.run_tasks(state), true)
        } else {
            (state, progressed)
        }
    }

    /// Stops all progress for good.
    pub fn finalize(&self) {
        let mut state = self.lock();
        state.finalized = true;
        self.wake_waiters(&mut state);
        drop(state);
        self.thread.stop();
    }

    #[inline(always)]
    fn enter(&self) -> Result<Locked<'_>> {
        let state = self.lock();
        if state.finalized { Err(after_finalize()) } else { Ok(state) }
    }

    // ANCHOR: lock
    #[inline(always)]
    fn lock(&self) -> Locked<'_> {
        self.state.try_lock().unwrap_or_else(|_| self.queue_for_lock())
    }

    #[cold]
    fn queue_for_lock(&self) -> Locked<'_> {
        self.contenders.fetch_add(1, Relaxed);
        let state = self.unpoisoned(self.state.lock());
        self.contenders.fetch_sub(1, Relaxed);
        state
    }
    // ANCHOR_END: lock

    fn unpoisoned<T>(&self, locked: std::sync::LockResult<T>) -> T {
        locked.unwrap_or_else(|_| {
            self.job.abort("a thread panicked inside the runtime".into(), PANIC_STATUS)
        })
    }

    /// Lets go of the lock on the way back to the program.
    #[inline(always)]
    fn leave(&self, mut state: Locked<'_>) {
        self.announce(&mut state);
        if self.policy.thread {
            self.thread.program_leaves(state.pml.needs_progress());
        }
    }

    /// Tells the other waiting threads if anything has changed, or if they have lost their poller.
    #[inline(always)]
    fn announce(&self, state: &mut State) {
        let others_wait = state.followers > 0 || state.poller == Poller::Asleep;
        if others_wait && (state.has_news() || state.poller == Poller::Absent) {
            self.wake_waiters(state);
        }
    }

    #[cold]
    fn wake_waiters(&self, state: &mut State) {
        state.announced = state.pml.activity();
        if state.followers > 0 {
            self.changed.notify_all();
        }
        if state.poller == Poller::Asleep {
            state.poller = Poller::Awake;
            // This fails only if the counter is full, and then the poller wakes anyway.
            let _ = rustix::io::write(&self.wake_up, &1u64.to_ne_bytes());
        }
    }

    /// After a transport has failed, no message can be trusted to arrive, so the job ends.
    #[inline(always)]
    fn or_fail<T>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| self.job.fail(error))
    }
}

#[cold]
fn after_finalize() -> Error {
    Error::Misuse("this rank has finalized, so it can communicate no more".into())
}
