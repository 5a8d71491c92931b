//! Starting a receive, looking before receiving, and giving up on one.
//!
//! Open MPI: `pml_ob1_irecv.c` and `pml_ob1_iprobe.c`.

use super::request::{Request, Role, State};
use super::{Manner, Message, Pattern, Pml, RequestId, Started, Status, Wanted};
use crate::btl::Region;
use crate::trace::Cause;
use crate::{Result, site};

/// A place for a message to go.
#[derive(Clone, Copy, Debug)]
pub struct Incoming {
    pub buffer: Region,
    pub manner: Manner,
    pub cause: Cause,
}

impl Pml {
    // ANCHOR: receive
    /// Starts a receive.
    ///
    /// # Safety
    /// The buffer must stay valid, and be left alone, until the request is done.
    #[inline(always)]
    pub unsafe fn receive(&mut self, receive: Incoming, wanted: Wanted) -> Result<RequestId> {
        if let Some(message) = self.claim(wanted) {
            // SAFETY: by the caller's promise.
            return unsafe { self.receive_claimed(receive, message) };
        }
        Ok(self.post(receive, wanted))
    }
    // ANCHOR_END: receive

    /// As `receive`, but it makes no request for an eager message that is here already.
    ///
    /// # Safety
    /// As for `receive`.
    #[inline(always)]
    pub unsafe fn receive_blocking(
        &mut self,
        receive: Incoming,
        wanted: Wanted,
    ) -> Result<Started> {
        match self.claim(wanted) {
            None => Ok(Started::Pending(self.post(receive, wanted))),
            // Frames that a BTL holds back must not wait for the next call, and a wait sends them.
            Some(message) if message.is_eager() && !(self.holds_back && self.bml.has_unsent()) => {
                let (status, cause) =
                    (message.status(), self.record(receive, Some(message.sender())));
                // SAFETY: by the caller's promise.
                self.ledger.deliver_at_once(&message, unsafe { receive.buffer.bytes_mut() }, cause);
                self.handle_events()?;
                Ok(Started::Over(status.within(receive.buffer.len)))
            }
            Some(message) => {
                // SAFETY: by the caller's promise.
                unsafe { self.receive_claimed(receive, message) }.map(Started::Pending)
            }
        }
    }

    #[inline(always)]
    fn post(&mut self, receive: Incoming, wanted: Wanted) -> RequestId {
        let id = self.new_receive(receive, wanted.peer);
        self.ledger.requests[id].envelope = wanted.pattern.0;
        self.ledger.matching.keep_receive(wanted.pattern, id);
        id
    }

    /// Starts to receive a message that `claim` gave.
    ///
    /// # Safety
    /// As for `receive`.
    #[inline(always)]
    pub unsafe fn receive_claimed(
        &mut self,
        receive: Incoming,
        message: Message,
    ) -> Result<RequestId> {
        let id = self.new_receive(receive, Some(message.sender()));
        self.ledger.deliver_kept(id, message);
        self.handle_events()?;
        Ok(id)
    }

    #[inline(always)]
    fn new_receive(&mut self, receive: Incoming, peer: Option<usize>) -> RequestId {
        let (Incoming { buffer, manner, .. }, cause) = (receive, self.record(receive, peer));
        let mut request = Request::new(Role::Receive, State::Posted, buffer, manner, cause);
        request.peer = peer;
        let id = self.ledger.requests.insert(request);
        self.observe_start(id, Role::Receive);
        id
    }

    #[inline(always)]
    fn record(&mut self, Incoming { buffer, cause, .. }: Incoming, peer: Option<usize>) -> Cause {
        self.activity += 1;
        site!(self.ledger.tracer, cause, Pml, "receive", peer(peer), bytes(buffer.len))
    }

    /// The message that a receive would get now.
    pub fn probe(&self, wanted: Wanted) -> Option<Status> {
        self.ledger.matching.probe(wanted.pattern).map(Message::status)
    }

    /// Takes that message out of the queue, so that no other thread can receive it.
    #[inline(always)]
    pub fn claim(&mut self, wanted: Wanted) -> Option<Message> {
        self.ledger.matching.take_message(wanted.pattern)
    }

    /// Ends a receive that no message has matched yet. Any other request goes on.
    pub fn cancel(&mut self, id: RequestId) {
        let request = &mut self.ledger.requests[id];
        if request.state == State::Posted {
            request.cancelled = true;
            self.ledger.matching.cancel(Pattern(request.envelope), id);
            self.ledger.requests.finish(id);
            self.activity += 1;
        }
    }
}
