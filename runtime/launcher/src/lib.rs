//! The library behind Glass MPI's mpirun.
