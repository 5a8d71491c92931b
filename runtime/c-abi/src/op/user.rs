//! An operation of the program's own.
//!
//! Invariant: its function sees elements laid out as the datatype says, gaps included, although
//! they travel packed.

use std::sync::Arc;

use glassmpi::coll::Reduction;

use super::Op;
use crate::abi::*;
use crate::datatype::{Buffer, Datatype, zeroed};
use crate::error::{Result, fail};

/// `MPI_User_function`
pub type UserFunction = unsafe extern "C" fn(Address, Address, *mut c_int, *mut MPI_Datatype);

pub fn reduction(op: &Op, handle: MPI_Datatype, datatype: Arc<Datatype>) -> Reduction {
    let (function, size) = (op.function, datatype.map.size.max(1));
    let call = move |left: Address, right: Address, bytes: usize| {
        let (mut count, mut handle) = ((bytes / size) as c_int, handle);
        // SAFETY: both addresses are the origins of `count` elements, as the function expects.
        unsafe { function(left, right, &raw mut count, &raw mut handle) }
    };
    Reduction::from_bytes(size, op.commutes, move |left, right| {
        let most = size.saturating_mul(c_int::MAX as usize);
        for (left, right) in left.chunks(most).zip(right.chunks_mut(most)) {
            if datatype.is_dense() {
                // SAFETY: a dense type's data starts at its true lower bound, and is all there.
                let origin =
                    |data| unsafe { Address::new(data) }.offset(-datatype.map.true_bounds.lower);
                call(origin(left.as_ptr().cast_mut()), origin(right.as_mut_ptr()), left.len());
            } else {
                let [left, result] = [left, right].map(|packed| Spread::new(packed, &datatype));
                call(left.origin, result.origin, right.len());
                result.buffer.pack(right);
            }
        }
    })
}

/// A copy of some elements with their gaps put back.
struct Spread {
    origin: Address,
    buffer: Buffer,
    _memory: Vec<u8>,
}

impl Spread {
    /// Other ranks are in the middle of the collective, so an error here cannot be returned.
    fn new(packed: &[u8], datatype: &Datatype) -> Self {
        Self::try_new(packed, datatype).unwrap_or_else(|error| {
            crate::state::abort(
                format!("in a user-defined operation: {}", error.message),
                error.class,
            )
        })
    }

    fn try_new(packed: &[u8], datatype: &Datatype) -> Result<Self> {
        const ALIGNMENT: isize = 16;
        let count = packed.len() / datatype.map.size;
        let all = datatype.map.contiguous(count);
        let all =
            all.ok_or_else(|| fail!(MPI_ERR_NO_MEM, "{count} elements do not fit in memory"))?;
        // A function that assigns whole structs writes their padding too.
        let lower = all.bounds.lower.min(all.true_bounds.lower);
        let upper = all.bounds.upper.max(all.true_bounds.upper);
        let mut memory = zeroed(upper.abs_diff(lower) + ALIGNMENT as usize)?;
        let lowest = memory.as_ptr().addr() as isize;
        let to_origin = lower.wrapping_sub(lowest).rem_euclid(ALIGNMENT).wrapping_sub(lower);
        // SAFETY: everything from `lower` to `upper` lies in `memory`, which is kept.
        let origin = unsafe { Address::new(memory.as_mut_ptr()) }.offset(to_origin);
        let buffer = Buffer::laid_out(origin, all.size, all.layout);
        buffer.unpack(packed);
        Ok(Self { origin, buffer, _memory: memory })
    }
}
