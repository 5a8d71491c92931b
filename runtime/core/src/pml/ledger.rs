//! The PML's state, and what an arriving frame does to it.
//!
//! A BTL is busy while it hands a frame up, so nothing here sends. Data is matched and copied at
//! once, and whatever needs an answer becomes an [`Event`] for afterwards.
//! Open MPI: the callbacks in `pml_ob1_recvfrag.c`.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::credits::Credits;
use super::header::Header;
use super::matching::Matching;
use super::request::{Requests, State};
use super::{Envelope, Goal, Observer, RequestId, Status, Unmatched};
use crate::btl::{Registered, Sink};
use crate::rte::Job;
use crate::trace::{Cause, Tracer};
use crate::{Error, Rank, Result, site};

pub struct Ledger {
    pub requests: Requests,
    pub matching: Matching<RequestId, Message>,
    pub credits: Credits,
    pub events: VecDeque<Event>,
    /// What the caller of the current poll is after, and whether it has got it.
    pub goal: Goal,
    pub satisfied: bool,
    pub tracer: Tracer,
    /// How many messages have come from each peer. It tells the checker when none is on its way.
    pub arrived: Vec<u64>,
    pub observer: Option<Arc<dyn Observer>>,
}

/// Something that calls for a frame or a transfer in return.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// This receive has matched the message that `sender` announced.
    Matched { id: RequestId, sender: RequestId, source: Option<Registered> },
    /// This request's put or get has ended, or its queued frame has left.
    Transferred(RequestId),
    /// A peer's header for this request.
    Header { id: RequestId, peer: Rank, header: Header, cause: Cause },
    /// A peer is due this much credit.
    Repay { peer: Rank, bytes: usize },
}

/// A message that has arrived, or been announced, and that no receive has taken yet.
pub struct Message {
    arrival: Arrival,
    /// An eager message's data. A small one needs no allocation.
    data: SmallVec<[u8; 16]>,
}

#[derive(Clone, Copy)]
struct Arrival {
    peer: Rank,
    envelope: Envelope,
    len: usize,
    cause: Cause,
    /// Unless the message is eager: the sender's request and buffer.
    announced: Option<(RequestId, Option<Registered>)>,
}

impl Message {
    /// The sender's rank in the whole job.
    #[inline]
    pub fn sender(&self) -> Rank {
        self.arrival.peer
    }

    /// Who sent it, with which tag, and how long it is.
    #[inline]
    pub fn status(&self) -> Status {
        Status::of(self.arrival.envelope, self.arrival.len)
    }

    #[inline]
    pub(super) fn is_eager(&self) -> bool {
        self.arrival.announced.is_none()
    }

    pub(super) fn unmatched(&self) -> Unmatched {
        let Arrival { peer, envelope, len, announced, .. } = self.arrival;
        Unmatched { peer, envelope, len, sender: announced.map(|(sender, _)| sender) }
    }
}

impl Sink for Ledger {
    // ANCHOR: frame
    fn frame(&mut self, peer: Rank, bytes: &[u8]) -> Result<()> {
        let Some((header, cause, payload)) = Header::decode(bytes) else {
            return Err(Error::transport(format!(
                "rank {peer} sent a frame with a damaged header"
            )));
        };
        let cause = Cause::on(peer, cause);
        self.satisfied |= self.goal == Goal::OneStep;
        match header {
            Header::Match(envelope) => {
                let len = payload.len();
                self.arrive(Arrival { peer, envelope, len, cause, announced: None }, payload);
            }
            Header::Rendezvous { envelope, len, sender, source } => {
                let announced = Some((sender, source));
                self.arrive(Arrival { peer, envelope, len, cause, announced }, &[]);
            }
            Header::Fragment { receiver } => self.collect(peer, receiver, payload)?,
            Header::Credit { bytes } => self.credits.repaid(peer, bytes),
            Header::Note { sender } => {
                self.observer.iter().for_each(|it| it.noted(peer, sender, payload))
            }
            Header::Ack { sender: id, .. }
            | Header::Put { sender: id, .. }
            | Header::Fin { request: id } => {
                self.events.push_back(Event::Header { id, peer, header, cause });
            }
        }
        Ok(())
    }
    // ANCHOR_END: frame

    fn transferred(&mut self, token: u64) -> Result<()> {
        self.satisfied |= self.goal == Goal::OneStep;
        self.events.push_back(Event::Transferred(RequestId::from_token(token)));
        Ok(())
    }

