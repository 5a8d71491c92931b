//! The program is in `labs/mpi_bench`.

fn main() -> std::process::ExitCode {
    glassmpi_launcher::serve_if_asked();
    glassmpi_labs::mpi_bench::run(&glassmpi_launcher::parse_command_line())
}
