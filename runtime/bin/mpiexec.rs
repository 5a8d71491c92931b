//! mpirun, under the name that the MPI standard gives it.

fn main() -> std::process::ExitCode {
    glassmpi_launcher::mpirun()
}
