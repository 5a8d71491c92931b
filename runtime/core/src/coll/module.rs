//! One communicator's collectives: it gives each call a tag, and hands it to a component.
//!
//! Open MPI: a communicator's `c_coll` table, which `mca_coll_base_comm_select` fills.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use super::endpoint::Endpoint;
use super::plug_in::Algorithms;
use super::sm::Sm;
use super::tuned::Tuned;
use super::{Collective, PointToPoint};
use crate::Result;
use crate::mca::parse::{self, Selection};
use crate::mca::{Component, Param};
use crate::pml::{Manner, Members, RequestId};
use crate::progress::Engine;
use crate::rte::Job;
use crate::trace::{Call, Cause};

static SELECTION: Param<Selection> = Param {
    name: "coll",
    default: "",
    help: "The collective components that may be used. `^sm` leaves every call to `tuned`.",
    parse: |text| parse::selection(text, SPELLINGS, ONLY_IN_OPEN_MPI),
};

/// Open MPI has four components for what `tuned` does here.
const SPELLINGS: &[(&str, &str)] =
    &[("sm", "sm"), ("tuned", "tuned"), ("basic", "tuned"), ("libnbc", "tuned"), ("self", "tuned")];

const ONLY_IN_OPEN_MPI: &[&str] =
    &["adapt", "cuda", "fca", "han", "hcoll", "inter", "ml", "sync", "ucc", "xhc"];

pub static COMPONENT: Component = Component {
    framework: "coll",
    name: "base",
    about: "selects the collective components",
    params: &[&SELECTION],
};

/// What all of a rank's communicators have to choose from.
pub struct Components {
    tuned: Tuned,
    may_use_sm: bool,
}

impl Components {
    pub fn open(job: &Job, plug_ins: Algorithms) -> Result<Self> {
        let selection = job.params.get(&SELECTION);
        if !selection.allows("tuned") {
            let setting = job.params.setting(&SELECTION);
            job.notice_for_all(format!(
                "{setting}: tuned stays in, as only it has every collective"
            ));
        }
        let tuned = Tuned::new(&job.params)?.with(plug_ins)?;
        Ok(Self { tuned, may_use_sm: selection.allows("sm") })
    }
}

pub struct Module {
    engine: Arc<Engine>,
    members: Arc<Members>,
    components: Arc<Components>,
    sm: Option<Sm>,
    /// Every rank makes the same calls in the same order, so their count serves as a tag.
    calls: AtomicU32,
}

impl Module {
    pub fn new(engine: Arc<Engine>, members: Arc<Members>, components: Arc<Components>) -> Self {
        let sm = components.may_use_sm.then(|| Sm::query(&engine, &members)).flatten();
        Self { engine, members, components, sm, calls: AtomicU32::new(0) }
    }

    // ANCHOR: run
    /// Runs a collective to its end, on this thread's stack.
    pub fn run(&self, call: Call, cause: Cause, mut collective: Collective<'_>) -> Result<()> {
        collective.check(self.members.rank, self.members.size())?;
        let endpoint = self.endpoint(call, cause, self.next_tag(), Manner::Blocking);
        let tuned = &self.components.tuned;
        if let Some(sm) = &self.sm
            && !tuned.is_forced(&collective, self.members.size())
            && sm.run(&endpoint, &mut collective)?
        {
            return Ok(());
        }
        run_tuned(tuned, &endpoint, collective)
    }

    /// Starts the same tuned algorithm as a task of the engine, which does `first` before it.
    ///
    /// # Safety
    /// The buffers must stay valid, and be left alone, until the request is done.
    pub unsafe fn start(
        self: Arc<Self>,
        call: Call,
        cause: Cause,
        collective: Collective<'_>,
        first: Option<impl Future<Output = Result<()>> + Send + 'static>,
    ) -> Result<RequestId> {
        collective.check(self.members.rank, self.members.size())?;
        // SAFETY: the caller vouches for the buffers. All else that it borrows is copied below, when
        // `spawn` first polls the task, which is before we return.
        let collective: Collective<'static> = unsafe { std::mem::transmute(collective) };
        let (engine, tag) = (self.engine.clone(), self.next_tag());
        engine.spawn(async move {
            let (mut op, mut lengths) = (None, Vec::new());
            let collective = collective.keeping_arguments_in(&mut op, &mut lengths);
            if let Some(first) = first {
                first.await?;
            }
            let endpoint = self.endpoint(call, cause, tag, Manner::NonBlocking);
            self.components.tuned.run(&endpoint, collective).await
        })
    }
    // ANCHOR_END: run

    /// How many collectives this rank has entered.
    #[inline]
    pub fn calls(&self) -> u32 {
        self.calls.load(Relaxed)
    }

    /// For the checker's messages ahead of the collective that has `before` others before it.
    pub fn side_channel(&self, call: Call, before: u32, manner: Manner) -> impl PointToPoint {
        self.endpoint(call, Cause::NONE, (before & i32::MAX as u32) as i32, manner)
    }

    #[inline]
    fn next_tag(&self) -> i32 {
        // Threads must take turns at a communicator's collectives, so this need not be one step.
        let calls = self.calls();
        self.calls.store(calls.wrapping_add(1), Relaxed);
        (calls & i32::MAX as u32) as i32
    }

    #[inline]
    fn endpoint(&self, call: Call, cause: Cause, tag: i32, manner: Manner) -> Endpoint<'_> {
        let (engine, members) = (&*self.engine, &*self.members);
        Endpoint { engine, members, call, tag, manner, record: cause.id.into() }
    }
}

#[inline(never)]
fn run_tuned(tuned: &Tuned, endpoint: &Endpoint<'_>, collective: Collective<'_>) -> Result<()> {
    run_to_end(tuned.run(endpoint, collective))
}

/// Runs a future whose transfers are all blocking.
#[inline]
pub(super) fn run_to_end<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("a blocking transfer waits where it is awaited"),
    }
}
