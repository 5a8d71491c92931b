//! The rendezvous protocols: how the data moves once an announced message has its receive.
//!
//! ```text
//! by get        RNDV ->    receiver reads         <- FIN
//! by put        RNDV ->    <- PUT     sender writes    FIN ->
//! by fragments  RNDV ->    <- ACK     FRAG -> FRAG -> ...
//! ```
//!
//! Open MPI: `pml_ob1_recvreq.c` and `pml_ob1_sendreq.c`.

use super::header::Header;
use super::ledger::Event;
use super::request::State;
use super::{Goal, Pml, RequestId};
use crate::btl::{Access, Frame, Offer, Registered, Rendezvous, Transfer};
use crate::trace::Cause;
use crate::{Error, Rank, Result, site};

impl Pml {
    // ANCHOR: state_machine
    /// Takes a request one step on.
    pub(super) fn handle(&mut self, event: Event) -> Result<()> {
        let (id, peer) = match event {
            Event::Repay { peer, bytes } => {
                return self.send_header(peer, Header::Credit { bytes }, Cause::NONE);
            }
            Event::Header { id, peer, .. } => (id, peer),
            Event::Matched { id, .. } | Event::Transferred(id) => {
                (id, self.ledger.requests[id].peer.expect("a matched request has a peer"))
            }
        };
        let state = self.ledger.requests.named_by(peer, id).map(|request| request.state);

        match (state, event) {
            (Some(State::Matched), Event::Matched { sender, source, .. }) => {
                self.observe_match(id, peer, sender);
                self.answer(id, peer, sender, source)
            }
            (Some(State::Announced), Event::Header { header, cause, .. }) => match header {
                Header::Ack { receiver, len, .. } => self.start_streaming(id, receiver, len, cause),
                Header::Put { receiver, destination, .. } => {
                    self.put(id, peer, receiver, destination, cause)
                }
                _fin => self.finish(id, peer, cause),
            },
            (Some(State::Transferring { other }), Event::Transferred(_)) => {
                let cause = self.ledger.requests[id].cause;
                let cause = site!(self.ledger.tracer, cause, Pml, "transferred", by_progress());
                self.send_header(peer, Header::Fin { request: other }, cause)?;
                self.finish(id, peer, Cause::NONE)
            }
            (Some(State::AwaitingPut), Event::Header { header: Header::Fin { .. }, cause, .. }) => {
                self.finish(id, peer, cause)
            }
            (Some(State::Queued), Event::Transferred(_)) => self.finish(id, peer, Cause::NONE),
            _ => Err(Error::transport(format!(
                "rank {peer} broke the protocol: {event:?} in {state:?}"
            ))),
        }
    }
    // ANCHOR_END: state_machine

    // ANCHOR: answer
    /// The receiver picks the protocol: RDMA if both buffers could be registered for it.
    fn answer(
        &mut self,
        receiver: RequestId,
        peer: Rank,
        sender: RequestId,
        source: Option<Registered>,
    ) -> Result<()> {
        let request = &self.ledger.requests[receiver];
        // A message that is too long is cut here, so that the sender still finishes.
        let (rest, cause) = (request.buffer.part(0, request.len), request.cause);
        let destination =
            source.and_then(|_| self.register(receiver, peer, rest.len, Access::Destination));

        match (source.zip(destination), self.bml.endpoint(peer).limits.rendezvous) {
            (Some((source, destination)), Rendezvous::Get) => {
                self.get(receiver, peer, sender, source, destination)
            }
            (Some((_, destination)), _put) => {
                self.ledger.requests[receiver].state = State::AwaitingPut;
                self.send_header(peer, Header::Put { sender, receiver, destination }, cause)
            }
            (None, _) => {
                self.ledger.requests[receiver].state = State::Collecting { rest };
                if rest.len == 0 {
                    self.ledger.requests.finish(receiver);
                }
                self.send_header(peer, Header::Ack { sender, receiver, len: rest.len }, cause)
            }
        }
    }
    // ANCHOR_END: answer

    fn get(
        &mut self,
        id: RequestId,
        peer: Rank,
        other: RequestId,
        mut remote: Registered,
        local: Registered,
    ) -> Result<()> {
        let (request, tracer) = (&mut self.ledger.requests[id], &self.ledger.tracer);
        let (len, reason) =
            (local.region.len, "the BTL prefers get, and both buffers are registered");
        let cause = site!(tracer, request.cause, Pml, "get", peer(peer), bytes(len), why(reason));
        (request.state, request.cause) = (State::Transferring { other }, cause);
        remote.region.len = len;
        // SAFETY: we deregister when the get has ended, and the sender when our FIN then arrives.
        unsafe { self.bml.get(Transfer { peer, local, remote, token: id.token(), cause }) }
    }

