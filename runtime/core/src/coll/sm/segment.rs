//! A communicator's shared memory, in which every rank has a few slots that only it writes.
//!
//! All ranks count the same steps, one for each fragment of each call. In a step a rank may fill one
//! slot and stamp it with the step's number, and may read others' slots once they are stamped.
//! Invariant: a slot is filled again only when every rank has finished the step that last used it.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use crate::btl::sm::memory::{APART, CACHE_LINE, Mapping};
use crate::coll::endpoint::Endpoint;
use crate::coll::{Collective, Kind, PointToPoint};
use crate::pml::{Lane, Wanted};
use crate::progress::{Awaited, News};
use crate::{Error, Rank, Result};

/// A slot starts with its stamp and its call's signature. A short fragment shares their cache line.
const HEADER: usize = 16;

/// The sizes, which all ranks share.
#[derive(Clone, Copy)]
pub struct Shape {
    pub ranks: usize,
    pub slots: usize,
    pub fragment: usize,
    pub degree: usize,
}

// ANCHOR: layout
/// A rank's area holds the last step that it finished, a bit for each rank that sleeps until this
/// one does something, the slots' headers, and the slots' fragments.
impl Shape {
    fn finished(&self, rank: Rank) -> usize {
        rank * self.area()
    }

    fn sleepers(&self, rank: Rank) -> usize {
        self.finished(rank) + APART
    }

    fn header(&self, rank: Rank, slot: usize) -> usize {
        self.sleepers(rank) + self.ranks.div_ceil(8).next_multiple_of(APART) + slot * APART
    }

    fn data(&self, rank: Rank, slot: usize, len: usize) -> usize {
        if HEADER + len <= CACHE_LINE {
            return self.header(rank, slot) + HEADER;
        }
        self.header(rank, self.slots) + slot * self.fragment.next_multiple_of(APART)
    }
    // ANCHOR_END: layout

    fn area(&self) -> usize {
        let slot = APART + self.fragment.next_multiple_of(APART);
        APART + self.ranks.div_ceil(8).next_multiple_of(APART) + self.slots * slot
    }

    pub fn len(&self) -> usize {
        self.ranks * self.area()
    }
}

pub struct Segment {
    memory: Mapping,
    shape: Shape,
    /// The step that this rank is in, from 1, and its slot.
    step: u64,
    slot: usize,
    /// Every rank is known to have finished this step. Finding out more costs cache misses.
    all_finished: Cell<u64>,
    /// The last step in which this rank filled a slot.
    published: Cell<u64>,
}

impl Segment {
    pub fn new(memory: Mapping, shape: Shape) -> Self {
        Self { memory, shape, step: 1, slot: 0, all_finished: 0.into(), published: 0.into() }
    }

    #[inline]
    pub fn begin<'a>(&'a mut self, comm: &'a Endpoint<'a>, call: &Collective<'_>) -> Steps<'a> {
        let signature =
            Signature { kind: call.kind(), root: call.root().unwrap_or(0), bytes: call.bytes() };
        Steps { shape: self.shape, segment: self, comm, signature: signature.to_word() }
    }
}

/// One rank's way through one call.
pub struct Steps<'a> {
    pub comm: &'a Endpoint<'a>,
    pub shape: Shape,
    segment: &'a mut Segment,
    signature: u64,
}

