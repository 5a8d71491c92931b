//! Moving a large message with one copy, which the kernel makes between the two processes.
//!
//! The receiver invites the sender to help, and both claim pieces of the message from one counter:
//! the receiver reads from the front and the sender writes from the back. If the sender is busy,
//! the receiver simply claims them all. Open MPI: vader's CMA get, where only the receiver copies.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::{Pod, Zeroable};

use super::memory::{APART, Mapping};
use super::ring::SPARE_WORDS;
use crate::btl::Region;

/// How many copies can be open at once. Each has two of the ring's spare words.
pub const LANES: usize = APART / 16;
/// A lane's first word: its copy's ticket in the high half, and the unclaimed pieces in the low.
const UNCLAIMED: usize = 0;
/// Its second: how many pieces the sender has finished.
const HELPED: usize = 8;

/// Short enough that the two ends finish together, long enough to hide the system call.
const MAX_PIECE: usize = 256 << 10;

/// A word that a peer reads to find out whether it may read this process at all.
static CANARY: u64 = u64::from_be_bytes(*b"glassmpi");

// ANCHOR: shared_copy
/// One message on its way. The receiver sends this to the sender as its invitation.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SharedCopy {
    /// Tells this copy from earlier ones, so that a late helper claims nothing.
    pub ticket: u64,
    pub source: usize,
    pub destination: usize,
    pub len: usize,
    pub piece_len: usize,
}

impl SharedCopy {
    /// Puts every piece up for claiming, in the ring that leads from the sender to the receiver.
    pub fn open(&self, ring: &Mapping) {
        self.word(ring, HELPED).store(0, Relaxed);
        self.word(ring, UNCLAIMED).store(self.ticket << 32 | self.pieces() as u64, Release);
    }

    /// Takes the right, and the duty, to copy one more piece.
    pub fn claim(&self, ring: &Mapping) -> bool {
        let is_open = |word: u64| (word >> 32) as u32 == self.ticket as u32 && word as u32 > 0;
        let take_one = |word| is_open(word).then(|| word - 1);
        self.word(ring, UNCLAIMED).fetch_update(Acquire, Relaxed, take_one).is_ok()
    }

    /// The receiver's part: reads its `nth` piece, counting from the front.
    ///
    /// # Safety
    /// The destination must be registered in this process, and the piece claimed.
    pub unsafe fn read_piece(&self, nth: usize, sender: u64) -> io::Result<()> {
        let (source, destination) = self.piece(nth);
        // SAFETY: the piece is part of a registered buffer, and the claim keeps the sender off it.
        unsafe { copy(libc::process_vm_readv, sender, destination, source) }
    }

    /// The sender's part: writes its `nth` piece, counting from the back.
    ///
    /// # Safety
    /// The piece must be claimed, which also proves that both buffers are still registered.
    pub unsafe fn write_piece(&self, nth: usize, receiver: u64, ring: &Mapping) -> io::Result<()> {
        let (source, destination) = self.piece(self.pieces() - 1 - nth);
        // SAFETY: the receiver keeps off this piece, and holds on to its buffer, until `HELPED`
        // counts it.
        unsafe { copy(libc::process_vm_writev, receiver, source, destination) }?;
        self.word(ring, HELPED).fetch_add(1, Release);
        Ok(())
    }

    /// Whether the sender has written all that the receiver has not `read`.
    pub fn is_finished(&self, read: usize, ring: &Mapping) -> bool {
        read + self.word(ring, HELPED).load(Acquire) as usize == self.pieces()
    }
    // ANCHOR_END: shared_copy

    pub fn is_all_claimed(&self, ring: &Mapping) -> bool {
        self.word(ring, UNCLAIMED).load(Relaxed) as u32 == 0
    }

    pub fn lane(&self) -> usize {
        self.ticket as usize % LANES
    }

    fn word<'a>(&self, ring: &'a Mapping, which: usize) -> &'a AtomicU64 {
        ring.word(SPARE_WORDS + self.lane() * 16 + which)
    }

    pub fn pieces(&self) -> usize {
        self.len.div_ceil(self.piece_len)
    }

    fn piece(&self, index: usize) -> (Region, Region) {
        let (len, piece_len) = (self.len, self.piece_len);
        let part = |address| Region { address, len }.part(index * piece_len, piece_len);
        (part(self.source), part(self.destination))
    }
}

/// The length of the pieces when `copiers` are to share `len` bytes.
pub fn piece_len(len: usize, copiers: usize) -> usize {
    len.div_ceil(copiers).next_multiple_of(4096).min(MAX_PIECE)
}

/// Lets the user's other processes copy to and from this one, and gives the address to probe.
pub fn allow_peers() -> usize {
    // Without Yama this fails and is not needed. With a stricter Yama, the probe finds out.
    let _ = rustix::process::set_ptracer(rustix::process::PTracer::Any);
    Region::of(bytemuck::bytes_of(&CANARY)).address
}

/// Tries a real read, since Yama, seccomp and containers can each forbid it in their own way.
pub fn probe(pid: u64, canary: usize) -> io::Result<()> {
    let mut word = [0; 8];
    let remote = Region { address: canary, len: word.len() };
    // SAFETY: only `word` is written, and it is ours.
    unsafe { copy(libc::process_vm_readv, pid, Region::of_mut(&mut word), remote) }?;
    if u64::from_ne_bytes(word) == CANARY { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
}

/// Whether this process may make the call that helping needs. It writes nothing.
pub fn may_write() -> bool {
    let nothing = std::ptr::null();
    // SAFETY: with no vectors, no memory is touched.
    unsafe { libc::process_vm_writev(libc::getpid(), nothing, 0, nothing, 0, 0) == 0 }
}

type Vector = *const libc::iovec;
type SystemCall = unsafe extern "C" fn(i32, Vector, u64, Vector, u64, u64) -> isize;

/// # Safety
/// Whichever of the two regions `call` writes must be writable and not in use.
unsafe fn copy(call: SystemCall, pid: u64, local: Region, remote: Region) -> io::Result<()> {
    let mut done = 0;
    while done < local.len {
        let [local, remote] = [local, remote].map(|region| libc::iovec {
            iov_base: std::ptr::with_exposed_provenance_mut(region.address + done),
            iov_len: region.len - done,
        });
        // SAFETY: by the caller's promise. The kernel checks that both ranges are mapped.
        match unsafe { call(pid as i32, &local, 1, &remote, 1, 0) } {
            ..0 => return Err(io::Error::last_os_error()),
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            copied => done += copied as usize,
        }
    }
    Ok(())
}
