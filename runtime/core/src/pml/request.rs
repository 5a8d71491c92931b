//! The sends and receives that are under way, and how each ended.
//!
//! Invariant: a request's buffer is valid, and the PML's alone, until its state is `Done`.
//! Open MPI: `pml_ob1_sendreq.h` and `pml_ob1_recvreq.h`.

use std::ops::{Index, IndexMut};

use super::{Envelope, SendMode};
use crate::btl::{Region, Registered};
use crate::trace::Cause;
use crate::{Error, Rank, Result};

/// Names a request until its outcome has been taken. After that the number is used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(u32);

impl RequestId {
    /// The id as a header or a BTL carries it.
    #[inline]
    pub(super) fn token(self) -> u64 {
        self.0.into()
    }

    #[inline]
    pub(super) fn from_token(token: u64) -> Self {
        Self(token as u32)
    }
}

/// What a receive or a probe found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's rank in the communicator.
    pub source: Rank,
    /// The message's tag.
    pub tag: i32,
    /// The message's length in bytes.
    pub bytes: usize,
    /// Whether the receive was cancelled before any message matched it.
    pub cancelled: bool,
}

impl Status {
    /// The message's length in elements of `T`.
    pub fn count<T>(&self) -> usize {
        self.bytes.checked_div(size_of::<T>()).unwrap_or(0)
    }

    #[inline]
    pub(super) fn of(envelope: Envelope, bytes: usize) -> Self {
        Self { source: envelope.source as Rank, tag: envelope.tag, bytes, cancelled: false }
    }

    /// The outcome of receiving this message into `capacity` bytes.
    #[inline(always)]
    pub(super) fn within(self, capacity: usize) -> Result<Self> {
        let Self { source: sender, tag, bytes: sent, .. } = self;
        if sent > capacity {
            Err(Error::Truncated { sender, tag, sent, capacity })
        } else {
            Ok(self)
        }
    }
}

/// What came of starting a blocking send or receive.
pub enum Started {
    /// It is over already, and so needed no request.
    Over(Result<Status>),
    Pending(RequestId),
}

/// Who is looking after a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// A call that stays in the library until the request is done.
    Blocking,
    /// Nobody, so the progress thread may have to.
    NonBlocking,
}

/// What a request was started as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Send(SendMode),
    Receive,
    Task,
}

// ANCHOR: state
/// Where a request stands. `other` is the request at the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Send: an eager message waits in the BML's backlog.
    Queued,
    /// Send: the receiver has been told, and has not answered.
    Announced,
    /// Send: fragments are going out, and `rest` has yet to.
    Streaming {
        other: RequestId,
        rest: Region,
    },
    /// Receive: no message has matched yet.
    Posted,
    /// Receive: an announced message has matched, and the sender needs an answer.
    Matched,
    /// Receive: fragments are coming in, and `rest` is not filled yet.
    Collecting {
        rest: Region,
    },
    /// Receive: the sender is doing a put.
    AwaitingPut,
    /// Either: this end's put or get is under way.
    Transferring {
        other: RequestId,
    },
    /// Work that a layer above does and will report, such as a non-blocking collective.
    Task,
    /// A task that ended in an error.
    Failed,
    Done,
    /// Its outcome has been taken, and its place is free for another.
    Vacant,
}
// ANCHOR_END: state

pub struct Request {
    pub state: State,
    pub buffer: Region,
    /// The other end, as a rank of the whole job. A wildcard receive learns it when it matches.
    pub peer: Option<Rank>,
    /// A posted receive has its pattern here, and then the envelope of the message that matched.
    pub envelope: Envelope,
    /// The message's length, which may exceed a receive's buffer.
    pub len: usize,
    /// The buffer's registration with the peer's BTL.
    pub registered: Option<Registered>,
    pub cause: Cause,
    pub manner: Manner,
    pub role: Role,
    pub cancelled: bool,
    /// Nobody will ask for the outcome.
    pub detached: bool,
}

impl Request {
    #[inline]
    pub fn new(role: Role, state: State, buffer: Region, manner: Manner, cause: Cause) -> Self {
        let (peer, envelope, registered) = (None, Envelope::default(), None);
        let (len, cancelled, detached) = (0, false, false);
        Self {
            state,
            buffer,
            peer,
            envelope,
            len,
            registered,
            cause,
            manner,
            role,
            cancelled,
            detached,
        }
    }
}

