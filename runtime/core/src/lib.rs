//! An MPI that you can see through.

pub mod btl;
pub mod coll;
mod components;
mod error;
pub mod mca;
pub mod rte;
pub mod trace;

pub use components::{components, load_params};
pub use error::{Error, Result};

/// A process's number, counted from 0 within its job or communicator.
pub type Rank = usize;
