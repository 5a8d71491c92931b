//! The library behind Glass MPI's mpirun.

pub mod source_lines;
pub mod table;
pub mod trace_file;