/// One rank's requests.
#[derive(Default)]
pub struct Requests {
    table: Vec<Request>,
    vacant: Vec<RequestId>,
    /// The errors of the `Failed` requests.
    failures: rustc_hash::FxHashMap<RequestId, Error>,
    /// The buffers of detached requests.
    kept: rustc_hash::FxHashMap<RequestId, Box<dyn Send>>,
    unattended: usize,
}

impl Requests {
    /// The id that `insert` will give next.
    #[inline]
    pub(super) fn next_id(&self) -> RequestId {
        self.vacant.last().copied().unwrap_or(RequestId(self.table.len() as u32))
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, request: Request) -> RequestId {
        self.unattended += usize::from(request.manner == Manner::NonBlocking);
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        self[id] = request;
        id
    }

    #[cold]
    fn grow(&mut self) -> RequestId {
        let (id, nothing) = (self.next_id(), Region::default());
        self.table.push(Request::new(
            Role::Task,
            State::Vacant,
            nothing,
            Manner::Blocking,
            Cause::NONE,
        ));
        id
    }

    #[inline(always)]
    fn remove(&mut self, id: RequestId) {
        self[id].state = State::Vacant;
        self.vacant.push(id);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (RequestId, &Request)> {
        (0..).map(RequestId).zip(&self.table).filter(|(_, request)| request.state != State::Vacant)
    }

    /// The request that a peer's header names, if it exists and has to do with that peer.
    pub(super) fn named_by(&mut self, peer: Rank, id: RequestId) -> Option<&mut Request> {
        let request = self.table.get_mut(id.0 as usize)?;
        (request.state != State::Vacant && request.peer == Some(peer)).then_some(request)
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, id: RequestId) {
        let request = &mut self.table[id.0 as usize];
        request.state = State::Done;
        self.unattended -= usize::from(request.manner == Manner::NonBlocking);
        if request.detached {
            self.discard(id);
        }
    }

    #[cold]
    fn discard(&mut self, id: RequestId) {
        self.remove(id);
        self.kept.remove(&id);
        self.failures.remove(&id);
    }

    pub(super) fn fail(&mut self, id: RequestId, error: Error) {
        self.finish(id);
        if self.is_done(id) {
            self[id].state = State::Failed;
            self.failures.insert(id, error);
        }
    }

    /// Whether a request has ended.
    #[inline]
    pub fn is_done(&self, id: RequestId) -> bool {
        matches!(self[id].state, State::Done | State::Failed)
    }

    /// Whether a non-blocking request is unfinished.
    #[inline]
    pub(super) fn any_unattended(&self) -> bool {
        self.unattended > 0
    }

    /// How a request ended, if it has.
    #[inline(always)]
    pub fn outcome(&self, id: RequestId) -> Option<Result<Status>> {
        let request = &self[id];
        let status = Status::of(request.envelope, request.len);
        match request.state {
            State::Done => {
                Some(Status { cancelled: request.cancelled, ..status }.within(request.buffer.len))
            }
            State::Failed => Some(Err(self.failure(id))),
            _ => None,
        }
    }

    #[cold]
    fn failure(&self, id: RequestId) -> Error {
        self.failures[&id].clone()
    }

    /// Removes a request if it has ended, and says how.
    #[inline(always)]
    pub fn take(&mut self, id: RequestId) -> Option<Result<Status>> {
        let outcome = self.outcome(id)?;
        match outcome {
            Ok(_) => self.remove(id),
            Err(_) => self.discard(id),
        }
        Some(outcome)
    }

    /// Lets a request finish unobserved, and drops `buffer` when it has.
    pub fn detach(&mut self, id: RequestId, buffer: Box<dyn Send>) {
        if self.take(id).is_none() {
            self[id].detached = true;
            self.kept.insert(id, buffer);
        }
    }
}

impl Drop for Requests {
    /// A peer may yet put into the buffer of an unfinished request, so it must stay allocated.
    fn drop(&mut self) {
        self.kept.drain().for_each(std::mem::forget);
    }
}

impl Index<RequestId> for Requests {
    type Output = Request;

    #[inline]
    fn index(&self, id: RequestId) -> &Request {
        &self.table[id.0 as usize]
    }
}

impl IndexMut<RequestId> for Requests {
    #[inline]
    fn index_mut(&mut self, id: RequestId) -> &mut Request {
        &mut self.table[id.0 as usize]
    }
}
