//! Starts a job.

fn main() -> std::process::ExitCode {
    glassmpi_launcher::mpirun()
}
