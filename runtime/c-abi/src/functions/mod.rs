//! The exported functions. Their arguments are the standard's, under the standard's names.
//!
//! Each is written once, inside [`export!`](crate::boundary::export), which gives it both its
//! `MPI_` and its `PMPI_` name. Invariant: none calls another, so a profiler sees only the calls
//! that the program made.
//!
//! # Safety
//! Every pointer that is not null must point to what the standard says, for as long as it says.

mod attributes;
mod blocking;
mod collectives;
mod communicators;
mod datatypes;
mod environment;
mod errors;
mod graphs;
mod grids;
mod groups;
mod info;
mod non_blocking;
mod non_blocking_collectives;
mod one_sided;
mod operations;
mod probes;
mod reductions;
mod requests;
mod type_constructors;
mod windows;
