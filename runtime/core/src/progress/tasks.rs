//! Work of the layers above that goes on between calls, such as a non-blocking collective.
//!
//! A task is a future that is polled again whenever anything has changed in the PML, so it needs no
//! waker and no executor. It runs without the lock, and takes it like any caller.
//! Open MPI: the schedules of `coll/libnbc`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::{Engine, Locked};
use crate::Result;
use crate::pml::{Pml, RequestId};
use crate::rte::PANIC_STATUS;

type Work = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

#[derive(Default)]
pub struct Tasks {
    /// Empty while some thread is running them.
    waiting: Vec<(RequestId, Work)>,
    running: bool,
    /// The PML's activity when they were last run.
    ran_at: u64,
}

impl Tasks {
    #[inline]
    pub fn are_due(&self, pml: &Pml) -> bool {
        !self.waiting.is_empty() && !self.running && self.ran_at != pml.activity()
    }

    pub fn exist(&self) -> bool {
        self.running || !self.waiting.is_empty()
    }

    pub fn are_busy(&self, pml: &Pml) -> bool {
        self.running || self.are_due(pml)
    }
}

impl Engine {
    // ANCHOR: tasks
    /// Runs `work` up to its first wait, and has progress do the rest. The request ends with it.
    pub fn spawn(
        &self,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<RequestId> {
        drop(self.enter()?);
        let mut work: Work = Box::pin(work);
        let polled = self.poll_once(&mut work);
        let mut state = self.lock();
        let id = state.pml.begin_task();
        match polled {
            Poll::Ready(outcome) => state.pml.end_task(id, outcome),
            Poll::Pending => state.tasks.waiting.push((id, work)),
        }
        self.leave(state);
        Ok(id)
    }

    pub(super) fn run_tasks<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        let mut tasks = std::mem::take(&mut state.tasks.waiting);
        (state.tasks.running, state.tasks.ran_at) = (true, state.pml.activity());
        self.announce(&mut state);
        drop(state);

        let mut ended = Vec::new();
        tasks.retain_mut(|(id, work)| {
            self.poll_once(work).map(|outcome| ended.push((*id, outcome))).is_pending()
        });

        let mut state = self.lock();
        ended.into_iter().for_each(|(id, outcome)| state.pml.end_task(id, outcome));
        tasks.append(&mut state.tasks.waiting);
        (state.tasks.waiting, state.tasks.running) = (tasks, false);
        state
    }
    // ANCHOR_END: tasks

    /// A user's reduction may panic, on whichever thread happens to be making progress.
    fn poll_once(&self, work: &mut Work) -> Poll<Result<()>> {
        let poll = || work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        catch_unwind(AssertUnwindSafe(poll)).unwrap_or_else(|_| {
            self.job.abort("a non-blocking collective panicked".into(), PANIC_STATUS)
        })
    }
}
