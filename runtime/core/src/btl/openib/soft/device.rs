//! An emulated device as any process sees it, its owner included: its tables and its doorbell.
//!
//! Invariant: no wake-up is lost. The owner arms, fences, then looks at its completion queue. A
//! peer adds a completion, fences, then looks at the flag. One of them sees what the other wrote.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use super::super::verbs::{Datagram, QpNumber};
use super::address::Address;
use super::segment::{Header, Layout, MrEntry, Segment};
use crate::btl::Region;

/// What one device tells another's owner.
#[derive(Clone, Copy)]
pub enum Arrival {
    Send {
        qp: QpNumber,
        len: u32,
        immediate: u32,
    },
    Datagram(Datagram),
    /// The twin asked for something wrong, which puts both ends in the error state.
    Broken {
        qp: QpNumber,
    },
}

/// Which way the bytes of an RDMA operation go.
#[derive(Clone, Copy)]
pub enum Direction {
    Write,
    Read,
}

pub struct Device {
    pub segment: Segment,
    /// A pipe, open at both ends so that writing to it can raise no signal.
    pub doorbell: File,
    pid: libc::pid_t,
}

impl Device {
    /// Opens the two descriptors that `address` names, through its owner's folder in `/proc`.
    pub fn attach(address: &Address, layout: Layout) -> io::Result<Self> {
        let open = |descriptor| {
            let path = format!("/proc/{}/fd/{descriptor}", address.pid);
            let mut options = File::options();
            options.read(true).write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
            options.open(&path).map_err(|error| {
                let advice = match error.raw_os_error() {
                    Some(libc::EMFILE) => "; each peer takes a descriptor, so raise `ulimit -n`",
                    _ => "",
                };
                io::Error::new(error.kind(), format!("{path}: {error}{advice}"))
            })
        };
        let segment = Segment::map(&open(address.segment)?, layout)?;
        let doorbell = open(address.doorbell)?;
        if segment.header().identity.load(Relaxed) != address.identity
            || !doorbell.metadata()?.file_type().is_fifo()
        {
            return Err(io::Error::new(io::ErrorKind::NotFound, "its process has ended"));
        }
        Ok(Self { segment, doorbell, pid: address.pid })
    }

    /// Whether `key` names a registration that covers `region` and that `permits` accepts.
    pub fn allows(&self, key: u32, region: Region, permits: impl Fn(&MrEntry) -> bool) -> bool {
        let entry = self.segment.mr(key);
        key != 0 && entry.key.load(Acquire) == key && permits(entry) && {
            let (address, len) = (entry.address.load(Relaxed), entry.len.load(Relaxed));
            offset_within(region, Region { address, len }).is_some()
        }
    }

    /// Adds to the device's completion queue, which many processes may do at once.
    pub fn deliver(&self, arrival: Arrival) {
        let (kind, words) = match arrival {
            Arrival::Send { qp, len, immediate } => (0, [qp, len, immediate, 0]),
            Arrival::Datagram(datagram) => (1, datagram),
            Arrival::Broken { qp } => (2, [qp, 0, 0, 0]),
        };
        let earlier = self.segment.header().cq_tail.0.fetch_add(1, SeqCst);
        let entry = self.segment.completion(earlier);
        entry.kind.store(kind, Relaxed);
        entry.words.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
        entry.sequence.store(earlier + 1, Release);
        fence(SeqCst);
        self.ring_if_armed();
    }

    /// The entry of the completion queue that follows `earlier` ones, if it is there yet.
    pub fn arrival(&self, earlier: u64) -> Option<Arrival> {
        let entry = self.segment.completion(earlier);
        (entry.sequence.load(Acquire) == earlier + 1).then(|| {
            let words = entry.words.each_ref().map(|word| word.load(Relaxed));
            match (entry.kind.load(Relaxed), words) {
                (0, [qp, len, immediate, _]) => Arrival::Send { qp, len, immediate },
                (1, datagram) => Arrival::Datagram(datagram),
                (_, [qp, ..]) => Arrival::Broken { qp },
            }
        })
    }

    pub fn arm(&self) {
        self.segment.header().armed.0.store(true, Relaxed);
        fence(SeqCst);
    }

    pub fn ring_if_armed(&self) {
        let armed = &self.segment.header().armed.0;
        if armed.load(Relaxed) && armed.swap(false, Relaxed) {
            let _ = (&self.doorbell).write(&[1]); // A full pipe is readable already.
        }
    }

    // ANCHOR: copy
    /// Has the kernel copy between `local` and the owner's memory. The owner takes no part.
    ///
    /// # Safety
    /// Nothing else may use the memory that is written to.
    pub unsafe fn copy(&self, way: Direction, local: Region, remote: usize) -> io::Result<()> {
        let system_call = match way {
            Direction::Write => libc::process_vm_writev,
            Direction::Read => libc::process_vm_readv,
        };
        let mut done = 0;
        while done < local.len {
            let rest = |start: usize| libc::iovec {
                iov_base: std::ptr::with_exposed_provenance_mut(start + done),
                iov_len: local.len - done,
            };
            // SAFETY: the kernel checks both ranges, and the caller answers for what is in them.
            match unsafe { system_call(self.pid, &rest(local.address), 1, &rest(remote), 1, 0) } {
                ..=0 => return Err(io::Error::last_os_error()),
                copied => done += copied as usize,
            }
        }
        Ok(())
    }
    // ANCHOR_END: copy

    /// Tries both kinds of copy for real, since many things can forbid them.
    pub fn probe(&self) -> io::Result<()> {
        let owner_address = self.segment.header().owner_address.load(Relaxed);
        let scratch = owner_address + std::mem::offset_of!(Header, scratch);
        let mut word = [0; 8];
        [Direction::Read, Direction::Write].into_iter().try_for_each(|way| {
            // SAFETY: `word` is this function's own, and nothing reads meaning into the scratch word.
            unsafe { self.copy(way, Region::of_mut(&mut word), scratch) }
        })
    }
}

/// Where `part` starts in `whole`, if all of it lies there.
pub fn offset_within(part: Region, whole: Region) -> Option<usize> {
    let offset = part.address.checked_sub(whole.address)?;
    (part.len <= whole.len.checked_sub(offset)?).then_some(offset)
}
