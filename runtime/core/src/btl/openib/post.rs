//! The last steps of every send, put and get: check the endpoint, then post or queue.
//!
//! Invariant: an endpoint has pending fragments only while it has an obstacle, so a fragment that
//! is posted at once overtakes nothing. Open MPI: `check_endpoint_state` and `post_send`.

use super::Openib;
use super::endpoint::{Fragment, State, Work};
use super::verbs::{Local, Opcode, WorkRequest};
use crate::trace::Cause;
use crate::{Rank, Result, site};

/// A send's immediate data is the number of credits that it returns, plus this if that is all.
pub const ONLY_CREDITS: u32 = 1 << 31;

/// Receives that no credit stands for. An empty send returns at least half of the credits, so no
/// more than two can be on their way.
pub const RECEIVES_FOR_CREDITS: usize = 2;

impl Openib {
    // ANCHOR: post_or_queue
    pub(super) fn post_or_queue(&mut self, peer: Rank, mut fragment: Fragment) -> Result<()> {
        if self.endpoints[peer].state == State::Closed {
            self.start_connecting(peer)?;
        }
        let (endpoint, tracer) = (&mut self.endpoints[peer], &self.job.tracer);
        let Some(obstacle) = endpoint.obstacle(self.sizes.work_requests) else {
            return self.post_send(peer, fragment, false);
        };
        fragment.cause = site!(tracer, fragment.cause, Btl, "queue", peer(peer), why(obstacle));
        if endpoint.state != State::Connected && endpoint.pending.is_empty() {
            self.stopwatch.connection_started();
        }
        endpoint.pending.push_back(fragment);
        self.pending += 1;
        Ok(())
    }
    // ANCHOR_END: post_or_queue

    // ANCHOR: post_pending
    /// Posts what has waited for the connection or for a work request.
    pub(super) fn post_pending(&mut self, peer: Rank) -> Result<()> {
        while self.endpoints[peer].obstacle(self.sizes.work_requests).is_none() {
            let endpoint = &mut self.endpoints[peer];
            let fragment = match endpoint.pending.pop_front().inspect(|_| self.pending -= 1) {
                Some(fragment) => fragment,
                // No frame is going the peer's way to take its credits along.
                None if 2 * endpoint.credits_owed >= self.sizes.credits => {
                    Fragment { work: Work::Credits, local: Local::default(), cause: Cause::NONE }
                }
                None => break,
            };
            self.post_send(peer, fragment, true)?;
        }
        Ok(())
    }
    // ANCHOR_END: post_pending

    // ANCHOR: post_send
    /// Hands one fragment to the device. This is the call that starts the transfer.
    fn post_send(&mut self, peer: Rank, fragment: Fragment, by_progress: bool) -> Result<()> {
        let (endpoint, tracer) = (&mut self.endpoints[peer], &self.job.tracer);
        let Fragment { work, local, cause } = fragment;
        let mut credits = || std::mem::take(&mut endpoint.credits_owed) as u32;
        let opcode = match work {
            Work::Frame => Opcode::Send { immediate: credits() },
            Work::Credits => Opcode::Send { immediate: credits() | ONLY_CREDITS },
            Work::Put { to, .. } => Opcode::RdmaWrite(to),
            Work::Get { from, .. } => Opcode::RdmaRead(from),
        };
        let (n, why) = (local.region.len, opcode.name());
        if by_progress {
            site!(tracer, cause, Verbs, "post_send", peer(peer), bytes(n), why(why), by_progress());
        } else {
            site!(tracer, cause, Verbs, "post_send", peer(peer), bytes(n), why(why));
        }
        endpoint.posted.push_back(fragment);
        let request = WorkRequest { id: peer as u64, opcode, local };
        // SAFETY: a frame's buffer returns to the mpool only on completion, and the caller of a put
        // or a get has promised to leave both ends alone until then.
        let posted = unsafe { self.verbs.post_send(endpoint.qp, request) };
        posted.map_err(|error| self.error(peer, format!("the {why} was refused: {error}")))
    }
    // ANCHOR_END: post_send

    /// Gives the device a buffer for a send from `peer` to land in.
    pub(super) fn post_recv(&mut self, peer: Rank, buffer: Local) -> Result<()> {
        let endpoint = &mut self.endpoints[peer];
        endpoint.receives.push_back(buffer);
        // SAFETY: the buffer is next looked at when its completion takes it from `receives`.
        let posted = unsafe { self.verbs.post_recv(endpoint.qp, peer as u64, buffer) };
        posted.map_err(|error| self.error(peer, format!("a receive was refused: {error}")))
    }
}
