//! Collectives that go straight through shared memory, with no messages and no matching.
//!
//! Invariant: whether a call runs here depends only on what all its ranks share.
//! Open MPI: `ompi/mca/coll/sm`, which is off by default and has no allgather.

mod allgather;
mod bcast;
mod reduce;
mod segment;
mod setup;

use std::sync::Mutex;

use segment::{Segment, Shape};

use super::endpoint::Endpoint;
use super::{Collective, Kind, PointToPoint};
use crate::mca::{Component, Param, parse};
use crate::pml::Members;
use crate::progress::Engine;
use crate::{Error, Result};

static FRAGMENT_SIZE: Param<usize> = Param {
    name: "coll_sm_fragment_size",
    default: "16k",
    help: "How many bytes pass through one slot of shared memory at a time.",
    parse: |text| parse::number(text, 64..=16 << 20),
};

static SLOTS: Param<usize> = Param {
    name: "coll_sm_comm_num_segments",
    default: "8",
    help: "How many fragments a rank may be ahead of the slowest.",
    parse: |text| parse::number(text, 1..=1024),
};

static TREE_DEGREE: Param<usize> = Param {
    name: "coll_sm_tree_degree",
    default: "4",
    help: "How many children a rank has in the broadcast's tree, and at each level of the reduction's.",
    parse: |text| parse::number(text, 1..=255),
};

static SIZE_LIMIT: Param<usize> = Param {
    name: "coll_sm_size_limit",
    default: "32k",
    help: "A longer call is left to the tuned algorithms, whose messages are copied once and not \
           twice. A broadcast to several ranks has no limit, since they share its first copy.",
    parse: |text| parse::number(text, 0..=usize::MAX),
};

pub(crate) static COMPONENT: Component = Component {
    framework: "coll",
    name: "sm",
    about: "barrier, bcast, reduce, allreduce and allgather in shared memory",
    params: &[&FRAGMENT_SIZE, &SLOTS, &TREE_DEGREE, &SIZE_LIMIT],
};

/// This component, for one communicator.
pub(super) struct Sm {
    shape: Shape,
    size_limit: usize,
    state: Mutex<State>,
}

enum State {
    NotNeededYet,
    Ready(Segment),
    /// Some rank could not map the memory, and the user has been told.
    Unavailable,
}

impl Sm {
    // ANCHOR: applies
    /// The component, if the BML chose `sm` for every pair. Ranks that share memory with this one
    /// share it with each other, so they all come to the same answer without asking.
    pub fn query(engine: &Engine, members: &Members) -> Option<Self> {
        let (params, ranks) = (&engine.job.params, members.size());
        let mut others = (0..ranks).filter(|&rank| rank != members.rank);
        let by_sm =
            engine.with(|pml| others.all(|rank| pml.bml.endpoint(members.peer(rank)).name == "sm"));
        (ranks > 1 && by_sm).then(|| {
            let (fragment, slots) = (params.get(&FRAGMENT_SIZE), params.get(&SLOTS));
            let shape = Shape { ranks, slots, fragment, degree: params.get(&TREE_DEGREE) };
            Self {
                shape,
                size_limit: params.get(&SIZE_LIMIT),
                state: Mutex::new(State::NotNeededYet),
            }
        })
    }

    /// Whether this component has the collective, and is the faster at this size.
    #[inline]
    pub fn takes(&self, collective: &Collective<'_>) -> bool {
        let is_short = collective.bytes() <= self.size_limit;
        match collective.kind() {
            Kind::Barrier | Kind::Allgather => is_short,
            Kind::Bcast => is_short || self.shape.ranks > 2,
            Kind::Reduce | Kind::Allreduce => {
                is_short && collective.op().is_some_and(|op| op.width() <= self.shape.fragment)
            }
            _ => false,
        }
    }
    // ANCHOR_END: applies

    /// Runs a call that it `takes`, unless there turns out to be no memory for it.
    #[inline]
    pub fn run(&self, comm: &Endpoint<'_>, collective: &mut Collective<'_>) -> Option<Result<()>> {
        let Ok(mut state) = self.state.try_lock() else {
            let clash =
                "two threads are in collectives on one communicator; give each its own by dup";
            return Some(Err(Error::Misuse(clash.into())));
        };
        if let State::NotNeededYet = *state {
            match setup::share(comm, self.shape) {
                Ok(segment) => *state = segment.map_or(State::Unavailable, State::Ready),
                Err(error) => return Some(Err(error)),
            }
        }
        let State::Ready(segment) = &mut *state else { return None };
        comm.decided("sm", format_args!("every pair of ranks shares memory"));
        let steps = &mut segment.begin(comm, collective);
        Some(match collective {
            Collective::Barrier => reduce::barrier(steps),
            Collective::Bcast { buffer, root } => bcast::bcast(steps, buffer, *root),
            Collective::Allgather { send, recv } => allgather::allgather(steps, *send, recv),
            Collective::Reduce { send, recv, op, root } => {
                reduce::reduce(steps, *send, recv, op, *root)
            }
            Collective::Allreduce { send, recv, op } => reduce::allreduce(steps, *send, recv, op),
            other => unreachable!("coll/sm does not take {}", other.name()),
        })
    }
}
