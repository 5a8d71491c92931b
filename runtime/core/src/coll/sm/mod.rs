//! Collectives that go straight through shared memory, with no messages and no matching.
//!
//! Invariant: whether a call runs here depends only on what all its ranks share.
//! Open MPI: `ompi/mca/coll/sm`, which is off by default and has no allgather.

mod allgather;
mod alltoall;
mod bcast;
mod reduce;
mod segment;
mod setup;
mod signature;
mod steps;

use segment::{Segment, Shape};
use signature::Signature;
use steps::Steps;
use try_lock::TryLock;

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
    default: "16",
    help: "How many fragments a rank can be ahead of the slowest, at most.",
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
    about: "barrier, bcast, reduce, allreduce, allgather and short alltoall in shared memory",
    params: &[&FRAGMENT_SIZE, &SLOTS, &TREE_DEGREE, &SIZE_LIMIT],
};

/// This component, for one communicator.
pub(super) struct Sm {
    shape: Shape,
    size_limit: usize,
    state: TryLock<State>,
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
                state: TryLock::new(State::NotNeededYet),
            }
        })
    }

    /// Whether this component has the collective, and is the faster at this size.
    #[inline(always)]
    fn takes(&self, collective: &Collective<'_>, Signature { kind, bytes, .. }: Signature) -> bool {
        let (is_short, shape) = (bytes <= self.size_limit, &self.shape);
        match kind {
            Kind::Barrier | Kind::Allgather => is_short,
            Kind::Alltoall => is_short && bytes * shape.ranks <= shape.fragment,
            Kind::Bcast => is_short || shape.ranks > 2,
            Kind::Reduce | Kind::Allreduce => {
                is_short && collective.op().is_some_and(|op| op.width() <= shape.fragment)
            }
            _ => false,
        }
    }
    // ANCHOR_END: applies

    /// Runs a call if it `takes` it and has the memory. Says whether it has run.
    #[inline(always)]
    pub fn run(&self, comm: &Endpoint<'_>, collective: &mut Collective<'_>) -> Result<bool> {
        let signature = Signature::of(collective);
        if !self.takes(collective, signature) {
            return Ok(false);
        }
        let Some(mut state) = self.state.try_lock() else {
            let clash =
                "two threads are in collectives on one communicator; give each its own by dup";
            return Err(Error::Misuse(clash.into()));
        };
        if let State::NotNeededYet = *state {
            *state = setup::share(comm, self.shape)?.map_or(State::Unavailable, State::Ready);
        }
        let State::Ready(segment) = &mut *state else { return Ok(false) };
        comm.decided("sm", format_args!("every pair of ranks shares memory"));
        let steps = &mut Steps::new(segment, comm, signature);
        match collective {
            Collective::Barrier => reduce::barrier(steps),
            Collective::Bcast { buffer, root } => bcast::bcast(steps, buffer, *root),
            Collective::Allgather { send, recv } => allgather::allgather(steps, *send, recv),
            Collective::Alltoall { send, recv } => alltoall::alltoall(steps, send.as_ref(), recv),
            Collective::Reduce { send, recv, op, root } => {
                reduce::reduce(steps, *send, recv, op, *root)
            }
            Collective::Allreduce { send, recv, op } => reduce::allreduce(steps, *send, recv, op),
            other => unreachable!("coll/sm does not take {}", other.name()),
        }?;
        Ok(true)
    }
}
