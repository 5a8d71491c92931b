//! The library behind Glass MPI's glass command.
