//! `mpi_check=strict`: it finds the bugs that happen to work.
//!
//! The core knows only bytes. So before each call the Rust or C interface [`declare`]s its types,
//! and the checker picks them up further down the same thread. Invariant: what was not declared is
//! not checked, which leaves out the messages that the runtime sends for its own ends.

mod collectives;
mod messages;
mod signature;

use std::cell::RefCell;

pub(super) use messages::Labels;
pub use signature::{Datatype, Signature};

use crate::rte::finding::Site;
use crate::trace::Origin;

/// The types of the calls that a thread is about to make. An inner `None` agrees with any type.
#[derive(Clone, Default)]
pub struct Declared {
    /// Of its next send.
    pub send: Option<Option<Datatype>>,
    /// Of its next receive.
    pub receive: Option<Option<Datatype>>,
    /// Of what its next collective sends, and of what that receives.
    pub collective: [Option<Datatype>; 2],
}

thread_local! {
    static DECLARED: RefCell<Declared> = RefCell::default();
}

/// Lends this thread's declarations, to be set or taken. It is for `mpi_check=strict` only.
#[cold]
pub fn declare<T: Default>(change: impl FnOnce(&mut Declared) -> T) -> T {
    // A program may finalize from an exit handler, when its thread has no variables left.
    DECLARED.try_with(|declared| change(&mut declared.borrow_mut())).unwrap_or_default()
}

/// Rust and C have different names for the same calls and types, so only like is compared with like.
fn same_language(left: &Site, right: &Site) -> bool {
    matches!(left.origin, Origin::Line { .. }) == matches!(right.origin, Origin::Line { .. })
}
