//! Compiles and links a C program against Glass MPI.

fn main() -> std::process::ExitCode {
    glassmpi_tools::wrapper::MPICC.main()
}
