//! How ranks take turns at the slots, with no lock.
//!
//! All ranks count the same steps, one for each fragment of each call. In a step a rank may fill one
//! slot and stamp it with the step's number, and may read others' slots once they are stamped.
//! Invariant: a slot is filled again only when every rank has finished the step that last used it.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use super::segment::{FINISHED, SLEEPERS, Segment, Shape};
use super::signature::Signature;
use crate::coll::PointToPoint;
use crate::coll::endpoint::Endpoint;
use crate::pml::{Lane, Wanted};
use crate::progress::{Awaited, News};
use crate::{Error, Rank, Result};

/// One rank's way through one call.
pub struct Steps<'a> {
    pub comm: &'a Endpoint<'a>,
    segment: &'a mut Segment,
    signature: u64,
}

impl<'a> Steps<'a> {
    #[inline(always)]
    pub fn new(segment: &'a mut Segment, comm: &'a Endpoint<'a>, call: Signature) -> Self {
        Self { segment, comm, signature: call.to_word() }
    }

    // ANCHOR: steps
    /// Has `fill` write this rank's fragment for this step, and then lets the others read it.
    #[inline(always)]
    pub fn publish(&self, len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let segment @ &Segment { ref memory, step, .. } = &*self.segment;
        assert!(segment.published.replace(step) != step && len <= segment.shape.fragment);
        if segment.all_finished.get() + (segment.shape.slots as u64) < step {
            self.await_all_finished(step - segment.shape.slots as u64)?;
        }
        let (header, fragment) = segment.slot_of(self.comm.rank(), len);
        let (stamp, signature) = (memory.word(header), memory.word(header + 8));
        // SAFETY: all have finished the step that last used this slot, and none looks before the stamp.
        fill(unsafe { memory.bytes_mut(fragment, len) })?;
        signature.store(self.signature, Relaxed);
        stamp.store(step, Release);
        segment.prefetch_after(header);
        Ok(())
    }

    /// Waits for `rank`'s fragment of this step.
    #[inline(always)]
    pub fn read(&self, rank: Rank, len: usize) -> Result<&[u8]> {
        let (memory, (header, fragment)) = (&self.segment.memory, self.segment.slot_of(rank, len));
        let (stamp, signature) = (memory.word(header), memory.word(header + 8));
        self.await_step(rank, stamp, self.segment.step)?;
        let signature = signature.load(Relaxed);
        if signature != self.signature {
            return Err(self.mismatch(rank, signature));
        }
        // SAFETY: it is stamped, and stays as it is until `step` returns, which ends this borrow.
        Ok(unsafe { memory.bytes(fragment, len) })
    }

    /// Runs one step. A report that slots are free costs a cache miss, so it covers a quarter of them.
    #[inline(always)]
    pub fn step(&mut self, work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let outcome = work(self);
        let (segment, rank) = (&mut *self.segment, self.comm.rank());
        let reports = segment.step == segment.next_report;
        if reports {
            segment.word(rank, FINISHED).store(segment.step, Release);
            segment.next_report += segment.shape.slots.div_ceil(4) as u64;
        }
        let has_news = reports || segment.published.get() == segment.step;
        (segment.step, segment.slot) = (segment.step + 1, segment.next_slot());
        if has_news {
            self.wake_sleepers()?;
        }
        outcome
    }
    // ANCHOR_END: steps

    #[inline(always)]
    pub fn shape(&self) -> &Shape {
        &self.segment.shape
    }

    /// Notes that every rank has been heard from in this step, and so has finished the one before.
    #[inline]
    pub fn all_have_arrived(&self) {
        self.segment.all_finished.set(self.segment.step - 1);
    }

    /// Cuts `len` bytes into fragments of whole elements.
    #[inline(always)]
    pub fn fragments(
        &self,
        len: usize,
        width: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let fragment = self.shape().fragment;
        let longest = if len <= fragment { len } else { fragment / width * width };
        let after = move |last: &Range<usize>| {
            (last.end < len).then(|| last.end..len.min(last.end + longest))
        };
        std::iter::successors(Some(0..longest), after)
    }

    #[inline(never)]
    fn await_all_finished(&self, step: u64) -> Result<()> {
        let mut slowest = u64::MAX;
        for rank in (0..self.shape().ranks).filter(|&rank| rank != self.comm.rank()) {
            let finished = self.segment.word(rank, FINISHED);
            self.await_step(rank, finished, step)?;
            slowest = slowest.min(finished.load(Acquire));
        }
        self.segment.all_finished.set(slowest);
        Ok(())
    }

    /// Waits until `rank` has stored at least `step` in `word`.
    #[inline(always)]
    fn await_step(&self, rank: Rank, word: &AtomicU64, step: u64) -> Result<()> {
        if self.comm.engine.comes_at_once(|| word.load(Acquire) >= step) {
            return Ok(());
        }
        self.wait_for(&Stamp { steps: self, rank, word, step })
    }

    #[inline(never)]
    fn wait_for(&self, stamp: &Stamp<'_>) -> Result<()> {
        self.wake_sleepers()?; // One may be sleeping for what this rank has just published.
        self.comm.engine.wait(self.comm.call, Awaited::Outside(stamp), |_| {});
        Ok(())
    }

    /// Wakes whoever sleeps for a word that this rank has stored. The fence pairs with the one in
    /// `Stamp::ask_for_word`, as in the `sm` BTL's alarm.
    #[inline(always)]
    fn wake_sleepers(&self) -> Result<()> {
        fence(SeqCst);
        let may_sleep =
            self.shape().ranks > 64 || self.sleepers(self.comm.rank(), 0).load(Relaxed) != 0;
        if may_sleep { self.wake_each_sleeper() } else { Ok(()) }
    }

    /// A sleeper waits on its BTLs like any other, so it is woken by a frame.
    #[inline(never)]
    fn wake_each_sleeper(&self) -> Result<()> {
        for first in (0..self.shape().ranks).step_by(64) {
            let sleepers = self.sleepers(self.comm.rank(), first);
            if sleepers.load(Relaxed) != 0 {
                let bits = sleepers.swap(0, Relaxed);
                let ranks = (0..64).filter(|bit| bits >> bit & 1 == 1).map(|bit| first + bit);
                let mut peers = ranks.map(|rank| self.comm.members.peer(rank));
                self.comm.engine.start_with(|pml| peers.try_for_each(|peer| pml.nudge(peer)))?;
            }
        }
        Ok(())
    }

    /// The word in which `sleeper` asks `rank` to wake it.
    #[inline(always)]
    fn sleepers(&self, rank: Rank, sleeper: Rank) -> &AtomicU64 {
        self.segment.word(rank, SLEEPERS + sleeper / 64 * 8)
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
