//! Groups. None of these calls communicates.

use std::fmt::Display;

use glassmpi::trace::Call;

use crate::abi::*;
use crate::boundary::{export, while_running};
use crate::comm::rank_among;
use crate::error::{Element, Result, int_or_undefined, not_negative, require};
use crate::group::Group;
use crate::state::runtime;

export!(
    #[also(PMPI_Group_size)]
    pub unsafe extern "C" fn MPI_Group_size(group: MPI_Group, size: Out<c_int>) -> c_int {
        while_running(CALL, || size.set("size", group.get("group")?.members.len() as c_int))
    }

    #[also(PMPI_Group_rank)]
    pub unsafe extern "C" fn MPI_Group_rank(group: MPI_Group, rank: Out<c_int>) -> c_int {
        while_running(CALL, || {
            rank.set("rank", int_or_undefined(group.get("group")?.rank_of(runtime().job().rank)))
        })
    }

    #[also(PMPI_Group_incl)]
    pub unsafe extern "C" fn MPI_Group_incl(
        group: MPI_Group,
        n: c_int,
        ranks: In<c_int>,
        newgroup: Out<MPI_Group>,
    ) -> c_int {
        making(CALL, newgroup, || listed(&*group.get("group")?, n, ranks))
    }

    #[also(PMPI_Group_excl)]
    pub unsafe extern "C" fn MPI_Group_excl(
        group: MPI_Group,
        n: c_int,
        ranks: In<c_int>,
        newgroup: Out<MPI_Group>,
    ) -> c_int {
        making(CALL, newgroup, || {
            let group = group.get("group")?;
            Ok(group.filtered(&listed(&group, n, ranks)?, false).collect())
        })
    }

    #[also(PMPI_Group_range_incl)]
    pub unsafe extern "C" fn MPI_Group_range_incl(
        group: MPI_Group,
        n: c_int,
        ranges: In<Range>,
        newgroup: Out<MPI_Group>,
    ) -> c_int {
        making(CALL, newgroup, || ranged(&*group.get("group")?, n, ranges))
    }

    #[also(PMPI_Group_range_excl)]
    pub unsafe extern "C" fn MPI_Group_range_excl(
        group: MPI_Group,
        n: c_int,
        ranges: In<Range>,
        newgroup: Out<MPI_Group>,
    ) -> c_int {
        making(CALL, newgroup, || {
            let group = group.get("group")?;
            Ok(group.filtered(&ranged(&group, n, ranges)?, false).collect())
        })
    }

    #[also(PMPI_Group_union)]
    pub unsafe extern "C" fn MPI_Group_union(
        group1: MPI_Group,
        group2: MPI_Group,
        newgroup: Out<MPI_Group>,
    ) -> c_int {
        making(CALL, newgroup, || {
            let (first, second) = (group1.get("group1")?, group2.get("group2")?);
            Ok(first.members.iter().copied().chain(second.filtered(&first, false)).collect())
        })
    }

    #[also(PMPI_Group_intersection)]
    pub unsafe extern "C" fn MPI_Group_intersection(
        group1: MPI_Group,
        group2: MPI_Group,
        newgroup: Out<MPI_Group>,
    ) -> c_int {
        making(CALL, newgroup, || {
            let (first, second) = (group1.get("group1")?, group2.get("group2")?);
            Ok(first.filtered(&second, true).collect())
        })
    }

    #[also(PMPI_Group_difference)]
    pub unsafe extern "C" fn MPI_Group_difference(
        group1: MPI_Group,
        group2: MPI_Group,
        newgroup: Out<MPI_Group>,
    ) -> c_int {
        making(CALL, newgroup, || {
            let (first, second) = (group1.get("group1")?, group2.get("group2")?);
            Ok(first.filtered(&second, false).collect())
        })
    }

    #[also(PMPI_Group_compare)]
    pub unsafe extern "C" fn MPI_Group_compare(
        group1: MPI_Group,
        group2: MPI_Group,
        result: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let (first, second) = (group1.get("group1")?, group2.get("group2")?);
            result.set("result", first.compare(&second))
        })
    }

    #[also(PMPI_Group_translate_ranks)]
    pub unsafe extern "C" fn MPI_Group_translate_ranks(
        group1: MPI_Group,
        n: c_int,
        ranks1: In<c_int>,
        group2: MPI_Group,
        ranks2: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let (first, second) = (group1.get("group1")?, group2.get("group2")?);
            let n = not_negative(MPI_ERR_ARG, "n", n)?;
            let translate = |(index, &rank)| match rank {
                MPI_PROC_NULL => Ok(rank),
                _ => rank_among(first.members.len(), MPI_ERR_RANK, Element("ranks1", index), rank)
                    .map(|rank| int_or_undefined(second.rank_of(first.members[rank]))),
            };
            let translated: Result<Vec<_>> =
                ranks1.array("ranks1", n)?.iter().enumerate().map(translate).collect();
            ranks2.fill("ranks2", n, &translated?)
        })
    }

    /// Any call may give `MPI_GROUP_EMPTY`, so a program must be able to free it like any other.
    #[also(PMPI_Group_free)]
    pub unsafe extern "C" fn MPI_Group_free(group: Out<MPI_Group>) -> c_int {
        while_running(CALL, || {
            let place = group.place("group")?;
            if place.get() == MPI_GROUP_EMPTY {
                place.set(MPI_GROUP_NULL);
                return Ok(());
            }
            MPI_Group::free_at("group", place)
        })
    }
);

/// A first rank, a last one, and a stride.
type Range = [c_int; 3];

fn making(call: Call, newgroup: Out<MPI_Group>, body: impl FnOnce() -> Result<Group>) -> c_int {
    while_running(call, || {
        newgroup.place("newgroup")?.set(body()?.into_handle()?);
        Ok(())
    })
}

fn listed(group: &Group, n: c_int, ranks: In<c_int>) -> Result<Group> {
    let ranks = ranks.array("ranks", not_negative(MPI_ERR_ARG, "n", n)?)?;
    chosen(group, ranks.iter().enumerate().map(|(index, &rank)| (Element("ranks", index), rank)))
}

fn ranged(group: &Group, n: c_int, ranges: In<Range>) -> Result<Group> {
    let ranges = ranges.array("ranges", not_negative(MPI_ERR_ARG, "n", n)?)?;
    for (index, range @ &[first, last, stride]) in ranges.iter().enumerate() {
        let arrives = stride != 0 && (first == last || (first < last) == (stride > 0));
        require!(
            arrives,
            MPI_ERR_ARG,
            "ranges[{index}] is {range:?}, whose stride does not lead from its first rank to its last"
        );
    }
    let expand = |(index, &[first, last, stride]): (usize, &Range)| {
        let steps = (i64::from(last) - i64::from(first)) / i64::from(stride);
        let rank = move |step| (i64::from(first) + step * i64::from(stride)) as c_int;
        (0..=steps).map(move |step| (Element("a rank in ranges", index), rank(step)))
    };
    chosen(group, ranges.iter().enumerate().flat_map(expand))
}

/// The members that have these ranks, each of which comes with the name of its argument.
fn chosen(group: &Group, ranks: impl Iterator<Item = (impl Display, c_int)>) -> Result<Group> {
    let mut is_taken = vec![false; group.members.len()];
    let take = |(name, rank)| {
        let rank = rank_among(is_taken.len(), MPI_ERR_RANK, &name, rank)?;
        require!(
            !std::mem::replace(&mut is_taken[rank], true),
            MPI_ERR_RANK,
            "{name} is {rank}, which was named before"
        );
        Ok(group.members[rank])
    };
    ranks.map(take).collect()
}
