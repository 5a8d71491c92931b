//! A communicator: its collectives, and how new ones are made from it.
//!
//! Open MPI: `ompi/communicator/comm.c`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};

use super::{Envelope, Filter, RequestId, Runtime};
use crate::check::Registration;
use crate::coll::{Blocks, Collective, Module};
use crate::pml::{Lane, Member, Members};
use crate::trace::Call;
use crate::{Error, Rank, Result, Tag, site};

/// A group of ranks, and a space of messages that match no other communicator's receives.
pub struct Communicator {
    pub(super) runtime: Arc<Runtime>,
    pub(super) members: Arc<Members>,
    collectives: Arc<Module>,
    registration: Registration,
    is_strict: bool,
}

/// What each rank tells the others in a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Wish {
    /// Negative to join none.
    color: i64,
    key: i64,
    member: Member,
}

impl Communicator {
    /// The communicator of every rank in the job. Make it once.
    pub fn world(runtime: &Arc<Runtime>) -> Self {
        let all = (0..runtime.job().size as u32).map(|peer| Member { peer, context: 0 });
        Self::new(runtime, all.collect(), "init")
    }

    /// The communicator of this rank alone. Make it once.
    pub fn alone(runtime: &Arc<Runtime>) -> Self {
        let only = Member { peer: runtime.job().rank as u32, context: Lane::COUNT };
        Self::new(runtime, vec![only], "init")
    }

    fn new(runtime: &Arc<Runtime>, all: Vec<Member>, made_by: &'static str) -> Self {
        let rank = all.iter().position(|member| member.peer as Rank == runtime.job().rank);
        let members = Arc::new(Members { rank: rank.expect("its maker is a member"), all });
        let module =
            Module::new(runtime.engine.clone(), members.clone(), runtime.collectives.clone());
        let collectives = Arc::new(module);
        let registration = runtime.checker().register(&members, &collectives, made_by);
        let is_strict = runtime.checker().is_strict();
        Self { runtime: runtime.clone(), members, collectives, registration, is_strict }
    }

    /// Gives it a name for the checker's reports. An empty one takes the name away.
    pub fn set_name(&self, name: &str) {
        self.registration.rename(name);
    }

    /// What the checker's reports call it.
    pub fn name(&self) -> String {
        self.registration.name()
    }

    /// The runtime that it belongs to.
    #[inline]
    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    /// This process's rank in it.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.members.rank
    }

    /// How many ranks it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.members.size()
    }

    /// A member's rank in the whole job.
    #[inline]
    pub fn peer(&self, rank: Rank) -> Result<Rank> {
        let size = self.size();
        if rank < size {
            Ok(self.members.peer(rank))
        } else {
            Err(Error::InvalidRank { rank, size })
        }
    }

    // ANCHOR: collective
    /// Takes part in a collective, and returns when this rank's part is done.
    #[inline(always)]
    pub fn collective(&self, call: Call, collective: Collective<'_>) -> Result<()> {
        let (traced, len) = (self.runtime.enter(call), || collective.bytes());
        let cause = site!(traced.tracer, traced.cause, Api, collective.name(), bytes(len()));
        if self.is_strict() {
            self.runtime.checker().before_collective(self.for_checker(), call, &collective)?;
        }
        self.collectives.run(call, cause, collective)
    }
    // ANCHOR_END: collective

    /// Starts a collective. Its operation and lengths are copied.
    ///
    /// # Safety
    /// The buffers must stay valid, and be left alone, until the request is done.
    pub unsafe fn start_collective(
        &self,
        call: Call,
        collective: Collective<'_>,
    ) -> Result<RequestId> {
        let (traced, len) = (self.runtime.enter(call), || collective.bytes());
        let cause = site!(traced.tracer, traced.cause, Api, collective.name(), bytes(len()));
        let check =
            || self.runtime.checker().before_starting(self.for_checker(), call, &collective);
        let check = self.is_strict().then(check).transpose()?;
        // SAFETY: by the caller's promise.
        unsafe { self.collectives.clone().start(call, cause, collective, check) }
    }

    /// Whether `mpi_check` is `strict`, so that calls are to [declare](crate::check::declare) types.
    #[inline]
    pub fn is_strict(&self) -> bool {
        self.is_strict
    }

    fn for_checker(&self) -> (&Members, &Arc<Module>, String) {
        (&self.members, &self.collectives, self.name())
    }

    /// Makes a communicator of the same ranks. It is collective.
    pub fn dup(&self, call: Call) -> Result<Self> {
        Ok(self.split(call, Some(0), 0)?.expect("a rank with a color joins a communicator"))
    }

    // ANCHOR: split
    /// Makes a communicator for each color, ordered by `key` and then by rank. It is collective.
    pub fn split(&self, call: Call, color: Option<u32>, key: i64) -> Result<Option<Self>> {
        let own = Wish { color: color.map_or(-1, i64::from), key, member: self.new_member()? };
        let mut wishes = vec![own; self.size()];
        let recv = Blocks::even(cast_slice_mut(&mut wishes), self.size())?;
        self.collective(call, Collective::Allgather { send: Some(bytes_of(&own)), recv })?;

        wishes.retain(|wish| wish.color == own.color);
        wishes.sort_by_key(|wish| wish.key);
        let members = wishes.iter().map(|wish| wish.member).collect();
        Ok(color.map(|_| Self::new(&self.runtime, members, call.name)))
    }
    // ANCHOR_END: split

    /// Makes a communicator of `ranks`, in that order. Only they call it, with the same `tag`.
    pub fn subgroup(&self, call: Call, ranks: &[Rank], tag: Tag) -> Result<Self> {
        if !ranks.contains(&self.rank()) {
            return Err(Error::Misuse(format!("rank {} is not in {ranks:?}", self.rank())));
        }
        let send =
            |data: &[u8], to| self.send_in(Lane::Subgroup, call, data, Envelope::to(to, tag));
        let recv = |buffer: &mut [u8], from| {
            self.recv_in(Lane::Subgroup, call, buffer, Filter::new(from, tag)).map(drop)
        };
        let (leader, mut members) = (ranks[0], vec![self.new_member()?; ranks.len()]);
        if self.rank() == leader {
            let mut others = members.iter_mut().zip(ranks).skip(1);
            others.try_for_each(|(member, &rank)| recv(bytes_of_mut(member), rank))?;
            ranks[1..].iter().try_for_each(|&rank| send(cast_slice(&members), rank))?;
        } else {
            send(bytes_of(&members[0]), leader)?;
            recv(cast_slice_mut(&mut members), leader)?;
        }
        Ok(Self::new(&self.runtime, members, call.name))
    }

    /// Numbers are never used again, so a late message cannot turn up in a later communicator.
    fn new_member(&self) -> Result<Member> {
        let take = |next: u32| next.checked_add(Lane::COUNT);
        let context = self.runtime.next_context.fetch_update(Relaxed, Relaxed, take);
        let spent =
            |_| Error::Misuse("a rank can make 2^30 communicators in all; reuse some".into());
        Ok(Member { peer: self.runtime.job().rank as u32, context: context.map_err(spent)? })
    }
}