impl Steps<'_> {
    // ANCHOR: steps
    /// Has `fill` write this rank's fragment for this step, and then lets the others read it.
    #[inline]
    pub fn publish(&self, len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let (Segment { memory, step, slot, published, .. }, rank) =
            (&*self.segment, self.comm.rank());
        assert!(published.replace(*step) != *step && len <= self.shape.fragment);
        self.await_all_finished(step.saturating_sub(self.shape.slots as u64));
        // SAFETY: all have finished the step that last used this slot, and none looks before the stamp.
        fill(unsafe { memory.bytes_mut(self.shape.data(rank, *slot, len), len) })?;
        let header = self.shape.header(rank, *slot);
        memory.word(header + 8).store(self.signature, Relaxed);
        self.announce(memory.word(header))
    }

    /// Waits for `rank`'s fragment of this step.
    #[inline]
    pub fn read(&self, rank: Rank, len: usize) -> Result<&[u8]> {
        let Segment { memory, step, slot, .. } = &*self.segment;
        let header = self.shape.header(rank, *slot);
        self.await_step(rank, memory.word(header), *step);
        match memory.word(header + 8).load(Relaxed) {
            same if same == self.signature => {
                // SAFETY: it is stamped, and stays as it is until `step` returns, which ends this borrow.
                Ok(unsafe { memory.bytes(self.shape.data(rank, *slot, len), len) })
            }
            other => Err(self.mismatch(rank, other)),
        }
    }

    /// Runs one step, and then tells the others that this rank has finished with its slots.
    #[inline]
    pub fn step(&mut self, work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let outcome = work(self);
        self.announce(self.segment.memory.word(self.shape.finished(self.comm.rank())))?;
        let Segment { step, slot, .. } = self.segment;
        (*step, *slot) = (*step + 1, if *slot + 1 == self.shape.slots { 0 } else { *slot + 1 });
        outcome
    }
    // ANCHOR_END: steps

    /// Notes that every rank has been heard from in this step, and so has finished the one before.
    #[inline]
    pub fn all_have_arrived(&self) {
        self.segment.all_finished.set(self.segment.step - 1);
    }

    /// Cuts `len` bytes into fragments of whole elements.
    #[inline]
    pub fn fragments(
        &self,
        len: usize,
        width: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let longest =
            if len <= self.shape.fragment { len } else { self.shape.fragment / width * width };
        let after = move |last: &Range<usize>| {
            (last.end < len).then(|| last.end..len.min(last.end + longest))
        };
        std::iter::successors(Some(0..longest), after)
    }

    #[inline]
    fn await_all_finished(&self, step: u64) {
        if self.segment.all_finished.get() < step {
            let finished = |rank| {
                self.await_step(rank, self.segment.memory.word(self.shape.finished(rank)), step)
            };
            let others = (0..self.shape.ranks).filter(|&rank| rank != self.comm.rank());
            self.segment.all_finished.set(others.map(finished).min().unwrap_or(step));
        }
    }

    /// Waits until `rank` has stored at least `step` in `word`, and gives what it has stored.
    #[inline]
    fn await_step(&self, rank: Rank, word: &AtomicU64, step: u64) -> u64 {
        if word.load(Acquire) < step {
            let stamp = Stamp { steps: self, rank, word, step };
            self.comm.engine.wait(self.comm.call, Awaited::Outside(&stamp), |_| {});
        }
        word.load(Acquire)
    }

    /// Stores the step's number, and wakes whoever sleeps for it. The fence pairs with the one in
    /// `Stamp::ask_for_word`, as in the `sm` BTL's alarm.
    #[inline]
    fn announce(&self, word: &AtomicU64) -> Result<()> {
        word.store(self.segment.step, Release);
        fence(SeqCst);
        for first in (0..self.shape.ranks).step_by(64) {
            let sleepers = self.sleepers(self.comm.rank(), first);
            if sleepers.load(Relaxed) != 0 {
                self.wake(first, sleepers.swap(0, Relaxed))?;
            }
        }
        Ok(())
    }

    /// A sleeper waits on its BTLs like any other, so it is woken by a frame.
    #[cold]
    fn wake(&self, first: Rank, bits: u64) -> Result<()> {
        let mut ranks = (0..64).filter(|bit| bits >> bit & 1 == 1).map(|bit| first + bit);
        self.comm
            .engine
            .start_with(|pml| ranks.try_for_each(|rank| pml.nudge(self.comm.members.peer(rank))))
    }

    /// The word in which `sleeper` asks `rank` to wake it.
    #[inline]
    fn sleepers(&self, rank: Rank, sleeper: Rank) -> &AtomicU64 {
        self.segment.memory.word(self.shape.sleepers(rank) + sleeper / 64 * 8)
    }

    #[cold]
    fn mismatch(&self, rank: Rank, theirs: u64) -> Error {
        let [ours, theirs] = [self.signature, theirs].map(Signature::describe);
        Error::InvalidCount(format!(
            "rank {} is in {ours}, but rank {rank} is in {theirs}; every rank must make the same \
             collective calls in the same order (`mpirun --check` shows both lines)",
            self.comm.rank()
        ))
    }
}

/// A step's number that another rank has yet to store.
struct Stamp<'a> {
    steps: &'a Steps<'a>,
    rank: Rank,
    word: &'a AtomicU64,
    step: u64,
}

impl News for Stamp<'_> {
    #[inline]
    fn has_come(&self) -> bool {
        self.word.load(Acquire) >= self.step
    }

    fn ask_for_word(&self) {
        let own = self.steps.comm.rank();
        self.steps.sleepers(self.rank, own).fetch_or(1 << (own % 64), Relaxed);
        fence(SeqCst);
    }

    fn source(&self) -> Wanted {
        let Endpoint { members, tag, .. } = self.steps.comm;
        members.wanted(Lane::Collective, Some(self.rank), Some(*tag))
    }
}

/// What the ranks of one call must agree on. Without tags, nothing else would notice a mistake.
struct Signature {
    kind: Kind,
    root: Rank,
    bytes: usize,
}

impl Signature {
    #[inline]
    fn to_word(&self) -> u64 {
        (self.bytes << 24 | self.root << 8 | self.kind.id()) as u64
    }

    fn describe(word: u64) -> String {
        let (bytes, root) = (word >> 24, word >> 8 & 0xffff);
        match Kind::ALL.into_iter().find(|kind| kind.id() as u64 == word & 0xff) {
            Some(kind @ (Kind::Bcast | Kind::Reduce)) => {
                format!("{} of {bytes} bytes with root {root}", kind.name())
            }
            Some(Kind::Barrier) | None => "barrier".into(),
            Some(kind) => format!("{} of {bytes} bytes", kind.name()),
        }
    }
}
