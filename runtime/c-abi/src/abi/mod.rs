//! What the standard ABI fixes: the types, the constants and the layout of a status.
//!
//! Invariant: everything here agrees with `include/mpi.h`. Open MPI: `ompi/include/mpi.h.in`.

#![allow(non_camel_case_types, reason = "the names are the standard's")]

mod constants;
mod error_classes;
mod pointers;
mod status;

pub use std::ffi::{c_char, c_int, c_void};

pub use constants::*;
pub use error_classes::*;
pub use pointers::{Address, In, Out};
pub use status::MPI_Status;

use crate::handle::Handle;

pub type MPI_Aint = isize;
pub type MPI_Comm = Handle<crate::comm::Comm>;
pub type MPI_Datatype = Handle<crate::datatype::Datatype>;
pub type MPI_Errhandler = Handle<crate::errhandler::Errhandler>;
pub type MPI_Group = Handle<crate::group::Group>;
pub type MPI_Info = Handle<crate::info::Info>;
pub type MPI_Message = Handle<crate::message::Message>;
pub type MPI_Op = Handle<crate::op::Op>;
pub type MPI_Request = Handle<crate::request::Request>;
pub type MPI_Win = Handle<crate::window::Window>;
