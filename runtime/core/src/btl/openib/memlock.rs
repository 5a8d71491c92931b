//! The locked-memory limit. A device needs registered pages to stay where they are, so the kernel
//! locks them and counts them against `ulimit -l`.

use std::io;

use rustix::process::{Resource, getrlimit};

/// Room for what the device's own queues lock, and for rounding to whole pages.
const OVERHEAD: usize = 1 << 20;

/// `ulimit -l` in bytes, unless it is unlimited.
pub fn limit() -> Option<usize> {
    getrlimit(Resource::Memlock).current.map(|bytes| bytes as usize)
}

/// A verb's error as text. "Out of memory" usually means the limit, so that gets the advice.
pub fn explain(error: &io::Error, limit: Option<usize>, needed: usize) -> String {
    match error.kind() {
        io::ErrorKind::OutOfMemory => advice(limit, needed),
        // With a limit of zero the kernel answers "not permitted".
        io::ErrorKind::PermissionDenied if limit == Some(0) => advice(limit, needed),
        _ => error.to_string(),
    }
}

/// What to tell a user whose limit is too low for `needed` bytes.
pub fn advice(limit: Option<usize>, needed: usize) -> String {
    let needed = (needed + OVERHEAD).div_ceil(1024);
    match limit {
        Some(limit) => format!(
            "`ulimit -l` allows {} KiB of locked memory and up to {needed} KiB is needed; raise \
             it, best with `ulimit -l unlimited`",
            limit / 1024
        ),
        None => format!(
            "up to {needed} KiB is needed, and `ulimit -l` sets no limit, so the machine or the \
             device has run out"
        ),
    }
}