    // ANCHOR: put
    fn put(
        &mut self,
        id: RequestId,
        peer: Rank,
        other: RequestId,
        remote: Registered,
        cause: Cause,
    ) -> Result<()> {
        let (request, tracer) = (&mut self.ledger.requests[id], &self.ledger.tracer);
        let (len, reason) = (remote.region.len, "the receiver has said where to write");
        let Some(mut local) = request.registered.filter(|local| len <= local.region.len) else {
            return Err(Error::transport(format!(
                "rank {peer} asked for a put that was not offered"
            )));
        };
        let cause =
            site!(tracer, cause, Pml, "put", peer(peer), bytes(len), why(reason), by_progress());
        (request.state, request.cause) = (State::Transferring { other }, cause);
        local.region.len = len;
        // SAFETY: we deregister when the put has ended, and the receiver when our FIN then arrives.
        unsafe { self.bml.put(Transfer { peer, local, remote, token: id.token(), cause }) }
    }
    // ANCHOR_END: put

    fn start_streaming(
        &mut self,
        id: RequestId,
        other: RequestId,
        len: usize,
        cause: Cause,
    ) -> Result<()> {
        let (request, tracer) = (&mut self.ledger.requests[id], &self.ledger.tracer);
        let (rest, reason) =
            (request.buffer.part(0, len), "the message is small, or RDMA is not to be had");
        request.cause =
            site!(tracer, cause, Pml, "fragments", bytes(len), why(reason), by_progress());
        request.state = State::Streaming { other, rest };
        self.streaming.push(id);
        Ok(())
    }

    /// Sends as many fragments as the BTLs will take, and says whether there were any.
    pub(super) fn stream(&mut self) -> Result<bool> {
        let (mut progressed, mut full) = (false, None);
        for id in std::mem::take(&mut self.streaming) {
            let request = &mut self.ledger.requests[id];
            let (State::Streaming { other, rest }, Some(peer)) = (&mut request.state, request.peer)
            else {
                unreachable!("only streaming sends are on the list");
            };
            let header = Header::Fragment { receiver: *other }.encode(0);
            while rest.len > 0 && full != Some(peer) {
                if progressed && self.ledger.goal == Goal::OneStep {
                    break;
                }
                let fragment = rest.part(0, self.bml.endpoint(peer).limits.max_send_size);
                // SAFETY: it is part of the buffer of a send that is not done.
                let payload = unsafe { fragment.bytes() };
                let frame = Frame {
                    header: header.bytes(),
                    payload,
                    may_wait: false,
                    cause: request.cause,
                };
                match self.bml.try_send(peer, frame)? {
                    Offer::Accepted => {
                        (*rest, progressed) = (rest.part(fragment.len, usize::MAX), true)
                    }
                    Offer::Full => full = Some(peer),
                }
            }
            if rest.len == 0 {
                self.finish(id, peer, Cause::NONE)?;
                progressed = true;
            } else {
                self.streaming.push(id);
            }
        }
        Ok(progressed)
    }

    /// Registers the first `len` bytes of a request's buffer, if the peer's BTL can and wants to.
    pub(super) fn register(
        &mut self,
        id: RequestId,
        peer: Rank,
        len: usize,
        access: Access,
    ) -> Option<Registered> {
        if len == 0 || self.bml.endpoint(peer).limits.rendezvous == Rendezvous::Fragments {
            return None;
        }
        let request = &mut self.ledger.requests[id];
        let region = request.buffer.part(0, len);
        // SAFETY: the buffer is ours until the request is done, and `finish` deregisters it first.
        let key = unsafe { self.bml.rdma(peer)?.register(peer, region, access) }?;
        request.registered = Some(Registered { region, key });
        request.registered
    }

    fn finish(&mut self, id: RequestId, peer: Rank, fin: Cause) -> Result<()> {
        site!(self.ledger.tracer, fin, Pml, "finish", peer(peer), by_progress());
        if let Some((registered, rdma)) =
            self.ledger.requests[id].registered.zip(self.bml.rdma(peer))
        {
            rdma.deregister(registered);
        }
        self.ledger.requests.finish(id);
        Ok(())
    }

    /// Sends a frame that is all header.
    pub(super) fn send_header(&mut self, peer: Rank, header: Header, cause: Cause) -> Result<()> {
        let cause =
            site!(self.ledger.tracer, cause, Pml, "send_header", peer(peer), why(header.purpose()));
        let encoded = header.encode(cause.id);
        let frame = Frame { header: encoded.bytes(), payload: &[], may_wait: false, cause };
        self.bml.send(peer, frame, || None).map(drop)
    }
}
