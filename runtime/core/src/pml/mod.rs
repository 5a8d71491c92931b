//! The point-to-point messaging layer: it turns frames into MPI's messages.
//!
//! It matches messages with receives, and picks and runs a protocol for each. It never waits: the
//! layer above calls [`Pml::progress`] until the request that it cares about is done.
//! Open MPI: `ompi/mca/pml/ob1`.

mod credits;
mod hashed;
mod header;
mod inspection;
mod ledger;
mod matching;
mod members;
mod observer;
mod queue;
mod receive;
mod rendezvous;
mod request;
mod send;

pub use header::Envelope;
use header::Header;
pub use inspection::{Stage, Unmatched};
use ledger::Ledger;
pub use ledger::Message;
pub use matching::Pattern;
pub use members::{Destination, Lane, Member, Members, Wanted};
pub use observer::Observer;
pub use receive::Incoming;
pub use request::{Manner, RequestId, Requests, Role, Started, Status};
use request::{Request, State};
pub use send::{Outgoing, SendMode};

use crate::bml::Bml;
use crate::btl::Region;
use crate::mca::Component;
use crate::rte::Job;
use crate::trace::Cause;
use crate::{Rank, Result};

pub static COMPONENT: Component = Component {
    framework: "pml",
    name: "base",
    about: "matches messages, and runs the eager and rendezvous protocols",
    params: &[&credits::EAGER_CREDIT],
};

pub struct Pml {
    pub bml: Bml,
    /// Apart from `bml`, so that it can be lent to a BTL as its sink.
    ledger: Ledger,
    /// The sends that have fragments left.
    streaming: Vec<RequestId>,
    /// Whether a BTL may be holding a frame back until its next poll.
    holds_back: bool,
    /// Grows whenever anything changes that a waiter might care about.
    activity: u64,
}

/// How much one pass of progress should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// All that can be done now.
    Everything,
    /// Stop once this request is done: later messages are better off in their BTL than unexpected.
    Request(RequestId),
    /// Everything, and this request is the next that the caller needs.
    RequestAndMore(RequestId),
    /// One frame or transfer, as `progress_per_call=one` asks.
    OneStep,
}

impl Pml {
    pub fn new(job: &Job, bml: Bml) -> Self {
        Self {
            bml,
            ledger: Ledger::new(job),
            streaming: Vec::new(),
            holds_back: false,
            activity: 0,
        }
    }

    // ANCHOR: progress
    /// One pass: take in what has arrived, answer it, and send what was waiting for room.
    /// Says whether anything happened.
    #[inline(always)]
    pub fn progress(&mut self, goal: Goal) -> Result<bool> {
        (self.ledger.goal, self.ledger.satisfied, self.holds_back) = (goal, false, false);
        let mut progressed = self.bml.poll(&mut self.ledger)?;
        self.handle_events()?;
        if !self.streaming.is_empty() {
            progressed |= self.stream()?;
        }
        self.activity += u64::from(progressed);
        Ok(progressed)
    }
    // ANCHOR_END: progress

    #[inline(always)]
    fn handle_events(&mut self) -> Result<()> {
        if self.ledger.events.is_empty() { Ok(()) } else { self.handle_each_event() }
    }

    fn handle_each_event(&mut self) -> Result<()> {
        while let Some(event) = self.ledger.events.pop_front() {
            self.activity += 1;
            self.handle(event)?;
        }
        Ok(())
    }

    /// Sends a frame that changes nothing. It makes the connection to `peer`, or wakes it.
    pub fn nudge(&mut self, peer: Rank) -> Result<()> {
        self.send_header(peer, Header::Credit { bytes: 0 }, Cause::NONE)
    }

    #[inline]
    pub fn requests(&mut self) -> &mut Requests {
        &mut self.ledger.requests
    }

    /// A request that stands for the work of a layer above, until that calls `end_task`.
    pub fn begin_task(&mut self) -> RequestId {
        self.activity += 1;
        let (nothing, manner) = (Region::default(), Manner::NonBlocking);
        let task = Request::new(Role::Task, State::Task, nothing, manner, Cause::NONE);
        let id = self.ledger.requests.insert(task);
        self.observe_start(id, Role::Task);
        id
    }

    pub fn end_task(&mut self, id: RequestId, outcome: Result<()>) {
        self.activity += 1;
        match outcome {
            Ok(()) => self.ledger.requests.finish(id),
            Err(error) => self.ledger.requests.fail(id, error),
        }
    }

    /// Whether a send that counts as done needs one more pass to leave.
    #[inline]
    pub fn holds_back(&self) -> bool {
        self.holds_back
    }

    /// Whether anything would be held up if the program went away to compute now.
    #[inline(always)]
    pub fn needs_progress(&self) -> bool {
        self.ledger.requests.any_unattended() || self.bml.has_unsent()
    }

    #[inline]
    pub fn activity(&self) -> u64 {
        self.activity
    }
}
