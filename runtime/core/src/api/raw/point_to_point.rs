//! Sends, receives and probes: each checks its rank and tag, and hands the rest to the PML.
//!
//! Open MPI: `ompi/mpi/c/send.c` and its neighbours.

use smallvec::SmallVec;

use super::runtime::Traced;
use super::{Communicator, Message, Region, RequestId, Runtime, SendMode, Status};
use crate::pml::{Incoming, Lane, Manner, Outgoing, Pml, Started, Wanted};
use crate::progress::Awaited;
use crate::trace::Call;
use crate::{Error, Rank, Result, Tag, site};

/// Where a message goes, and how.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// The receiver's rank in the communicator.
    pub to: Rank,
    /// The message's tag.
    pub tag: Tag,
    /// When the send may finish.
    pub mode: SendMode,
}

impl Envelope {
    /// An ordinary send.
    #[inline]
    pub fn to(to: Rank, tag: Tag) -> Self {
        Self { to, tag, mode: SendMode::Standard }
    }

    /// The same send, which finishes only once its receive has been posted.
    #[inline]
    pub fn synchronous(self) -> Self {
        Self { mode: SendMode::Synchronous, ..self }
    }
}

/// Which messages a receive or a probe accepts. `None` is a wildcard.
#[derive(Clone, Copy, Debug)]
pub struct Filter {
    /// The sender's rank in the communicator.
    pub from: Option<Rank>,
    /// The message's tag.
    pub tag: Option<Tag>,
}

impl Filter {
    /// A filter from values or wildcards.
    #[inline]
    pub fn new(from: impl Into<Option<Rank>>, tag: impl Into<Option<Tag>>) -> Self {
        Self { from: from.into(), tag: tag.into() }
    }
}

impl Communicator {
    /// Sends `data`, and returns when it may be changed again.
    #[inline(always)]
    pub fn send(&self, call: Call, data: &[u8], envelope: Envelope) -> Result<()> {
        self.send_in(Lane::PointToPoint, call, data, envelope)
    }

    /// Receives a message that is no longer than `buffer`.
    #[inline(always)]
    pub fn recv(&self, call: Call, buffer: &mut [u8], filter: Filter) -> Result<Status> {
        self.recv_in(Lane::PointToPoint, call, buffer, filter)
    }

    // ANCHOR: send
    #[inline(always)]
    pub(super) fn send_in(&self, lane: Lane, call: Call, data: &[u8], to: Envelope) -> Result<()> {
        self.runtime.within(
            call,
            #[inline(always)]
            move |traced| {
                let outgoing =
                    self.outgoing(call, traced, lane, Region::of(data), to, Manner::Blocking)?;
                let sent = self.runtime.engine.complete(
                    call,
                    #[inline(always)]
                    |pml| {
                        // SAFETY: we borrow the data until `complete` returns, and by then the request is done.
                        let request = unsafe { pml.send(outgoing) }?;
                        Ok(request.map_or(Started::Over(Ok(Status::default())), Started::Pending))
                    },
                );
                sent.map(drop)
            },
        )
    }
    // ANCHOR_END: send

    #[inline(always)]
    pub(super) fn recv_in(
        &self,
        lane: Lane,
        call: Call,
        buffer: &mut [u8],
        filter: Filter,
    ) -> Result<Status> {
        self.runtime.within(
            call,
            #[inline(always)]
            move |traced| {
                let (wanted, buffer) = (self.wanted(lane, filter)?, Region::of_mut(buffer));
                let incoming = self.incoming(call, traced, buffer, wanted.peer, Manner::Blocking);
                // SAFETY: we borrow the buffer until `complete` returns, and by then the request is done.
                self.runtime.engine.complete(
                    call,
                    #[inline(always)]
                    |pml| unsafe { pml.receive_blocking(incoming, wanted) },
                )
            },
        )
    }

    /// Sends and receives at once, so that neither has to come first.
    #[inline]
    pub fn sendrecv(
        &self,
        call: Call,
        data: &[u8],
        envelope: Envelope,
        buffer: &mut [u8],
        filter: Filter,
    ) -> Result<Status> {
        let (lane, manner, engine) = (Lane::PointToPoint, Manner::Blocking, &self.runtime.engine);
        let (traced, wanted) = (self.runtime.enter(call), self.wanted(lane, filter)?);
        let outgoing = self.outgoing(call, &traced, lane, Region::of(data), envelope, manner)?;
        let incoming = self.incoming(call, &traced, Region::of_mut(buffer), wanted.peer, manner);
        // SAFETY: we borrow both buffers until the wait below has seen both requests done.
        let (send, receive) = engine.start_with(|pml| unsafe {
            Ok((pml.send(outgoing)?, pml.receive(incoming, wanted)?))
        })?;
        let both: SmallVec<[_; 2]> = [receive].into_iter().chain(send).collect();
        engine.wait(call, Awaited::All(&both), |pml| {
            send.and_then(|send| pml.requests().take(send));
            pml.requests().take(receive).expect("it was waited for")
        })
    }

