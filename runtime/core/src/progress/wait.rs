//! The waiting loop: poll, spin, yield, sleep, or follow the thread that does.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec};
use smallvec::SmallVec;

use super::policy::Patience;
use super::{Engine, Idle, Locked, Pause, Poller, after_finalize};
use crate::Result;
use crate::btl::Rest;
use crate::pml::{Goal, Pml, RequestId, Started, Status, Wanted};
use crate::trace::Call;

/// About a microsecond's worth, during which no message moves.
const GLANCES: usize = 1024;

/// What a call waits for.
#[derive(Clone, Copy)]
pub enum Awaited<'a> {
    /// Every one of these requests.
    All(&'a [RequestId]),
    /// At least one of them.
    Any(&'a [RequestId]),
    /// A message for a probe.
    Message(Wanted),
    /// Some state of the PML.
    Until(&'a dyn Fn(&mut Pml) -> bool),
    /// Something that another rank does without sending a frame.
    Outside(&'a dyn News),
}

/// What [`Awaited::Outside`] waits for.
pub trait News {
    fn has_come(&self) -> bool;

    /// Has the other rank send a frame after all when it makes the news, to wake this one.
    fn ask_for_word(&self);

    /// Who is to make the news, and in which collective, for the checker.
    fn source(&self) -> Wanted;
}

impl Awaited<'_> {
    /// What to poll for, or `None` once the wait is over.
    #[inline(always)]
    fn goal(&mut self, pml: &mut Pml) -> Option<Goal> {
        let arrived = match self {
            Self::All(ids) => {
                // Dropping the finished ones keeps a wait for n requests linear in n.
                *ids = &ids[ids.iter().position(|&id| !pml.requests().is_done(id))?..];
                let goal = if ids.len() == 1 { Goal::Request } else { Goal::RequestAndMore };
                return Some(goal(ids[0]));
            }
            Self::Any(ids) => ids.iter().any(|&id| pml.requests().is_done(id)),
            Self::Message(wanted) => pml.probe(*wanted).is_some(),
            Self::Until(condition) => condition(pml),
            Self::Outside(news) => news.has_come(),
        };
        (!arrived).then_some(Goal::Everything)
    }

    /// Whether a frame is sure to come when the wait is over.
    fn may_sleep(&self) -> bool {
        let Self::Outside(news) = self else { return true };
        news.ask_for_word();
        !news.has_come()
    }
}

impl Engine {
    /// Waits, and then calls `finish` before any other thread can change what it will find.
    #[inline(always)]
    pub fn wait<T>(
        &self,
        call: Call,
        awaited: Awaited<'_>,
        finish: impl FnOnce(&mut Pml) -> T,
    ) -> T {
        let mut state = self.wait_locked(self.lock(), call, awaited, self.policy.patience);
        let result = finish(&mut state.pml);
        self.leave(state);
        result
    }

    /// Spins on `has_come` for a moment if the policy is to spin. That needs no lock, and so
    /// notices sooner than a wait would. Says whether it has come.
    #[inline(always)]
    pub fn comes_at_once(&self, has_come: impl Fn() -> bool) -> bool {
        has_come() || self.policy.patience.spins() && (0..GLANCES).any(|_| has_come())
    }

    /// A whole blocking send or receive, for one taking of the lock.
    #[inline(always)]
    pub fn complete(
        &self,
        call: Call,
        start: impl FnOnce(&mut Pml) -> Result<Started>,
    ) -> Result<Status> {
        let mut state = self.enter()?;
        let outcome = match self.or_fail(start(&mut state.pml)) {
            Started::Over(outcome) => outcome,
            Started::Pending(id) => {
                state = self.wait_locked(state, call, Awaited::All(&[id]), self.policy.patience);
                state.pml.requests().take(id).expect("it was waited for")
            }
        };
        self.leave(state);
        outcome
    }

    // ANCHOR: wait
    #[inline(always)]
    pub(super) fn wait_locked<'a>(
        &'a self,
        mut state: Locked<'a>,
        call: Call,
        mut awaited: Awaited<'_>,
        patience: Patience,
    ) -> Locked<'a> {
        if state.pml.holds_back() && !state.finalized {
            (state, _) = self.pass(state, Goal::Everything);
        }
        let (mut idle, mut attendance) = (Idle::new(patience), state.roll.enter());
        while let Some(goal) = awaited.goal(&mut state.pml) {
            if state.finalized {
                self.job.abort(format!("{}: {}", call.name, after_finalize()), 1);
            }
            state.roll.attend(&mut attendance, call, &awaited);
            if state.poller != Poller::Absent {
                state = if awaited.may_sleep() { self.follow(state) } else { state };
                continue;
            }
            let progressed;
            (state, progressed) = self.pass(state, goal);
            if progressed {
                idle = Idle::new(patience);
                // Tasks run without the lock, so another thread may have become the poller.
                let is_alone = self.contenders.load(Relaxed) == 0 && state.followers == 0;
                if is_alone || state.poller != Poller::Absent {
                    continue;
                }
            }
            state = match idle.next() {
                Pause::Spin if self.contenders.load(Relaxed) == 0 && !progressed => state,
                Pause::Sleep if !progressed && awaited.may_sleep() => self.sleep(state),
                _ => self.step_aside(state, Poller::Awake, std::thread::yield_now),
            };
        }
        state.roll.leave(attendance);
        state
    }
    // ANCHOR_END: wait

    #[cold]
    fn follow<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        // What this thread has just started may need polls, and the progress thread may now retire.
        self.thread.program_waits();
        if state.has_news() || self.thread.is_polling() {
            self.wake_waiters(&mut state);
        }
        state.followers += 1;
        let mut state = self.unpoisoned(self.changed.wait(state));
        state.followers -= 1;
        state
    }

    // ANCHOR: sleep
    #[cold]
    fn sleep<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        let rest = self.or_fail(state.pml.bml.arm());
        if rest != Rest::NotNow {
            let own = [self.wake_up.as_fd()];
            let all = state.pml.bml.descriptors().chain(own);
            let descriptors: SmallVec<[RawFd; 8]> =
                all.map(|descriptor| descriptor.as_raw_fd()).collect();
            state = self.step_aside(state, Poller::Asleep, || {
                if sleep_on(&descriptors, rest) {
                    // An empty counter is the only error here, and the state that we want.
                    let _ = rustix::io::read(&self.wake_up, &mut [0; 8]);
                }
            });
        }
        state.pml.bml.disarm();
        state
    }
    // ANCHOR_END: sleep

    /// Lets go of the lock during `pause`, and stays the poller.
    #[cold]
    fn step_aside<'a>(
        &'a self,
        mut state: Locked<'a>,
        as_: Poller,
        pause: impl FnOnce(),
    ) -> Locked<'a> {
        if state.pml.activity() != state.announced {
            self.wake_waiters(&mut state);
        }
        debug_assert!(state.poller == Poller::Absent);
        state.poller = as_;
        drop(state);
        pause();
        let mut state = self.lock();
        state.poller = Poller::Absent;
        state
    }
}

/// Says whether the last of the descriptors is readable.
fn sleep_on(descriptors: &[RawFd], rest: Rest) -> bool {
    // SAFETY: a BTL keeps its descriptor for life, and the sleeping thread borrows their engine.
    let borrow = |&descriptor| unsafe { BorrowedFd::borrow_raw(descriptor) };
    let watch = |descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
    let mut watched: SmallVec<[PollFd<'_>; 8]> =
        descriptors.iter().map(borrow).map(watch).collect();
    let timeout = match rest {
        Rest::Until(then) => {
            Timespec::try_from(then.saturating_duration_since(Instant::now())).ok()
        }
        Rest::NotNow | Rest::UntilWoken => None,
    };
    // A signal ends the sleep early, which does no harm: the caller polls and comes back.
    let _ = rustix::event::poll(&mut watched, timeout.as_ref());
    watched.last().is_some_and(|last| !last.revents().is_empty())
}
