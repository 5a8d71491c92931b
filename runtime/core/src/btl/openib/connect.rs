//! The handshake that connects two queue pairs, at the first fragment for a peer.
//!
//! It travels in datagrams, which may be lost, so each end repeats itself until it is connected,
//! and a repeat does no harm. Both ends may start at once, and both may be the same process.
//!
//! Invariant: an end is `Connected` only when it knows that the other's queue pair points back and
//! has its receives. Open MPI: `connect/btl_openib_connect_udcm.c`.

use std::time::{Duration, Instant};

use super::endpoint::{Retry, State};
use super::verbs::Datagram;
use super::{Openib, PORT_DOWN};
use crate::{Error, Rank, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// A silent peer may only be computing, so it is never given up. After this long the user is told.
const PATIENCE: Duration = Duration::from_secs(60);

/// "This is my queue pair. Which is yours?"
const REQUEST: u32 = 1;
/// "This is mine, and it points at yours. Does yours point back?"
const REPLY: u32 = 2;
/// "It does."
const ACK: u32 = 3;

impl Openib {
    pub(super) fn start_connecting(&mut self, peer: Rank) -> Result<()> {
        self.create_queue_pair(peer)?;
        self.enter(peer, State::Connecting);
        self.say(peer, REQUEST)
    }

    // ANCHOR: handshake
    pub(super) fn answer_handshake(&mut self, datagram: Datagram) -> Result<()> {
        let [cookie, message, peer, twin] = datagram;
        let peer = peer as Rank;
        if cookie != self.cookie || peer >= self.endpoints.len() {
            return Ok(()); // It was meant for another job.
        }
        let (next, answer) = match (self.endpoints[peer].state, message) {
            (State::Closed, REQUEST) => {
                self.create_queue_pair(peer)?;
                self.point_at(peer, twin)?;
                (State::WaitingAck, Some(REPLY))
            }
            (State::Connecting, REQUEST) => {
                self.point_at(peer, twin)?;
                (State::WaitingAck, Some(REPLY))
            }
            (State::Connecting, REPLY) => {
                self.point_at(peer, twin)?;
                (State::Connected, Some(ACK))
            }
            (State::WaitingAck | State::Connected, REPLY) => (State::Connected, Some(ACK)),
            (State::WaitingAck, ACK) => (State::Connected, None),
            _ => return Ok(()), // A repeat of something that has been answered.
        };
        self.enter(peer, next);
        if let Some(answer) = answer {
            self.say(peer, answer)?;
        }
        self.post_pending(peer)
    }
    // ANCHOR_END: handshake

    /// Moves the endpoint to `state`, and starts or stops the clock for repeating the handshake.
    pub(super) fn enter(&mut self, peer: Rank, state: State) {
        let endpoint = &mut self.endpoints[peer];
        let is_new = std::mem::replace(&mut endpoint.state, state) != state;
        if is_new && state == State::Connected && !endpoint.pending.is_empty() {
            self.stopwatch.connection_made();
        }
        endpoint.retry = None;
        self.connecting.retain(|&other| other != peer);
        if state != State::Connected {
            let now = Instant::now();
            let retry = Retry { first_sent: now, due: now + FIRST_PAUSE, pause: FIRST_PAUSE };
            endpoint.retry = Some(retry);
            self.connecting.push(peer);
        }
    }

    /// When a handshake is next due to be repeated.
    pub(super) fn next_handshake(&self) -> Option<Instant> {
        self.connecting.iter().filter_map(|&peer| Some(self.endpoints[peer].retry?.due)).min()
    }

    pub(super) fn repeat_handshakes(&mut self) -> Result<()> {
        if self.connecting.is_empty() {
            return Ok(());
        }
        let now = Instant::now();
        for index in 0..self.connecting.len() {
            let peer = self.connecting[index];
            let endpoint = &mut self.endpoints[peer];
            let Some(retry) = endpoint.retry.as_mut().filter(|retry| retry.due <= now) else {
                continue;
            };
            retry.pause = LONGEST_PAUSE.min(2 * retry.pause);
            retry.due = now + retry.pause;
            let is_overdue = now - retry.first_sent > PATIENCE;
            let message = if endpoint.state == State::Connecting { REQUEST } else { REPLY };
            if self.verbs.is_down() {
                return Err(self.error(peer, format!("cannot connect: {PORT_DOWN}")));
            }
            self.say(peer, message)?;
            if is_overdue && message == REQUEST {
                let what = format!(
                    "no answer to a request to connect for {PATIENCE:?}; that rank is busy outside \
                     MPI, or the fabric does not lead to it"
                );
                self.job.notice(self.describe(peer, what));
            }
        }
        Ok(())
    }

    /// Makes the queue pair and fills its receive queue, before the peer can know of it.
    fn create_queue_pair(&mut self, peer: Rank) -> Result<()> {
        self.endpoints[peer].qp = self.verbs.create_qp().map_err(|error| {
            self.error(peer, format!("no queue pair can be made: {}", self.explain(&error, 0)))
        })?;
        for _ in 0..self.sizes.receives() {
            let buffer = self.take_buffer(peer)?;
            self.post_recv(peer, buffer)?;
        }
        Ok(())
    }

    fn point_at(&mut self, peer: Rank, twin: u32) -> Result<()> {
        let pointed = self.verbs.connect_qp(self.endpoints[peer].qp, peer, twin);
        pointed.map_err(|error| self.cannot_connect(peer, error))
    }

    fn say(&mut self, peer: Rank, message: u32) -> Result<()> {
        let endpoint = &self.endpoints[peer];
        let datagram = [endpoint.cookie, message, self.job.rank as u32, endpoint.qp];
        self.verbs.send_datagram(peer, datagram).map_err(|error| self.cannot_connect(peer, error))
    }

    fn cannot_connect(&self, peer: Rank, error: std::io::Error) -> Error {
        if self.verbs.is_down() {
            return self.error(peer, format!("cannot connect: {PORT_DOWN}"));
        }
        let message = self.describe(peer, format!("cannot connect: {error}"));
        match error.kind() {
            std::io::ErrorKind::NotFound => Error::lost(peer, message),
            _ => Error::transport(message),
        }
    }
}
