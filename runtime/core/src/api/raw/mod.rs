//! The API in bytes. The typed Rust interface and the C interface are two thin faces of this one.
//!
//! Every function takes the program's [`Call`](crate::trace::Call), for traces and reports.

mod communicator;
mod memory;
mod plug_ins;
mod point_to_point;
mod runtime;

pub use communicator::Communicator;
pub use memory::Memory;
pub use plug_ins::PlugIns;
pub use point_to_point::{Envelope, Filter};
pub use runtime::{COMPONENT, Runtime};

pub use crate::btl::Region;
pub use crate::pml::{Message, RequestId, Requests, SendMode, Status};
