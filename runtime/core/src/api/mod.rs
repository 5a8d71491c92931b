//! The interface that Rust programs use. It checks arguments and types, and moves no data.
//!
//! A datatype is inferred from the slice, and lengths count elements. Invariant: no safe code can
//! touch or free a buffer while the runtime is using it. Open MPI: `ompi/mpi/c`.

mod calls;
mod collectives;
mod comm;
mod data;
mod nonblocking;
mod op;
pub mod raw;
mod request;
mod scope;
mod world;

pub use comm::{ANY_SOURCE, ANY_TAG, Comm};
pub use data::{Block, Buffer, Data, InPlace, Input};
pub use op::{Number, Op};
pub use raw::{PlugIns, Status};
pub use request::{Done, Request, test_all, test_any, test_some, wait_all, wait_any, wait_some};
pub use scope::Scope;
pub use world::{World, init, init_with, init_with_plug_ins};
