//! Counts the program's threads, since any that is not blocked could still send.

use std::fs;

/// How the names of the runtime's own threads start.
const OURS: &str = "glass-";

/// How many threads of this process are not the runtime's, if `/proc` says.
pub(super) fn of_the_program() -> Option<usize> {
    let is_ours = |task: &fs::DirEntry| {
        fs::read(task.path().join("comm")).is_ok_and(|name| name.starts_with(OURS.as_bytes()))
    };
    // The main thread has the program's name, whatever that is.
    let main = std::process::id().to_string();
    let tasks = fs::read_dir("/proc/self/task").ok()?.flatten();
    let ours = tasks.filter(|task| task.file_name() != *main).filter(is_ours).count();
    // A listing can miss a thread that starts or ends meanwhile, but the kernel's count cannot.
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let all = status.lines().find_map(|line| line.strip_prefix("Threads:"))?;
    all.trim().parse::<usize>().ok()?.checked_sub(ours)
}
