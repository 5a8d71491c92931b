//! What the lab programs share.

pub mod bucket_sort;
pub mod exercises;
pub mod mpi_bench;
pub mod self_launch;
