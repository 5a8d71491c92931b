//! Where a datatype's bytes lie, and the loops that copy them to and from a packed buffer.
//!
//! Invariant: runs that touch are merged as the layout is built, so a type without gaps is one
//! [`Shape::Run`] however it was described. Open MPI: `opal/datatype/opal_convertor.c`.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::abi::Address;

// ANCHOR: layout
/// Some bytes, in the order in which they are sent. It is a tree, so that a vector of a billion
/// blocks is no larger than a vector of two.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub offset: isize,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// So many bytes in a row.
    Run(usize),
    Repeat {
        count: usize,
        stride: isize,
        each: Arc<Layout>,
    },
    Sequence(Arc<[Layout]>),
}
// ANCHOR_END: layout

impl Layout {
    pub const fn run(offset: isize, len: usize) -> Self {
        Self { offset, shape: Shape::Run(len) }
    }

    pub fn shifted(&self, by: isize) -> Self {
        Self { offset: self.offset.wrapping_add(by), shape: self.shape.clone() }
    }

    pub fn repeated(&self, count: usize, stride: isize) -> Self {
        match self.shape {
            _ if count == 1 => self.clone(),
            Shape::Run(len) if len as isize == stride || len == 0 => {
                Self::run(self.offset, len * count)
            }
            _ if count == 0 => Self::run(0, 0),
            _ => Self {
                offset: 0,
                shape: Shape::Repeat { count, stride, each: self.clone().into() },
            },
        }
    }

    pub fn sequence(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut merged: Vec<Self> = Vec::new();
        for part in parts {
            match (merged.last_mut(), &part.shape) {
                (_, Shape::Run(0)) => {}
                (Some(Self { offset, shape: Shape::Run(len) }), Shape::Run(more))
                    if offset.wrapping_add_unsigned(*len) == part.offset =>
                {
                    *len += more
                }
                _ => merged.push(part),
            }
        }
        match &merged[..] {
            [] => Self::run(0, 0),
            [only] => only.clone(),
            _ => Self { offset: 0, shape: Shape::Sequence(merged.into()) },
        }
    }

    // ANCHOR: walk
    /// Calls `visit` with the offset and length of each run, until it breaks.
    pub fn walk(
        &self,
        origin: isize,
        visit: &mut impl FnMut(isize, usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let origin = origin.wrapping_add(self.offset);
        match &self.shape {
            Shape::Run(len) => visit(origin, *len),
            Shape::Sequence(parts) => {
                parts.iter().try_for_each(|part| part.walk_inline(origin, visit))
            }
            Shape::Repeat { count, stride, each } => (0..*count as isize)
                .try_for_each(|index| each.walk_inline(origin.wrapping_add(index * stride), visit)),
        }
    }
    // ANCHOR_END: walk

    /// Keeps the innermost loop free of calls.
    #[inline(always)]
    fn walk_inline(
        &self,
        origin: isize,
        visit: &mut impl FnMut(isize, usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match self.shape {
            Shape::Run(len) => visit(origin.wrapping_add(self.offset), len),
            _ => self.walk(origin, visit),
        }
    }

    /// Fills `packed` from the runs at `base`, as far as either goes.
    ///
    /// # Safety
    /// The runs must be readable, and apart from `packed`.
    pub unsafe fn pack(&self, base: Address, packed: &mut [u8]) {
        let start = packed.as_mut_ptr();
        // SAFETY: `pair_up` stays within `packed`, and the caller vouches for the runs.
        self.pair_up(base, packed.len(), |run, at, len| unsafe { copy(run, start.add(at), len) });
    }

    /// Spreads `packed` over the runs at `base`, as far as either goes.
    ///
    /// # Safety
    /// The runs must be writable, and apart from `packed`.
    pub unsafe fn unpack(&self, packed: &[u8], base: Address) {
        let start = packed.as_ptr();
        // SAFETY: as in `pack`.
        self.pair_up(base, packed.len(), |run, at, len| unsafe { copy(start.add(at), run, len) });
    }

    /// Gives each run its position among `total` packed bytes, and cuts the last one short.
    #[inline(always)]
    fn pair_up(&self, base: Address, total: usize, mut each: impl FnMut(*mut u8, usize, usize)) {
        let mut done = 0;
        let _ = self.walk(0, &mut |offset, len| {
            let len = len.min(total - done);
            each(base.offset(offset).pointer(), done, len);
            done += len;
            if done == total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
}

/// A matrix's column is one number a run, for which a call of `memcpy` would be most of the cost.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both callers vouch for `len` bytes at each end.
    unsafe {
        match len {
            0 => {}
            4 => from.copy_to(to, 4),
            8 => from.copy_to(to, 8),
            _ => from.copy_to(to, len),
        }
    }
}
