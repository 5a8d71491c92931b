//! The PML's hooks for `mpi_check=strict`, which has to see each message meet its receive.
//!
//! That mode sends every message of the program by rendezvous, so the eager path needs no hook.

use std::sync::Arc;

use super::header::Header;
use super::{Pml, RequestId, Role};
use crate::btl::Frame;
use crate::trace::Cause;
use crate::{Rank, Result};

/// Every BTL takes a frame with this much payload.
const NOTE_PIECE: usize = 1024;

/// All its methods run under the engine's lock.
pub trait Observer: Send + Sync {
    /// This thread has just started a request. For a send, gives a note for the receiver.
    fn started(&self, id: RequestId, role: Role) -> Vec<u8>;

    /// A piece of the note for a message that `peer` is about to announce.
    fn noted(&self, peer: Rank, sender: RequestId, piece: &[u8]);

    /// That message, of `len` bytes, has matched a receive with `room` for it.
    fn matched(&self, receiver: RequestId, room: usize, peer: Rank, sender: RequestId, len: usize);
}

impl Pml {
    pub fn set_observer(&mut self, observer: Arc<dyn Observer>) {
        self.ledger.observer = Some(observer);
    }

    #[inline]
    pub(super) fn observe_start(&self, id: RequestId, role: Role) {
        if let Some(observer) = &self.ledger.observer {
            observer.started(id, role);
        }
    }

    pub(super) fn observe_announcement(&mut self, sender: RequestId, peer: Rank) -> Result<()> {
        let Some(observer) = &self.ledger.observer else { return Ok(()) };
        let note = observer.started(sender, self.ledger.requests[sender].role);
        let header = Header::Note { sender }.encode(0);
        note.chunks(NOTE_PIECE).try_for_each(|payload| {
            let frame =
                Frame { header: header.bytes(), payload, may_wait: true, cause: Cause::NONE };
            self.bml.send(peer, frame, || None).map(drop)
        })
    }

    pub(super) fn observe_match(&self, receiver: RequestId, peer: Rank, sender: RequestId) {
        if let Some(observer) = &self.ledger.observer {
            let request = &self.ledger.requests[receiver];
            observer.matched(receiver, request.buffer.len, peer, sender, request.len);
        }
    }
}
