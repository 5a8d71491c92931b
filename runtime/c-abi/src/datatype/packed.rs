//! A buffer as the core wants it: one run of bytes.
//!
//! Invariant: the bytes stay where they are when a [`Packed`] is moved, so a request can hold it
//! while the core uses them.

use std::alloc;

use super::Buffer;
use crate::abi::*;
use crate::error::{Result, fail};
use crate::rare::Rare;

// ANCHOR: packed
/// The program's own memory if that has no gaps, and otherwise a copy of ours.
pub struct Packed {
    start: Address,
    len: usize,
    copy: Rare<Copy>,
}

struct Copy {
    bytes: Vec<u8>,
    of: Buffer,
}

impl Packed {
    /// For a send.
    #[inline(always)]
    pub fn to_read(buffer: Buffer) -> Result<Self> {
        if buffer.gaps.get().is_none() { Ok(Self::direct(buffer)) } else { Self::copy_of(buffer) }
    }

    /// For a receive, which must be followed by [`Self::unpack`].
    #[inline(always)]
    pub fn to_write(buffer: Buffer) -> Result<Self> {
        if buffer.gaps.get().is_none() { Ok(Self::direct(buffer)) } else { Self::room_for(buffer) }
    }

    /// Makes the first `len` bytes appear in the program's memory, unless they are there already.
    #[inline]
    pub fn unpack(&self, len: usize) {
        if let Some(copy) = self.copy.get() {
            copy.of.unpack(&copy.bytes[..len.min(self.len)]);
        }
    }
    // ANCHOR_END: packed

    pub const EMPTY: Self = Self { start: Buffer::NOWHERE, len: 0, copy: Rare::NONE };

    #[inline(always)]
    fn direct(buffer: Buffer) -> Self {
        Self { start: buffer.address, len: buffer.len, copy: Rare::NONE }
    }

    /// A copy even if there are no gaps, after which the program's memory may change.
    #[inline(never)]
    pub fn copy_of(buffer: Buffer) -> Result<Self> {
        let mut bytes = zeroed(buffer.len)?;
        buffer.pack(&mut bytes);
        Ok(Self::owning(bytes, buffer))
    }

    #[inline(never)]
    pub fn room_for(buffer: Buffer) -> Result<Self> {
        Ok(Self::owning(zeroed(buffer.len)?, buffer))
    }

    /// Bytes that come from no buffer of the program's.
    pub fn from_vec(bytes: Vec<u8>) -> Self {
        Self::owning(bytes, Buffer::EMPTY)
    }

    fn owning(mut bytes: Vec<u8>, of: Buffer) -> Self {
        // SAFETY: the vector is kept, unchanged in size, for as long as the address is.
        let start = unsafe { Address::new(bytes.as_mut_ptr()) };
        Self { start, len: bytes.len(), copy: Rare::new(Copy { bytes, of }) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The program's memory that it is, or is a copy of.
    #[inline(always)]
    pub fn original(&self) -> Buffer {
        let direct = Buffer { address: self.start, len: self.len, gaps: Rare::NONE };
        self.copy.get().map_or(direct, |copy| copy.of.clone())
    }

    #[inline]
    pub fn is_copy(&self) -> bool {
        self.copy.get().is_some()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: these are our own bytes, or the program's, which it leaves to us until we are done.
        unsafe { std::slice::from_raw_parts(self.start.pointer(), self.len) }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `keep_apart_from` has dealt with a program that overlaps them.
        unsafe { std::slice::from_raw_parts_mut(self.start.pointer(), self.len) }
    }

    /// The standard forbids a call to send from memory that it receives into, but programs do it
    /// and often get away with it. Sending from a copy gives them what they meant.
    #[inline(always)]
    pub fn keep_apart_from(&mut self, written: &Self) -> Result<()> {
        let (read, write) = (self.start.pointer().addr(), written.start.pointer().addr());
        if read < write + written.len && write < read + self.len {
            *self = Self::copy_of(Buffer { address: self.start, len: self.len, gaps: Rare::NONE })?;
        }
        Ok(())
    }
}

/// Like `vec![0; len]`, but a length that a program made up is an error and not a crash.
pub fn zeroed(len: usize) -> Result<Vec<u8>> {
    if len == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout is not empty.
    let allocate = |layout| unsafe { alloc::alloc_zeroed(layout) };
    match alloc::Layout::array::<u8>(len).map(allocate) {
        // SAFETY: the global allocator has just given `len` zeroed bytes.
        Ok(start) if !start.is_null() => Ok(unsafe { Vec::from_raw_parts(start, len, len) }),
        _ => Err(fail!(MPI_ERR_NO_MEM, "there is no memory for a buffer of {len} bytes")),
    }
}
