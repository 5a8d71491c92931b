//! `libmpi_abi`: the MPI 5.0 standard ABI, as a thin face of the core.
