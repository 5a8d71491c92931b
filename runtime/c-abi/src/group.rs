//! A group: some of the job's ranks, in an order.
//!
//! Invariant: no rank is in it twice. Open MPI: `ompi/group`.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use glassmpi::Rank;

use crate::abi::*;
use crate::error::{Result, fail};
use crate::handle::object;

#[derive(Default)]
pub struct Group {
    /// Each member's rank in `MPI_COMM_WORLD`.
    pub members: Vec<Rank>,
    /// The other way round, made when it is first needed.
    ranks: OnceLock<HashMap<Rank, Rank>>,
}

object!(Group, "group", MPI_GROUP_NULL, MPI_ERR_GROUP);

impl FromIterator<Rank> for Group {
    fn from_iter<I: IntoIterator<Item = Rank>>(members: I) -> Self {
        Self { members: members.into_iter().collect(), ranks: OnceLock::new() }
    }
}

impl Group {
    /// The standard wants every empty result to be `MPI_GROUP_EMPTY` itself.
    pub fn into_handle(self) -> Result<MPI_Group> {
        if self.members.is_empty() { Ok(MPI_GROUP_EMPTY) } else { MPI_Group::new(Arc::new(self)) }
    }

    /// The rank in this group of a rank of `MPI_COMM_WORLD`.
    pub fn rank_of(&self, member: Rank) -> Option<Rank> {
        self.ranks
            .get_or_init(|| self.members.iter().copied().zip(0..).collect())
            .get(&member)
            .copied()
    }

    /// The members that `other` has too, or else those that it lacks.
    pub fn filtered<'a>(
        &'a self,
        other: &'a Self,
        shared: bool,
    ) -> impl Iterator<Item = Rank> + 'a {
        self.members
            .iter()
            .copied()
            .filter(move |&member| other.rank_of(member).is_some() == shared)
    }

    /// The members' ranks in `whole`, of which this must be a part.
    pub fn ranks_in(&self, whole: &Self) -> Result<Vec<Rank>> {
        let outside = |member| {
            fail!(
                MPI_ERR_GROUP,
                "group holds rank {member} of MPI_COMM_WORLD, which is not in the communicator"
            )
        };
        self.members
            .iter()
            .map(|&member| whole.rank_of(member).ok_or_else(|| outside(member)))
            .collect()
    }

    pub fn compare(&self, other: &Self) -> c_int {
        if self.members == other.members {
            MPI_IDENT
        } else if self.members.len() == other.members.len()
            && self.filtered(other, false).next().is_none()
        {
            MPI_SIMILAR
        } else {
            MPI_UNEQUAL
        }
    }
}
