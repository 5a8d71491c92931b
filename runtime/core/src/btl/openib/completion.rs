//! What the BTL does with each entry of the completion queue.
//!
//! Invariant: a receive is posted again before the credits that came in it are used, and before the
//! peer is given a credit for it. Open MPI: `handle_wc` in `btl_openib_component.c`.

use super::endpoint::{State, Work};
use super::post::ONLY_CREDITS;
use super::verbs::{Completion, Status};
use super::{Openib, PORT_DOWN};
use crate::btl::Sink;
use crate::{Error, Rank, Result};

impl Openib {
    pub(super) fn fetch_completions(&mut self) -> Result<()> {
        self.verbs.poll_cq(&mut self.completions).map_err(|error| self.device_error(error))
    }

    /// Says whether `sink` was given anything.
    pub(super) fn handle(&mut self, completion: Completion, sink: &mut dyn Sink) -> Result<bool> {
        match completion {
            Completion::Done { id } => self.fragment_done(id as Rank, sink),
            Completion::Received { id, len, immediate } => {
                self.received(id as Rank, len, immediate, sink)
            }
            Completion::Datagram(datagram) => self.answer_handshake(datagram).map(|()| false),
            Completion::Failed { id, status } => Err(self.failure(id as Rank, status)),
        }
    }

    fn fragment_done(&mut self, peer: Rank, sink: &mut dyn Sink) -> Result<bool> {
        let endpoint = &mut self.endpoints[peer];
        let fragment = endpoint.posted.pop_front().expect("only what was posted can complete");
        let ended = match fragment.work {
            Work::Frame => {
                self.mpool.give_back(fragment.local);
                endpoint.frames -= 1;
                None
            }
            Work::Credits => None,
            Work::Put { token, .. } | Work::Get { token, .. } => token,
        };
        self.post_pending(peer)?;
        ended.map_or(Ok(false), |token| sink.transferred(token).map(|()| true))
    }

    // ANCHOR: received
    fn received(
        &mut self,
        peer: Rank,
        len: usize,
        immediate: u32,
        sink: &mut dyn Sink,
    ) -> Result<bool> {
        let endpoint = &mut self.endpoints[peer];
        let buffer = endpoint.receives.pop_front().expect("only what was posted can complete");
        let is_frame = immediate & ONLY_CREDITS == 0;
        if is_frame {
            // SAFETY: the device has finished with the buffer, and does not have it back yet.
            sink.frame(peer, unsafe { buffer.region.part(0, len).bytes() })?;
        }
        self.post_recv(peer, buffer)?;

        let endpoint = &mut self.endpoints[peer];
        endpoint.credits_owed += usize::from(is_frame);
        endpoint.credits += (immediate & !ONLY_CREDITS) as usize;
        if endpoint.state == State::WaitingAck {
            self.enter(peer, State::Connected); // The peer's last datagram is late or lost.
        }
        self.post_pending(peer)?;
        Ok(is_frame)
    }
    // ANCHOR_END: received

    fn failure(&self, peer: Rank, status: Status) -> Error {
        let what = match self.endpoints[peer].posted.front().map(|fragment| fragment.work) {
            Some(Work::Frame | Work::Credits) => "a send",
            Some(Work::Put { .. }) => "an RDMA write",
            Some(Work::Get { .. }) => "an RDMA read",
            None => "the connection",
        };
        if self.verbs.is_down() {
            return self.error(peer, format!("{what} failed: {PORT_DOWN}"));
        }
        let message = self.describe(peer, format!("{what} failed: {status}"));
        match status {
            Status::RetriesExceeded | Status::Flushed => Error::lost(peer, message),
            _ => Error::transport(message),
        }
    }
}
