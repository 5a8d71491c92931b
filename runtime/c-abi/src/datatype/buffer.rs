//! The three arguments that describe a program's data: an address, a count and a datatype.
//!
//! Invariant: a [`Buffer`] has passed every check that can be made of them, and its length was
//! computed in 64 bits. Open MPI: `OMPI_CHECK_USER_BUFFER` and `OMPI_CHECK_DATATYPE_FOR_SEND`.

use std::fmt::Display;

use super::{Datatype, Layout, Shape};
use crate::abi::*;
use crate::error::{Error, Result, count_of, fail};
use crate::rare::Rare;

/// What one function calls the three arguments.
pub type Names = &'static [&'static str; 3];

/// The arguments as they were given, not yet checked.
#[derive(Clone, Copy)]
pub struct Typed(pub Address, pub c_int, pub MPI_Datatype);

impl Typed {
    pub const PLAIN: Names = &["buf", "count", "datatype"];
    pub const SEND: Names = &["sendbuf", "sendcount", "sendtype"];
    pub const RECV: Names = &["recvbuf", "recvcount", "recvtype"];

    #[inline(always)]
    pub fn check(self, names: Names) -> Result<Buffer> {
        self.check_times(1, names)
    }

    /// As many such blocks as there are `ranks`, end to end.
    #[inline(always)]
    pub fn check_times(self, ranks: usize, names: Names) -> Result<Buffer> {
        let Self(address, count, datatype) = self;
        let count = count_of(names[1], count)? * ranks;
        match super::plain_size(datatype) {
            Some(size) if count > 0 && address.is_plausible() => {
                Ok(Buffer { address, len: count * size, gaps: Rare::NONE })
            }
            _ => Self::look_up(address, count, datatype, names),
        }
    }

    #[inline(never)]
    fn look_up(
        address: Address,
        count: usize,
        datatype: MPI_Datatype,
        names: Names,
    ) -> Result<Buffer> {
        Buffer::new(names[0], address, count, Datatype::committed(datatype, names[2])?.as_ref())
    }

    #[inline]
    pub fn is_in_place(self) -> bool {
        self.0 == MPI_IN_PLACE
    }
}

/// Some of the program's memory. It does not need its datatype any more, so that may be freed.
#[derive(Clone)]
pub struct Buffer {
    /// The first byte if there are no gaps, and otherwise the origin of their layout.
    pub(super) address: Address,
    /// The bytes of data.
    pub len: usize,
    pub(super) gaps: Rare<Layout>,
}

impl Buffer {
    /// Where an empty buffer is: not null, and aligned for any type.
    pub(super) const NOWHERE: Address = Address::constant(16);
    pub const EMPTY: Self = Self { address: Self::NOWHERE, len: 0, gaps: Rare::NONE };

    // ANCHOR: buffer
    #[inline(always)]
    pub fn new(
        name: impl Display,
        address: Address,
        count: usize,
        datatype: &Datatype,
    ) -> Result<Self> {
        let Some(len) = count.checked_mul(datatype.map.size).filter(|&len| len as isize >= 0)
        else {
            return Err(too_large(count, datatype));
        };
        let first = address.offset(datatype.map.true_bounds.lower);
        match len {
            0 => Ok(Self::EMPTY),
            _ if !first.is_plausible() => Err(no_memory(name, address, len)),
            _ if datatype.is_dense() => Ok(Self { address: first, len, gaps: Rare::NONE }),
            _ => Self::with_gaps(address, count, datatype),
        }
    }
    // ANCHOR_END: buffer

    #[inline(never)]
    fn with_gaps(address: Address, count: usize, datatype: &Datatype) -> Result<Self> {
        let map = datatype.map.contiguous(count).ok_or_else(|| too_large(count, datatype))?;
        Ok(Self::laid_out(address, map.size, map.layout))
    }

    /// `len` bytes, laid out around `origin`.
    pub fn laid_out(origin: Address, len: usize, layout: Layout) -> Self {
        match layout.shape {
            _ if len == 0 => Self::EMPTY,
            Shape::Run(_) => Self { address: origin.offset(layout.offset), len, gaps: Rare::NONE },
            _ => Self { address: origin, len, gaps: Rare::new(layout) },
        }
    }

    /// Several buffers as one, in this order.
    pub fn joined(parts: &[Self]) -> Result<Self> {
        let len = parts.iter().try_fold(0isize, |sum, part| sum.checked_add_unsigned(part.len));
        let len = len.ok_or_else(|| {
            fail!(MPI_ERR_COUNT, "the counts add up to more than memory can hold")
        })?;
        let absolute = |part: &Self| {
            part.layout().shifted(part.address.pointer().expose_provenance() as isize)
        };
        Ok(Self::laid_out(
            Address::constant(0),
            len as usize,
            Layout::sequence(parts.iter().map(absolute)),
        ))
    }

    /// The addresses that it covers, if it has no gaps.
    #[inline]
    pub fn addresses(&self) -> std::ops::Range<usize> {
        let start = self.address.pointer().addr();
        start..start + self.len
    }

    fn layout(&self) -> Layout {
        self.gaps.get().cloned().unwrap_or(Layout::run(0, self.len))
    }

    /// The addresses of each of its runs of bytes.
    pub fn runs(&self) -> Vec<std::ops::Range<usize>> {
        let mut runs = Vec::new();
        let _ = self.layout().walk(self.address.pointer().addr() as isize, &mut |start, len| {
            runs.extend((len > 0).then(|| start as usize..start as usize + len));
            std::ops::ControlFlow::Continue(())
        });
        runs
    }

    /// Copies the data into `packed`, as far as either goes.
    pub fn pack(&self, packed: &mut [u8]) {
        // SAFETY: the program vouches for the memory that it described.
        unsafe { self.layout().pack(self.address, packed) }
    }

    /// Overwrites the data with `packed`, as far as either goes.
    pub fn unpack(&self, packed: &[u8]) {
        // SAFETY: the program vouches for the memory that it described.
        unsafe { self.layout().unpack(packed, self.address) }
    }
}

#[cold]
fn too_large(count: usize, datatype: &Datatype) -> Error {
    let size = datatype.map.size;
    fail!(
        MPI_ERR_COUNT,
        "a count of {count}, with {size} bytes an element, is more than memory can hold"
    )
}

#[cold]
fn no_memory(name: impl Display, address: Address, len: usize) -> Error {
    match address.pointer().addr() {
        0 => fail!(MPI_ERR_BUFFER, "{name} is NULL, but must hold {len} bytes"),
        1 => fail!(MPI_ERR_BUFFER, "{name} is MPI_IN_PLACE, which is not allowed for it here"),
        other => fail!(MPI_ERR_BUFFER, "{name} is {other:#x}, which is not an address"),
    }
}
