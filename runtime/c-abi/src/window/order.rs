//! The messages on a window's communicator.

use bytemuck::{CheckedBitPattern, NoUninit};
use glassmpi::Tag;

/// An [`Order`], from an origin to a server.
pub const ORDER: Tag = 0;
/// What follows an order: its runs if it has several, and then its data if it has any.
pub const DATA: Tag = 1;
/// A server's answers, which come in the order of the questions.
pub const ANSWER: Tag = 2;
/// A lock is granted, which may be long after it was asked for.
pub const GRANT: Tag = 3;
/// `MPI_Win_post` tells `MPI_Win_start`.
pub const POSTED: Tag = 4;
/// `MPI_Win_complete` tells `MPI_Win_wait`.
pub const COMPLETED: Tag = 5;

// ANCHOR: order
#[derive(Clone, Copy, Debug, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(u64)]
pub enum Verb {
    Put,
    Get,
    Accumulate,
    FetchAndOp,
    CompareAndSwap,
    LockShared,
    LockExclusive,
    /// Only answer.
    Flush,
    Unlock,
    /// A server's own rank is freeing the window.
    Stop,
}

#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Order {
    pub verb: Verb,
    /// How many runs of the target's memory it is about, and the first of them.
    pub runs: usize,
    pub first: Run,
    /// The handles of a predefined operation and of a predefined type.
    pub op: usize,
    pub datatype: usize,
}

/// An address at the target, and a length.
pub type Run = [usize; 2];
// ANCHOR_END: order

impl From<Verb> for Order {
    fn from(verb: Verb) -> Self {
        Self { verb, runs: 0, first: [0, 0], op: 0, datatype: 0 }
    }
}

impl Verb {
    /// The call that an access comes from.
    pub fn function(self) -> &'static str {
        match self {
            Self::Put => "MPI_Put",
            Self::Get => "MPI_Get",
            Self::Accumulate => "MPI_Accumulate",
            Self::FetchAndOp => "MPI_Fetch_and_op",
            _ => "MPI_Compare_and_swap",
        }
    }
}
