//! The `sm` BTL's get: the queue of single copies to make, and of invitations to help with one.
//!
//! Each poll copies one piece, so that a huge message holds up nothing else for long.

use std::collections::VecDeque;

use super::Sm;
use super::component::SINGLE_COPY;
use super::ring::Kind;
use super::single_copy::{self, SharedCopy};
use crate::btl::{Access, Rdma, Region, Registered, Sink, Transfer};
use crate::rte::Job;
use crate::{Error, Rank, Result, site};

pub struct Transfers {
    enabled: bool,
    may_help: bool,
    /// The gets that this rank was asked for. Only the first is under way.
    gets: VecDeque<Get>,
    /// Peers' gets from this rank.
    invitations: VecDeque<Part>,
    tickets: u64,
}

struct Get {
    part: Part,
    token: u64,
    opened: bool,
}

/// This rank's part in one copy.
struct Part {
    slot: usize,
    copy: SharedCopy,
    pieces_copied: usize,
}

impl Transfers {
    pub fn new(job: &Job) -> Self {
        let enabled = job.params.get(&SINGLE_COPY);
        let may_help = enabled && single_copy::may_write();
        Self { enabled, may_help, gets: VecDeque::new(), invitations: VecDeque::new(), tickets: 0 }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.gets.is_empty() && self.invitations.is_empty()
    }

    pub fn invited(&mut self, slot: usize, invitation: &[u8]) -> Result<()> {
        let copy = bytemuck::try_pod_read_unaligned(invitation)
            .map_err(|_| Error::transport("sm found a damaged frame in its shared memory"))?;
        // A peer makes one copy at a time, so its earlier invitation has lapsed.
        self.invitations.retain(|earlier| earlier.slot != slot);
        self.invitations.push_back(Part { slot, copy, pieces_copied: 0 });
        Ok(())
    }
}

impl Rdma for Sm {
    unsafe fn register(&mut self, peer: Rank, _region: Region, access: Access) -> Option<u64> {
        // The kernel needs no registration. But the receiver must be allowed to read the sender.
        let allowed = access == Access::Source || self.may_copy(self.slots[peer]);
        (self.transfers.enabled && allowed).then_some(0)
    }

    fn deregister(&mut self, _registered: Registered) {}

    unsafe fn put(&mut self, _transfer: Transfer) -> Result<()> {
        Err(Error::transport("sm was asked for a put, but its limits ask for gets"))
    }

    unsafe fn get(&mut self, transfer: Transfer) -> Result<()> {
        let Transfer { peer, local, remote, token, cause } = transfer;
        let Region { address: destination, len } = local.region;
        site!(self.job.tracer, cause, Btl, "sm_get", peer(peer), bytes(len), why("single copy"));
        self.transfers.tickets += 1;
        let (ticket, source) = (self.transfers.tickets, remote.region.address);
        let copy = SharedCopy { ticket, source, destination, len };
        let part = Part { slot: self.slots[peer], copy, pieces_copied: 0 };
        self.transfers.gets.push_back(Get { part, token, opened: false });
        Ok(())
    }
}

impl Sm {
    /// Our own gets come first: a peer that we do not help still finishes, only later.
    pub(super) fn advance_transfers(&mut self, sink: &mut dyn Sink) -> Result<bool> {
        Ok(self.advance_get(sink)? || self.help()?)
    }

    /// Whether all that is left is to wait for a helper, who wakes us when it has finished.
    pub(super) fn transfers_must_wait(&self) -> bool {
        let waits = |Get { part, opened, .. }: &Get| {
            let ring = self.peers[part.slot].incoming.as_ref().filter(|_| *opened);
            ring.is_some_and(|ring| part.copy.is_with_helper(part.pieces_copied, &ring.memory))
        };
        self.transfers.invitations.is_empty() && self.transfers.gets.front().is_none_or(waits)
    }

    fn advance_get(&mut self, sink: &mut dyn Sink) -> Result<bool> {
        self.open_next_get()?;
        let Some(Get { part, token, .. }) = self.transfers.gets.front_mut() else {
            return Ok(false);
        };
        let sender = &self.peers[part.slot];
        let ring = &sender.incoming.as_ref().expect("the request came by this ring").memory;

        let claimed = part.copy.claim(ring);
        if claimed {
            // SAFETY: the piece is claimed, and the PML keeps the buffer registered until we report.
            let read = unsafe { part.copy.read_piece(part.pieces_copied, sender.pid()) };
            read.map_err(|error| sender.failure("read a message from", error))?;
            part.pieces_copied += 1;
        }
        let finished = part.copy.is_finished(part.pieces_copied, ring);
        if finished {
            sink.transferred(*token)?;
            self.transfers.gets.pop_front();
        }
        Ok(claimed || finished)
    }

    fn open_next_get(&mut self) -> Result<()> {
        if let Some(get) = self.transfers.gets.front_mut().filter(|get| !get.opened) {
            get.opened = true;
            let Part { slot, copy, .. } = get.part;
            copy.open(&self.peers[slot].incoming.as_ref().expect("the request came by it").memory);
            // If the ring is full the sender is busy anyway, and we copy alone.
            let _ = self.write(slot, Kind::Invitation, bytemuck::bytes_of(&copy), &[])?;
        }
        Ok(())
    }

    fn help(&mut self) -> Result<bool> {
        let Some(mut part) = self.transfers.invitations.pop_front() else { return Ok(false) };
        let slot = part.slot;
        let able = self.may_copy(slot) && self.may_help();
        let receiver = &self.peers[slot];
        if let Some(way) = receiver.outgoing.as_ref().filter(|_| able)
            && part.copy.claim(&way.ring.memory)
        {
            let (nth, ring) = (part.pieces_copied, &way.ring.memory);
            // SAFETY: the piece is claimed.
            let written = unsafe { part.copy.write_piece(nth, receiver.pid(), ring) };
            written.map_err(|error| receiver.failure("write a message to", error))?;
            part.pieces_copied += 1;
            self.transfers.invitations.push_front(part);
            if way.door.must_wake() {
                self.wake(slot)?;
            }
        }
        Ok(true)
    }

    fn may_help(&self) -> bool {
        if !self.transfers.may_help {
            self.job.notice("sm copies large messages without the sender's help, because process_vm_writev is forbidden");
        }
        self.transfers.may_help
    }

    fn may_copy(&mut self, slot: usize) -> bool {
        let peer = &mut self.peers[slot];
        if peer.single_copy.is_none() {
            let probe = peer.probe();
            if let Some(error) =
                probe.as_ref().err().filter(|e| e.raw_os_error() != Some(libc::ESRCH))
            {
                self.job.notice(format!(
                    "sm copies large messages twice, because process_vm_readv failed: {error} \
                     (`glass doctor` says more; --mca btl_sm_single_copy_mechanism none hides this)"
                ));
            }
            peer.single_copy = Some(probe.is_ok());
        }
        peer.single_copy == Some(true)
    }
}
