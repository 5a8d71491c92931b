//! Starting a send: eager if it may be, otherwise by rendezvous.
//!
//! Open MPI: `mca_pml_ob1_send` and `mca_pml_ob1_send_request_start`.

use std::fmt;

use super::header::Header;
use super::request::{Request, Role, State};
use super::{Destination, Manner, Pml, RequestId};
use crate::btl::{Access, Frame, Offer, Region};
use crate::trace::Cause;
use crate::{Result, site};

/// When a send may finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// As soon as its buffer is free again, which may be before the receive is posted.
    Standard,
    /// Only once its receive has been posted.
    Synchronous,
}

/// A message to send.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing {
    pub data: Region,
    pub to: Destination,
    pub mode: SendMode,
    pub manner: Manner,
    pub cause: Cause,
}

/// Why a message cannot be sent eagerly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhyNotEager {
    Synchronous,
    AboveLimit { btl: &'static str, eager_limit: usize },
    OutOfCredit,
}

impl fmt::Display for WhyNotEager {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Synchronous => write!(formatter, "the send is synchronous"),
            Self::AboveLimit { btl, eager_limit } => {
                write!(formatter, "above {btl}'s eager limit of {eager_limit} bytes")
            }
            Self::OutOfCredit => write!(formatter, "the eager credit for this peer is used up"),
        }
    }
}

impl Pml {
    // ANCHOR: send
    /// Starts a send. If it is over already, no request is made.
    ///
    /// # Safety
    /// The data must stay valid and unchanged until the request is done.
    #[inline(always)]
    pub unsafe fn send(&mut self, send: Outgoing) -> Result<Option<RequestId>> {
        let (peer, len) = (send.to.peer, send.data.len);
        self.activity += 1;
        let endpoint = self.bml.endpoint(peer);
        endpoint.messages += 1;
        endpoint.bytes += len as u64;
        let (btl, eager_limit) = (endpoint.name, endpoint.limits.eager_limit);

        let why_not_eager = if send.mode == SendMode::Synchronous {
            WhyNotEager::Synchronous
        } else if len > eager_limit {
            WhyNotEager::AboveLimit { btl, eager_limit }
        } else if !self.ledger.credits.try_spend(peer, len) {
            WhyNotEager::OutOfCredit
        } else {
            return self.send_eager(send);
        };
        self.send_rendezvous(send, why_not_eager).map(Some)
    }

    #[inline(always)]
    fn send_eager(&mut self, send: Outgoing) -> Result<Option<RequestId>> {
        let (peer, len, reason) = (send.to.peer, send.data.len, "within the eager limit");
        let tracer = &self.ledger.tracer;
        let cause =
            site!(tracer, send.cause, Pml, "send_eager", peer(peer), bytes(len), why(reason));
        let header = Header::Match(send.to.envelope).encode(cause.id);
        // SAFETY: the caller of `send` vouches for the data.
        let payload = unsafe { send.data.bytes() };
        let may_wait = send.manner == Manner::NonBlocking;
        self.holds_back |= may_wait;
        let frame = Frame { header: header.bytes(), payload, may_wait, cause };

        // A queued message is a copy, but its send still waits. That slows a sender to its BTL's pace.
        let requests = &mut self.ledger.requests;
        Ok(match self.bml.send(peer, frame, || Some(requests.next_id().token()))? {
            Offer::Accepted => None,
            Offer::Full => Some(requests.insert(send.request(State::Queued, cause))),
        })
    }
    // ANCHOR_END: send

    // ANCHOR: announce
    #[inline(never)]
    fn send_rendezvous(&mut self, send: Outgoing, reason: WhyNotEager) -> Result<RequestId> {
        let (Destination { peer, envelope }, len) = (send.to, send.data.len);
        let tracer = &self.ledger.tracer;
        let cause =
            site!(tracer, send.cause, Pml, "send_rendezvous", peer(peer), bytes(len), why(reason));
        let sender = self.ledger.requests.insert(send.request(State::Announced, cause));
        self.observe_announcement(sender, peer)?;
        let is_large = len > self.bml.endpoint(peer).limits.eager_limit;
        let source = if is_large { self.register(sender, peer, len, Access::Source) } else { None };
        self.send_header(peer, Header::Rendezvous { envelope, len, sender, source }, cause)?;
        Ok(sender)
    }
    // ANCHOR_END: announce
}

impl Outgoing {
    fn request(&self, state: State, cause: Cause) -> Request {
        let mut request = Request::new(Role::Send(self.mode), state, self.data, self.manner, cause);
        (request.peer, request.envelope) = (Some(self.to.peer), self.to.envelope);
        request.len = self.data.len;
        request
    }
}
