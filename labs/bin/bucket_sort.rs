//! The program is in `labs/bucket_sort`.

fn main() -> std::process::ExitCode {
    glassmpi_launcher::serve_if_asked();
    glassmpi_labs::bucket_sort::run(&glassmpi_launcher::parse_command_line())
}
