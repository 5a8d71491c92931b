//! Looks into Glass MPI: its components, a traced call, a batch job, this machine.

fn main() -> std::process::ExitCode {
    glassmpi_tools::main()
}
