//! Credits, which bound the eager data that a receiver can be made to hold.
//!
//! A sender pays for each eager message, and is repaid once the program has received it. Without
//! credit it sends by rendezvous, so a receiver never has to stop reading. Open MPI has no bound.

use crate::Rank;
use crate::mca::{Param, parse};
use crate::rte::Job;

pub static EAGER_CREDIT: Param<usize> = Param {
    name: "pml_eager_credit",
    default: "64m",
    help: "How many bytes of eager messages a rank holds for receives that are not posted yet. \
           Each peer may use an equal share, and then has to wait for its receiver.",
    parse: |text| parse::number(text, 0..=1 << 40),
};

/// What keeping a message costs beside its data, so that empty ones are bounded too.
const OVERHEAD: usize = 160;

// ANCHOR: credits
pub struct Credits {
    share: usize,
    accounts: Vec<Account>,
}

#[derive(Clone)]
struct Account {
    /// What we may still send to the peer.
    available: usize,
    /// What we have received from it and not yet repaid.
    owed: usize,
}

impl Credits {
    pub fn new(job: &Job) -> Self {
        let share = job.params.get(&EAGER_CREDIT) / job.size;
        Self { share, accounts: vec![Account { available: share, owed: 0 }; job.size] }
    }

    /// Pays for an eager message to `peer`, if there is enough left.
    #[inline]
    pub fn try_spend(&mut self, peer: Rank, len: usize) -> bool {
        let available = &mut self.accounts[peer].available;
        available.checked_sub(len + OVERHEAD).map(|left| *available = left).is_some()
    }

    /// Notes that an eager message has been received, and says when it is time to repay.
    #[inline]
    pub fn consumed(&mut self, peer: Rank, len: usize) -> Option<usize> {
        let owed = &mut self.accounts[peer].owed;
        *owed += len + OVERHEAD;
        (*owed >= self.share / 8).then(|| std::mem::take(owed))
    }

    pub fn repaid(&mut self, peer: Rank, bytes: usize) {
        let available = &mut self.accounts[peer].available;
        *available = available.saturating_add(bytes);
    }
}
// ANCHOR_END: credits
