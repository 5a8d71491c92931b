//! One communicator's collectives: it gives each call a tag, and hands it to a component.
//!
//! Open MPI: a communicator's `c_coll` table, which `mca_coll_base_comm_select` fills.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use super::Collective;
use super::endpoint::Endpoint;
use super::tuned::Tuned;
use crate::Result;
use crate::pml::{Manner, Members, RequestId};
use crate::progress::Engine;
use crate::trace::{Call, Cause};

pub struct Module {
    engine: Arc<Engine>,
    members: Arc<Members>,
    tuned: Arc<Tuned>,
    /// Every rank makes the same calls in the same order, so their count serves as a tag.
    calls: AtomicU32,
}

impl Module {
    pub fn new(engine: Arc<Engine>, members: Arc<Members>, tuned: Arc<Tuned>) -> Self {
        Self { engine, members, tuned, calls: AtomicU32::new(0) }
    }

    // ANCHOR: run
    /// Runs a collective to its end, on this thread's stack.
    pub fn run(&self, call: Call, cause: Cause, collective: Collective<'_>) -> Result<()> {
        collective.check(self.members.rank, self.members.size())?;
        let endpoint = self.endpoint(call, cause, self.next_tag(), Manner::Blocking);
        run_to_end(self.tuned.run(&endpoint, collective))
    }

    /// Starts the same algorithm as a task of the engine.
    ///
    /// # Safety
    /// The buffers must stay valid, and be left alone, until the request is done.
    pub unsafe fn start(
        self: Arc<Self>,
        call: Call,
        cause: Cause,
        collective: Collective<'_>,
    ) -> Result<RequestId> {
        collective.check(self.members.rank, self.members.size())?;
        // SAFETY: the caller vouches for the buffers. All else that it borrows is copied below, when
        // `spawn` first polls the task, which is before we return.
        let collective: Collective<'static> = unsafe { std::mem::transmute(collective) };
        let (engine, tag) = (self.engine.clone(), self.next_tag());
        engine.spawn(async move {
            let (mut op, mut lengths) = (None, Vec::new());
            let collective = collective.keeping_arguments_in(&mut op, &mut lengths);
            self.tuned.run(&self.endpoint(call, cause, tag, Manner::NonBlocking), collective).await
        })
    }
    // ANCHOR_END: run

    #[inline]
    fn next_tag(&self) -> i32 {
        (self.calls.fetch_add(1, Relaxed) & i32::MAX as u32) as i32
    }

    #[inline]
    fn endpoint(&self, call: Call, cause: Cause, tag: i32, manner: Manner) -> Endpoint<'_> {
        let (engine, members) = (&*self.engine, &*self.members);
        Endpoint { engine, members, call, tag, manner, record: cause.id.into() }
    }
}

/// Runs a future whose transfers are all blocking.
#[inline]
pub(super) fn run_to_end<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("a blocking transfer waits where it is awaited"),
    }
}
