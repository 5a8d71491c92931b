//! The roll call: how the checker learns which threads are blocked, and in which calls.
//!
//! The checker's thread advances a slow clock. A wait that outlasts a whole tick writes itself into
//! a list, so a short one pays only for comparing two numbers.
//! Invariant: the list holds only threads that are inside `wait_locked`.

use std::time::Duration;

use super::{Awaited, Engine, Locked, Poller, State};
use crate::pml::{Pml, RequestId, Wanted};
use crate::rte::finding::Site;
use crate::trace::Call;

/// A roll call looks this often, this many times, for the answers of threads that it has woken.
const NAP: Duration = Duration::from_millis(1);
const MOST_NAPS: usize = 500;
/// A rank whose messages are moving is most likely going from one short wait to the next.
const NAPS_IF_BUSY: usize = 20;

#[derive(Default)]
pub(super) struct Roll {
    clock: u64,
    tickets: u64,
    waiters: Vec<Waiter>,
}

/// A thread that has been blocked for a while.
pub struct Waiter {
    pub ticket: u64,
    pub site: Site,
    pub awaits: Awaits,
    /// The clock when it last found that its wait was not over.
    confirmed: u64,
}

/// An [`Awaited`] that borrows nothing.
pub enum Awaits {
    All(Vec<RequestId>),
    Any(Vec<RequestId>),
    Message(Wanted),
    /// A peer's turn in a collective.
    Turn(Wanted),
    /// The runtime's own business, which ends by itself.
    Other,
}

/// What one wait remembers of the roll.
pub(super) struct Attendance {
    due: u64,
    /// Zero until it is on the list.
    ticket: u64,
}

/// What the checker may see while it holds the lock.
pub struct Inside<'a> {
    pub pml: &'a mut Pml,
    pub waiters: Vec<&'a Waiter>,
    pub has_tasks: bool,
    /// Whether the tasks have news that they have not acted on yet.
    pub tasks_are_busy: bool,
}

impl Roll {
    #[inline]
    pub fn enter(&self) -> Attendance {
        Attendance { due: self.clock + 2, ticket: 0 }
    }

    // ANCHOR: attend
    #[inline]
    pub fn attend(&mut self, attendance: &mut Attendance, call: Call, awaited: &Awaited<'_>) {
        if self.clock >= attendance.due {
            *attendance = self.answer(attendance.ticket, call, *awaited);
        }
    }
    // ANCHOR_END: attend

    #[inline]
    pub fn leave(&mut self, attendance: Attendance) {
        if attendance.ticket != 0 {
            self.strike_off(attendance.ticket);
        }
    }

    #[cold]
    fn answer(&mut self, mut ticket: u64, call: Call, awaited: Awaited<'_>) -> Attendance {
        if let Some(waiter) = self.waiters.iter_mut().find(|waiter| waiter.ticket == ticket) {
            waiter.confirmed = self.clock;
        } else if !super::thread::is_this_one() {
            let awaits = match awaited {
                Awaited::All(ids) => Awaits::All(ids.to_vec()),
                Awaited::Any(ids) => Awaits::Any(ids.to_vec()),
                Awaited::Message(wanted) => Awaits::Message(wanted),
                Awaited::Outside(news) => Awaits::Turn(news.source()),
                Awaited::Until(_) => Awaits::Other,
            };
            self.tickets += 1;
            ticket = self.tickets;
            let (site, confirmed) = (Site::of(call), self.clock);
            self.waiters.push(Waiter { ticket, site, awaits, confirmed });
        }
        Attendance { due: self.clock + 1, ticket }
    }

    #[cold]
    fn strike_off(&mut self, ticket: u64) {
        self.waiters.retain(|waiter| waiter.ticket != ticket);
    }
}

impl Engine {
    /// Advances the clock, and gives the PML's activity if any thread is blocked.
    pub fn tick(&self) -> Option<u64> {
        let mut state = self.lock();
        state.roll.clock += 1;
        let blocked = self.blocked_threads(&state);
        if blocked > state.roll.waiters.len() {
            self.wake_waiters(&mut state);
        }
        (blocked > 0).then(|| state.pml.activity())
    }

    /// Shows the threads that have been on the list since some earlier tick.
    pub fn glance<T>(&self, look: impl FnOnce(Inside<'_>) -> T) -> T {
        look(inside(&mut self.lock(), 0))
    }

    /// Has every blocked thread check again that its wait is not over, and shows those that did.
    /// One that a debugger has stopped does not.
    pub fn call_the_roll<T>(&self, look: impl FnOnce(Inside<'_>) -> T) -> T {
        let mut state = self.lock();
        let (began, activity) = (state.roll.clock + 1, state.pml.activity());
        for nap in 0..MOST_NAPS {
            let present = state.roll.waiters.iter().filter(|it| it.confirmed >= began).count();
            let is_busy = nap >= NAPS_IF_BUSY && state.pml.activity() != activity;
            if is_busy || present >= self.blocked_threads(&state) {
                break;
            }
            state.roll.clock += 2;
            self.wake_waiters(&mut state);
            drop(state);
            std::thread::sleep(NAP);
            state = self.lock();
        }
        look(inside(&mut state, began))
    }

    /// While we hold the lock, every waiting thread is a follower or has stepped aside.
    fn blocked_threads(&self, state: &Locked<'_>) -> usize {
        let waiting = state.followers + usize::from(state.poller != Poller::Absent);
        waiting.saturating_sub(self.thread.is_polling().into())
    }
}

fn inside(state: &mut State, confirmed_since: u64) -> Inside<'_> {
    let (has_tasks, tasks_are_busy) = (state.tasks.exist(), state.tasks.are_busy(&state.pml));
    let waiters = state.roll.waiters.iter().filter(|it| it.confirmed >= confirmed_since).collect();
    Inside { pml: &mut state.pml, waiters, has_tasks, tasks_are_busy }
}
