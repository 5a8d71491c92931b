//! What an adapter does with a work request: every check that it makes, and then the copy.
//!
//! Invariant: no byte moves unless all the checks have passed.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::super::verbs::{Local, Opcode, QpNumber, Remote, Status, WorkRequest};
use super::device::{Arrival, Device, Direction};
use super::segment::MrEntry;
use crate::Rank;
use crate::btl::Region;

/// The port's limit for one work request. It is low for a port, so that cutting can be seen.
pub const MAX_MESSAGE: usize = 8 << 20;

/// The two ends of a connected queue pair.
pub struct Wire<'a> {
    pub here: &'a Device,
    pub there: &'a Device,
    /// How the twin must name this end.
    pub sender: (Rank, QpNumber),
    pub twin: QpNumber,
    /// How many of the twin's receives have been filled.
    pub sends: &'a mut u64,
}

impl Wire<'_> {
    // ANCHOR: execute
    /// # Safety
    /// As for [`Verbs::post_send`](super::Verbs::post_send).
    pub unsafe fn execute(&mut self, request: WorkRequest) -> Result<(), Status> {
        let WorkRequest { opcode, local, .. } = request;
        if local.region.len > MAX_MESSAGE {
            return Err(Status::LocalLength);
        }
        let only_reads = !matches!(opcode, Opcode::RdmaRead(_));
        let permits = |mr: &MrEntry| only_reads || mr.local_write.load(Relaxed);
        if local.region.len > 0 && !self.here.allows(local.lkey, local.region, permits) {
            return Err(Status::LocalProtection);
        }
        if !self.twin_is_listening() {
            return Err(Status::RetriesExceeded);
        }
        // SAFETY: the local memory is registered, and the caller answers for the rest.
        unsafe {
            match opcode {
                Opcode::Send { immediate } => self.send(local, immediate),
                Opcode::RdmaWrite(remote) => self.rdma(Direction::Write, local, remote),
                Opcode::RdmaRead(remote) => self.rdma(Direction::Read, local, remote),
            }
        }
    }
    // ANCHOR_END: execute

    fn twin_is_listening(&self) -> bool {
        self.there.segment.qp(self.twin).is_some_and(|twin| {
            twin.is_ready.load(Acquire)
                && (twin.peer.load(Relaxed), twin.twin.load(Relaxed)) == self.sender
        })
    }

    /// # Safety
    /// `local` must be readable.
    unsafe fn send(&mut self, local: Local, immediate: u32) -> Result<(), Status> {
        let receive = self.there.segment.receive(self.twin, *self.sends);
        if receive.sequence.load(Acquire) != *self.sends + 1 {
            return Err(Status::ReceiverNotReady);
        }
        let (offset, room) = (receive.offset.load(Relaxed), receive.len.load(Relaxed));
        let len = local.region.len;
        let buffer = self.there.segment.pool().part(offset, room.min(len));
        if buffer.len < len {
            return Err(self.break_twin(Status::RemoteInvalidRequest));
        }
        // SAFETY: the buffer lies in the mapped pool, and its owner leaves it alone while it is posted.
        unsafe { buffer.bytes_mut().copy_from_slice(local.region.bytes()) };
        *self.sends += 1;
        self.there.deliver(Arrival::Send { qp: self.twin, len: len as u32, immediate });
        Ok(())
    }

    /// # Safety
    /// Nothing else may use the memory that is written to.
    unsafe fn rdma(&self, way: Direction, local: Local, remote: Remote) -> Result<(), Status> {
        let target = Region { address: remote.address, len: local.region.len };
        let permits = |mr: &MrEntry| match way {
            Direction::Write => mr.remote_write.load(Relaxed),
            Direction::Read => mr.remote_read.load(Relaxed),
        };
        if !self.there.allows(remote.rkey, target, permits) {
            return Err(self.break_twin(Status::RemoteAccess));
        }
        // SAFETY: the caller makes the same promise.
        let copied = unsafe { self.there.copy(way, local.region, remote.address) };
        copied.map_err(|error| match error.raw_os_error() {
            Some(libc::ESRCH) => Status::RetriesExceeded,
            Some(libc::EFAULT) => Status::Other("a buffer is not mapped, or is read-only".into()),
            _ => Status::Other(format!("the kernel refused the copy: {error}")),
        })
    }

    fn break_twin(&self, status: Status) -> Status {
        self.there.deliver(Arrival::Broken { qp: self.twin });
        status
    }
}
