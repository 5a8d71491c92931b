//! An MPI that you can see through.
