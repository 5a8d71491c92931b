//! What the PML needs to know of a communicator: who is in it, and what each calls it.
//!
//! Each rank numbers its own communicators, and a message carries the receiver's number. So making
//! a communicator needs no agreement, even between threads. Open MPI: `pml_ob1_comm.h`, and
//! `comm_cid.c`, where all members must agree on one number.

use bytemuck::{Pod, Zeroable};

use super::{Envelope, Pattern};
use crate::Rank;

/// One communicator's messages run in lanes that never match each other's receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// The program's own sends.
    PointToPoint,
    /// The messages inside collectives.
    Collective,
    /// The messages that make a new communicator from some of this one's ranks.
    Subgroup,
}

impl Lane {
    /// How many context numbers one communicator takes.
    pub const COUNT: u32 = 4;
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Member {
    /// Its rank in the whole job.
    pub peer: u32,
    /// The first of its context numbers for this communicator.
    pub context: u32,
}

/// Where a send goes.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub peer: Rank,
    pub envelope: Envelope,
}

/// What a receive or a probe waits for.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    /// The sender's rank in the whole job, unless any will do.
    pub peer: Option<Rank>,
    pub pattern: Pattern,
}

pub struct Members {
    /// This process's index into `all`.
    pub rank: Rank,
    pub all: Vec<Member>,
}

impl Members {
    #[inline]
    pub fn size(&self) -> usize {
        self.all.len()
    }

    /// A member's rank in the whole job.
    #[inline]
    pub fn peer(&self, rank: Rank) -> Rank {
        self.all[rank].peer as Rank
    }

    #[inline]
    pub fn destination(&self, lane: Lane, to: Rank, tag: i32) -> Destination {
        let context = self.all[to].context + lane as u32;
        let envelope = Envelope { context, source: self.rank as u32, tag };
        Destination { peer: self.peer(to), envelope }
    }

    #[inline]
    pub fn wanted(&self, lane: Lane, from: Option<Rank>, tag: Option<i32>) -> Wanted {
        let pattern = Pattern(Envelope {
            context: self.all[self.rank].context + lane as u32,
            source: from.map_or(Pattern::ANY_SOURCE, |from| from as u32),
            tag: tag.unwrap_or(Pattern::ANY_TAG),
        });
        Wanted { peer: from.map(|from| self.peer(from)), pattern }
    }
}