    fn satisfied(&self) -> bool {
        self.satisfied
    }

    fn awaited_peer(&self) -> Option<Rank> {
        match self.goal {
            Goal::Request(id) | Goal::RequestAndMore(id) => self.requests[id].peer,
            Goal::Everything | Goal::OneStep => None,
        }
    }
}

impl Ledger {
    pub fn new(job: &Job) -> Self {
        Self {
            requests: Requests::default(),
            matching: Matching::default(),
            credits: Credits::new(job),
            events: VecDeque::new(),
            goal: Goal::Everything,
            satisfied: false,
            tracer: job.tracer.clone(),
            arrived: vec![0; job.size],
            observer: None,
        }
    }

    // ANCHOR: arrive
    #[inline(always)]
    fn arrive(&mut self, arrival: Arrival, data: &[u8]) {
        self.arrived[arrival.peer] += 1;
        match self.matching.take_receive(arrival.envelope) {
            Some(id) => self.deliver(id, arrival, data),
            None => self.keep(arrival, data),
        }
    }

    #[inline(never)]
    fn keep(&mut self, mut arrival: Arrival, data: &[u8]) {
        let (cause, reason) = (arrival.cause, "no receive for it is posted yet");
        arrival.cause = site!(self.tracer, cause, Pml, "unexpected", why(reason), by_progress());
        let message = Message { arrival, data: SmallVec::from_slice(data) };
        self.matching.keep_message(arrival.envelope, message);
    }

    /// A message meets its request, whichever came first.
    #[inline(always)]
    fn deliver(&mut self, id: RequestId, arrival: Arrival, data: &[u8]) {
        let Arrival { peer, envelope, len, cause, announced } = arrival;
        let request = &mut self.requests[id];
        let receive = request.cause;
        request.cause =
            site!(self.tracer, cause, Pml, "match", peer(peer), bytes(len), joins(receive));
        (request.peer, request.envelope, request.len) = (Some(peer), envelope, len);

        if let Some((sender, source)) = announced {
            request.state = State::Matched;
            return self.events.push_back(Event::Matched { id, sender, source });
        }
        let buffer = request.buffer;
        // SAFETY: the receive is not done, so its buffer is valid and ours.
        self.copy_out(peer, data, unsafe { buffer.bytes_mut() });
        self.finish(id);
    }
    // ANCHOR_END: arrive

    /// Gives the program as much of an eager message as fits, and the sender its credit.
    #[inline(always)]
    fn copy_out(&mut self, peer: Rank, data: &[u8], buffer: &mut [u8]) {
        let len = data.len().min(buffer.len());
        buffer[..len].copy_from_slice(&data[..len]);
        if let Some(bytes) = self.credits.consumed(peer, data.len()) {
            self.events.push_back(Event::Repay { peer, bytes });
        }
    }

    /// As `deliver_kept`, for an eager message and a receive that needs no request.
    #[inline(always)]
    pub fn deliver_at_once(&mut self, message: &Message, buffer: &mut [u8], receive: Cause) {
        let Arrival { peer, len, cause, .. } = message.arrival;
        site!(self.tracer, cause, Pml, "match", peer(peer), bytes(len), joins(receive));
        self.copy_out(peer, &message.data, buffer);
    }

    /// Gives a new receive a message that was unexpected.
    #[inline(always)]
    pub fn deliver_kept(&mut self, id: RequestId, message: Message) {
        self.deliver(id, message.arrival, &message.data);
    }

    /// Fragments arrive in order, so each goes right after the last.
    #[inline(never)]
    fn collect(&mut self, peer: Rank, id: RequestId, data: &[u8]) -> Result<()> {
        match self.requests.named_by(peer, id).map(|request| &mut request.state) {
            Some(State::Collecting { rest }) if data.len() <= rest.len => {
                // SAFETY: `rest` is part of the buffer of a receive that is not done.
                unsafe { rest.part(0, data.len()).bytes_mut() }.copy_from_slice(data);
                *rest = rest.part(data.len(), usize::MAX);
                if rest.len == 0 {
                    self.finish(id);
                }
                Ok(())
            }
            _ => {
                Err(Error::transport(format!("rank {peer} sent a fragment that nobody asked for")))
            }
        }
    }

    #[inline(always)]
    fn finish(&mut self, id: RequestId) {
        self.requests.finish(id);
        self.satisfied |= self.goal == Goal::Request(id);
    }
}
