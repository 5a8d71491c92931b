//! Put and get: moving a large message straight from one program's buffer to the other's.

use crate::trace::Cause;
use crate::{Rank, Result};

/// A stretch of some process's memory. It is only numbers: using the memory is `unsafe`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    /// Where it starts.
    pub address: usize,
    /// Its length in bytes.
    pub len: usize,
}

impl Region {
    /// The memory of `bytes`, to be read.
    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        Self { address: bytes.as_ptr().expose_provenance(), len: bytes.len() }
    }

    /// The memory of `bytes`, to be written.
    #[inline]
    pub fn of_mut(bytes: &mut [u8]) -> Self {
        Self { address: bytes.as_mut_ptr().expose_provenance(), len: bytes.len() }
    }

    /// Up to `len` bytes from `offset` on: fewer if the region ends first.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Self {
        let offset = offset.min(self.len);
        Self { address: self.address + offset, len: len.min(self.len - offset) }
    }

    /// The region as a slice.
    ///
    /// # Safety
    /// It must be this process's memory, and nothing may write to it during `'a`.
    #[inline]
    pub unsafe fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: by the caller's promise, and since the pointer is not null.
        unsafe { std::slice::from_raw_parts(self.pointer(), self.len) }
    }

    /// The region as a mutable slice.
    ///
    /// # Safety
    /// It must be this process's writable memory, and nothing else may use it during `'a`.
    #[inline]
    pub unsafe fn bytes_mut<'a>(self) -> &'a mut [u8] {
        // SAFETY: by the caller's promise, and since the pointer is not null.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.len) }
    }

    /// C passes null for an empty buffer, which a slice may not be made from.
    #[inline]
    fn pointer(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address.max(1))
    }
}

/// A region that a BTL has opened for transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registered {
    /// The memory.
    pub region: Region,
    /// The BTL's own name for the registration. It is sent to the peer unchanged.
    pub key: u64,
}

/// Which end of a transfer a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The send buffer, which may be in read-only memory.
    Source,
    /// The receive buffer.
    Destination,
}

/// One put or get. The two regions have one length, which is not zero. Each starts where its
/// registration starts, but may be shorter.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The other end.
    pub peer: Rank,
    /// This process's buffer.
    pub local: Registered,
    /// The peer's buffer.
    pub remote: Registered,
    /// What to give [`Sink::transferred`](super::Sink::transferred) when it has ended.
    pub token: u64,
    /// The trace record that led here.
    pub cause: Cause,
}

// ANCHOR: rdma
/// The part of a BTL that reaches into other processes' memory.
pub trait Rdma {
    /// Opens `region` for one transfer with `peer`, and gives its key. With `None` the PML sends
    /// fragments instead, and the BTL tells the user why.
    ///
    /// # Safety
    /// The region must stay valid for `access`, and otherwise untouched, until it is deregistered.
    unsafe fn register(&mut self, peer: Rank, region: Region, access: Access) -> Option<u64>;

    /// Closes what `register` opened.
    fn deregister(&mut self, registered: Registered);

    /// Starts to write `local` into `remote`, or queues that: it is never refused. A frame that is
    /// sent after the transfer has ended arrives after its data.
    ///
    /// # Safety
    /// Both regions must stay registered, each by its owner, until the transfer has ended.
    unsafe fn put(&mut self, transfer: Transfer) -> Result<()>;

    /// Starts to read `remote` into `local`, or queues that.
    ///
    /// # Safety
    /// As for `put`.
    unsafe fn get(&mut self, transfer: Transfer) -> Result<()>;

    /// The runtime has handed this memory out, so it stays mapped until `disown`.
    fn adopt(&mut self, _region: Region) {}

    /// Adopted memory is about to be unmapped.
    fn disown(&mut self, _region: Region) {}
}
// ANCHOR_END: rdma