    /// Starts a send. If it is over already, there is no request.
    ///
    /// # Safety
    /// The data must stay valid and unchanged until the request is done.
    #[inline(always)]
    pub unsafe fn start_send(
        &self,
        call: Call,
        data: Region,
        to: Envelope,
    ) -> Result<Option<RequestId>> {
        let traced = self.runtime.enter(call);
        let outgoing =
            self.outgoing(call, &traced, Lane::PointToPoint, data, to, Manner::NonBlocking)?;
        // SAFETY: by the caller's promise.
        self.runtime.engine.start_with(
            #[inline(always)]
            |pml| unsafe { pml.send(outgoing) },
        )
    }

    /// Starts a receive.
    ///
    /// # Safety
    /// The buffer must stay valid, and be left alone, until the request is done.
    #[inline(always)]
    pub unsafe fn start_recv(
        &self,
        call: Call,
        buffer: Region,
        filter: Filter,
    ) -> Result<RequestId> {
        let (traced, wanted) = (self.runtime.enter(call), self.wanted(Lane::PointToPoint, filter)?);
        let incoming = self.incoming(call, &traced, buffer, wanted.peer, Manner::NonBlocking);
        // SAFETY: by the caller's promise.
        self.runtime.engine.start_with(
            #[inline(always)]
            |pml| unsafe { pml.receive(incoming, wanted) },
        )
    }

    /// Waits for a message, and describes it without receiving it.
    pub fn probe(&self, call: Call, filter: Filter) -> Result<Status> {
        self.await_message(call, filter, |pml, wanted| pml.probe(wanted))
    }

    /// Waits for a message and takes it out of the queue, so that no other thread can receive it.
    pub fn claim(&self, call: Call, filter: Filter) -> Result<Message> {
        self.await_message(call, filter, |pml, wanted| pml.claim(wanted))
    }

    /// As `probe`, without waiting.
    pub fn try_probe(&self, filter: Filter) -> Result<Option<Status>> {
        let wanted = self.wanted(Lane::PointToPoint, filter)?;
        Ok(self.runtime.engine.test(|pml| pml.probe(wanted)))
    }

    /// As `claim`, without waiting.
    pub fn try_claim(&self, filter: Filter) -> Result<Option<Message>> {
        let wanted = self.wanted(Lane::PointToPoint, filter)?;
        Ok(self.runtime.engine.test(|pml| pml.claim(wanted)))
    }

    fn await_message<T>(
        &self,
        call: Call,
        filter: Filter,
        look: impl FnOnce(&mut Pml, Wanted) -> Option<T>,
    ) -> Result<T> {
        let (traced, wanted) = (self.runtime.enter(call), self.wanted(Lane::PointToPoint, filter)?);
        site!(traced.tracer, traced.cause, Api, "probe", peer(wanted.peer));
        let found =
            self.runtime.engine.wait(call, Awaited::Message(wanted), |pml| look(pml, wanted));
        Ok(found.expect("it was waited for"))
    }

    #[inline(always)]
    fn outgoing(
        &self,
        call: Call,
        traced: &Traced<'_>,
        lane: Lane,
        data: Region,
        Envelope { to, tag, mode }: Envelope,
        manner: Manner,
    ) -> Result<Outgoing> {
        let (peer, tag) = (self.peer(to)?, checked(tag)?);
        let cause = site!(traced.tracer, traced.cause, Api, "send", peer(peer), bytes(data.len));
        let checker = || self.runtime.checker();
        let mode =
            if self.is_strict() { checker().before_send(call, mode, data.len) } else { mode };
        Ok(Outgoing { data, to: self.members.destination(lane, to, tag), mode, manner, cause })
    }

    #[inline(always)]
    fn incoming(
        &self,
        call: Call,
        traced: &Traced<'_>,
        buffer: Region,
        from: Option<Rank>,
        manner: Manner,
    ) -> Incoming {
        if self.is_strict() {
            self.runtime.checker().before_receive(call, buffer.len);
        }
        incoming(traced, buffer, from, manner)
    }

    #[inline(always)]
    fn wanted(&self, lane: Lane, Filter { from, tag }: Filter) -> Result<Wanted> {
        from.map(|from| self.peer(from)).transpose()?;
        Ok(self.members.wanted(lane, from, tag.map(checked).transpose()?))
    }
}

impl Runtime {
    /// Starts to receive a message that a communicator of this runtime has claimed.
    ///
    /// # Safety
    /// The buffer must stay valid, and be left alone, until the request is done.
    pub unsafe fn start_recv_claimed(
        &self,
        call: Call,
        buffer: Region,
        message: Message,
    ) -> Result<RequestId> {
        if self.checker().is_strict() {
            self.checker().before_receive(call, buffer.len);
        }
        let incoming = incoming(&self.enter(call), buffer, None, Manner::NonBlocking);
        // SAFETY: by the caller's promise.
        self.engine.start_with(|pml| unsafe { pml.receive_claimed(incoming, message) })
    }
}

#[inline]
fn incoming(traced: &Traced<'_>, buffer: Region, from: Option<Rank>, manner: Manner) -> Incoming {
    let cause = site!(traced.tracer, traced.cause, Api, "recv", peer(from), bytes(buffer.len));
    Incoming { buffer, manner, cause }
}

#[inline]
fn checked(tag: Tag) -> Result<Tag> {
    if tag < 0 { Err(Error::InvalidTag { tag }) } else { Ok(tag) }
}
