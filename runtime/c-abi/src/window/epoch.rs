//! Epochs: the three ways in which a rank gets leave to reach another's memory.
//!
//! Invariant: whatever closes an epoch returns only when its orders have been carried out.
//! Assertions only allow an MPI to skip work, so they are checked and then ignored.

use std::collections::BTreeSet;

use glassmpi::Rank;
use glassmpi::coll::Collective;
use glassmpi::raw::{Envelope, Filter, Region, RequestId};
use glassmpi::trace::Call;

use super::Window;
use super::order::{COMPLETED, GRANT, POSTED, Verb};
use crate::abi::*;
use crate::error::{Result, fail, require};
use crate::group::Group;
use crate::state::runtime;
use crate::threads::lock;

#[derive(Default)]
pub struct Epochs {
    is_fenced: bool,
    locked: BTreeSet<Rank>,
    all_are_locked: bool,
    /// The targets named by `MPI_Win_start`.
    started: Option<Vec<Rank>>,
    /// What `MPI_Win_wait` is to wait for.
    posted: Option<Vec<RequestId>>,
}

impl Epochs {
    fn require_no_access(&self) -> Result<()> {
        require!(
            !self.all_are_locked,
            MPI_ERR_RMA_SYNC,
            "win is locked; call MPI_Win_unlock_all first"
        );
        require!(
            self.started.is_none(),
            MPI_ERR_RMA_SYNC,
            "win is in an epoch; call MPI_Win_complete first"
        );
        Ok(())
    }

    fn require_no_locks(&self) -> Result<()> {
        self.require_no_access()?;
        match self.locked.first() {
            Some(rank) => Err(fail!(
                MPI_ERR_RMA_SYNC,
                "win is locked at rank {rank}; call MPI_Win_unlock first"
            )),
            None => Ok(()),
        }
    }

    fn holds_lock(&self, target: Rank) -> bool {
        self.all_are_locked || self.locked.contains(&target)
    }
}

impl Window {
    pub(super) fn require_access(&self, target: Rank) -> Result<()> {
        let epochs = lock(&self.epochs);
        let is_started = epochs.started.as_ref().is_some_and(|targets| targets.contains(&target));
        require!(
            epochs.is_fenced || epochs.holds_lock(target) || is_started,
            MPI_ERR_RMA_SYNC,
            "target_rank is {target}, with which no epoch is open; call MPI_Win_fence, MPI_Win_lock or MPI_Win_start first"
        );
        Ok(())
    }

    pub(super) fn require_no_epoch(&self) -> Result<()> {
        let epochs = lock(&self.epochs);
        require!(
            epochs.posted.is_none(),
            MPI_ERR_RMA_SYNC,
            "win is posted; call MPI_Win_wait first"
        );
        epochs.require_no_locks()
    }

    // ANCHOR: fence
    /// Once every rank has seen its own orders done, all orders are.
    pub fn fence(&self, call: Call, opens_epoch: bool) -> Result<()> {
        self.require_no_epoch()?;
        self.flush_all(call)?;
        self.shared.comm.collective(call, Collective::Barrier)?;
        lock(&self.epochs).is_fenced = opens_epoch;
        Ok(())
    }
    // ANCHOR_END: fence

    pub fn lock(&self, call: Call, target: Rank, exclusive: bool) -> Result<()> {
        {
            let mut epochs = lock(&self.epochs);
            epochs.require_no_access()?;
            require!(
                epochs.locked.insert(target),
                MPI_ERR_RMA_SYNC,
                "rank is {target}, which is locked already; call MPI_Win_unlock first"
            );
        }
        self.acquire(call, target, if exclusive { Verb::LockExclusive } else { Verb::LockShared })
    }

    /// Every rank takes the locks in the same order, so two of these cannot deadlock.
    pub fn lock_all(&self, call: Call) -> Result<()> {
        lock(&self.epochs).require_no_locks()?;
        (0..self.shared.comm.size())
            .try_for_each(|target| self.acquire(call, target, Verb::LockShared))?;
        lock(&self.epochs).all_are_locked = true;
        Ok(())
    }

    fn acquire(&self, call: Call, target: Rank, verb: Verb) -> Result<()> {
        self.request_lock(call, target, verb)?;
        self.shared.comm.recv(call, &mut [], Filter::new(target, GRANT))?;
        Ok(())
    }

    pub fn unlock(&self, call: Call, target: Rank) -> Result<()> {
        let was_locked = lock(&self.epochs).locked.remove(&target);
        require!(
            was_locked,
            MPI_ERR_RMA_SYNC,
            "rank is {target}, which is not locked; call MPI_Win_lock first"
        );
        self.release(call, [target])
    }

    pub fn unlock_all(&self, call: Call) -> Result<()> {
        let were_locked = std::mem::take(&mut lock(&self.epochs).all_are_locked);
        require!(were_locked, MPI_ERR_RMA_SYNC, "win is not locked; call MPI_Win_lock_all first");
        self.release(call, 0..self.shared.comm.size())
    }

    pub fn flush(&self, call: Call, target: Rank) -> Result<()> {
        let is_locked = lock(&self.epochs).holds_lock(target);
        require!(
            is_locked,
            MPI_ERR_RMA_SYNC,
            "rank is {target}, which is not locked; call MPI_Win_lock first"
        );
        self.flush_one(call, target)
    }

    pub fn post(&self, call: Call, origins: &Group) -> Result<()> {
        let (mut epochs, comm, mut signals) = (lock(&self.epochs), &self.shared.comm, Vec::new());
        require!(
            epochs.posted.is_none(),
            MPI_ERR_RMA_SYNC,
            "win is posted already; call MPI_Win_wait first"
        );
        for origin in origins.ranks_in(&self.group)? {
            // SAFETY: these messages are empty.
            unsafe {
                signals.push(comm.start_recv(
                    call,
                    Region::of_mut(&mut []),
                    Filter::new(origin, COMPLETED),
                )?);
                signals.extend(comm.start_send(
                    call,
                    Region::of(&[]),
                    Envelope::to(origin, POSTED),
                )?);
            }
        }
        epochs.posted = Some(signals);
        Ok(())
    }

    pub fn start(&self, call: Call, targets: &Group) -> Result<()> {
        lock(&self.epochs).require_no_locks()?;
        let targets = targets.ranks_in(&self.group)?;
        for &target in &targets {
            self.shared.comm.recv(call, &mut [], Filter::new(target, POSTED))?;
        }
        lock(&self.epochs).started = Some(targets);
        Ok(())
    }

    pub fn complete(&self, call: Call) -> Result<()> {
        let targets = lock(&self.epochs).started.take();
        let targets = targets.ok_or_else(|| {
            fail!(MPI_ERR_RMA_SYNC, "win is not in an epoch; call MPI_Win_start first")
        })?;
        self.flush_all(call)?;
        let tell = |target| self.shared.comm.send(call, &[], Envelope::to(target, COMPLETED));
        Ok(targets.into_iter().try_for_each(tell)?)
    }

    pub fn wait(&self, call: Call) -> Result<()> {
        let signals = lock(&self.epochs).posted.take();
        let signals = signals
            .ok_or_else(|| fail!(MPI_ERR_RMA_SYNC, "win is not posted; call MPI_Win_post first"))?;
        runtime().wait_all(call, &signals, |requests| {
            signals.iter().for_each(|&id| drop(requests.take(id)))
        });
        Ok(())
    }
}
