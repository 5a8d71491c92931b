//! Files without names, which another process of the same user opens through `/proc`.
//!
//! Having no name, they need no `/dev/shm`, no other user can open them, and they vanish with the
//! last process that has them, however it ends.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;

use bytemuck::{Pod, Zeroable};
use rustix::fs::{MemfdFlags, Mode, OFlags};

/// Where to find a file that some process on this node has open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct SharedFile {
    pub pid: u64,
    pub descriptor: u64,
    pub inode: u64,
}

impl SharedFile {
    /// Makes an empty file that lives in memory. `label` shows in `/proc/PID/maps`.
    pub fn create(label: &str) -> io::Result<File> {
        let file = rustix::fs::memfd_create(label, MemfdFlags::CLOEXEC)?;
        rustix::fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        Ok(file.into())
    }

    /// The whereabouts of one of this process's own files.
    pub fn of(file: BorrowedFd<'_>) -> io::Result<Self> {
        let (pid, descriptor) = (std::process::id().into(), file.as_raw_fd() as u64);
        Ok(Self { pid, descriptor, inode: rustix::fs::fstat(file)?.st_ino })
    }

    /// Opens it. `NotFound` means that its owner has closed it or has ended.
    pub fn open(self) -> io::Result<File> {
        let path = format!("/proc/{}/fd/{}", self.pid, self.descriptor);
        // Both numbers get reused, so make sure that this is still the same file.
        if std::fs::metadata(&path)?.ino() != self.inode {
            return Err(io::ErrorKind::NotFound.into());
        }
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
    }
}
