//! Where an emulated device can be found, and which other devices can reach it.

use std::fmt::{self, Display};
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

#[derive(Clone)]
pub struct Address {
    pub pid: libc::pid_t,
    /// The owner's descriptors.
    pub segment: RawFd,
    pub doorbell: RawFd,
    pub identity: u64,
    /// Equal for two processes that can name each other by process id, on one real host.
    pub machine: String,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let ["soft", pid, segment, doorbell, identity, machine] =
            text.splitn(6, ',').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            pid: pid.parse().ok()?,
            segment: segment.parse().ok()?,
            doorbell: doorbell.parse().ok()?,
            identity: identity.parse().ok()?,
            machine: machine.to_owned(),
        })
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pid, segment, doorbell, identity, machine } = self;
        write!(formatter, "soft,{pid},{segment},{doorbell},{identity},{machine}")
    }
}

/// The real host's name, whatever the virtual node; its kernel; and the namespace of process ids.
pub fn this_machine() -> io::Result<String> {
    let namespace = fs::metadata("/proc/self/ns/pid")
        .map_err(|error| io::Error::other(format!("it needs /proc: {error}")))?;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let machine = format!("{}/{boot:.8}/{}", crate::rte::host_name(), namespace.ino());
    Ok(machine.replace(|c: char| c.is_whitespace() || matches!(c, ';' | '|'), "_"))
}
