//! Making, comparing and freeing communicators.

use std::cell::Cell;

use glassmpi::trace::Call;

use crate::abi::*;
use crate::boundary::{export, on_comm, while_running};
use crate::comm::Comm;
use crate::error::{Result, fail, not_negative, require};
use crate::info::Info;
use crate::state::runtime;
use crate::threads::lock;

export!(
    #[also(PMPI_Comm_rank)]
    pub unsafe extern "C" fn MPI_Comm_rank(comm: MPI_Comm, rank: Out<c_int>) -> c_int {
        on_comm(CALL, comm, |comm| rank.set("rank", comm.rank() as c_int))
    }

    #[also(PMPI_Comm_size)]
    pub unsafe extern "C" fn MPI_Comm_size(comm: MPI_Comm, size: Out<c_int>) -> c_int {
        on_comm(CALL, comm, |comm| size.set("size", comm.size() as c_int))
    }

    #[also(PMPI_Comm_dup)]
    pub unsafe extern "C" fn MPI_Comm_dup(comm: MPI_Comm, newcomm: Out<MPI_Comm>) -> c_int {
        on_comm(CALL, comm, |old| {
            let (place, old) = (newcomm.place("newcomm")?, old.clone());
            let new = old.child(Some(old.core.dup(CALL)?), old.topology.clone())?;
            let copied = old.attributes.copy_to(comm, &new.get("newcomm")?.attributes);
            place.set(new);
            copied.or_else(|error| free(place).and(Err(error)))
        })
    }

    #[also(PMPI_Comm_split)]
    pub unsafe extern "C" fn MPI_Comm_split(
        comm: MPI_Comm,
        color: c_int,
        key: c_int,
        newcomm: Out<MPI_Comm>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            require!(
                color >= 0 || color == MPI_UNDEFINED,
                MPI_ERR_ARG,
                "color is {color}, and must be MPI_UNDEFINED or not negative"
            );
            split(CALL, comm, usize::try_from(color).ok(), key, newcomm)
        })
    }

    /// The library knows of no hardware below a node, so the guided splits give `MPI_COMM_NULL`.
    #[also(PMPI_Comm_split_type)]
    pub unsafe extern "C" fn MPI_Comm_split_type(
        comm: MPI_Comm,
        split_type: c_int,
        key: c_int,
        info: MPI_Info,
        newcomm: Out<MPI_Comm>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            Info::check_hints(info)?;
            let is_here = |&member: &usize| runtime().node_of(member) == runtime().job().node;
            let color = match split_type {
                MPI_COMM_TYPE_SHARED => comm.group.members.iter().position(is_here),
                MPI_UNDEFINED
                | MPI_COMM_TYPE_HW_UNGUIDED
                | MPI_COMM_TYPE_HW_GUIDED
                | MPI_COMM_TYPE_RESOURCE_GUIDED => None,
                _ => {
                    return Err(fail!(
                        MPI_ERR_ARG,
                        "split_type is {split_type}; use MPI_COMM_TYPE_SHARED"
                    ));
                }
            };
            split(CALL, comm, color, key, newcomm)
        })
    }

    /// The ranks may give different groups that do not overlap, so a first member serves as a color.
    #[also(PMPI_Comm_create)]
    pub unsafe extern "C" fn MPI_Comm_create(
        comm: MPI_Comm,
        group: MPI_Group,
        newcomm: Out<MPI_Comm>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let ranks = group.get("group")?.ranks_in(&comm.group)?;
            let position = ranks.iter().position(|&rank| rank == comm.rank());
            split(CALL, comm, position.map(|_| ranks[0]), position.unwrap_or(0) as c_int, newcomm)
        })
    }

    #[also(PMPI_Comm_create_group)]
    pub unsafe extern "C" fn MPI_Comm_create_group(
        comm: MPI_Comm,
        group: MPI_Group,
        tag: c_int,
        newcomm: Out<MPI_Comm>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let place = newcomm.place("newcomm")?;
            not_negative(MPI_ERR_TAG, "tag", tag)?;
            let ranks = group.get("group")?.ranks_in(&comm.group)?;
            let core = ranks.contains(&comm.rank()).then(|| comm.core.subgroup(CALL, &ranks, tag));
            place.set(comm.child(core.transpose()?, None)?);
            Ok(())
        })
    }

    /// Transfers that are under way go on.
    #[also(PMPI_Comm_free)]
    pub unsafe extern "C" fn MPI_Comm_free(comm: Out<MPI_Comm>) -> c_int {
        while_running(CALL, || {
            let place = comm.place("comm")?;
            let handle = place.get();
            free(place).map_err(|error| error.on(handle))
        })
    }

    #[also(PMPI_Comm_compare)]
    pub unsafe extern "C" fn MPI_Comm_compare(
        comm1: MPI_Comm,
        comm2: MPI_Comm,
        result: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let groups = comm1.get("comm1")?.group.compare(&comm2.get("comm2")?.group);
            result.set(
                "result",
                if groups == MPI_IDENT && comm1 != comm2 { MPI_CONGRUENT } else { groups },
            )
        })
    }

    #[also(PMPI_Comm_group)]
    pub unsafe extern "C" fn MPI_Comm_group(comm: MPI_Comm, group: Out<MPI_Group>) -> c_int {
        on_comm(CALL, comm, |comm| {
            group.place("group")?.set(MPI_Group::new(comm.group.clone())?);
            Ok(())
        })
    }

    /// There are no intercommunicators.
    #[also(PMPI_Comm_test_inter)]
    pub unsafe extern "C" fn MPI_Comm_test_inter(comm: MPI_Comm, flag: Out<c_int>) -> c_int {
        on_comm(CALL, comm, |_| flag.set("flag", 0))
    }

    #[also(PMPI_Comm_set_name)]
    pub unsafe extern "C" fn MPI_Comm_set_name(comm: MPI_Comm, comm_name: In<c_char>) -> c_int {
        on_comm(CALL, comm, |comm| {
            comm.rename(comm_name.text("comm_name")?.trim_ascii_end());
            Ok(())
        })
    }

    #[also(PMPI_Comm_get_name)]
    pub unsafe extern "C" fn MPI_Comm_get_name(
        comm: MPI_Comm,
        comm_name: Out<c_char>,
        resultlen: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            resultlen.set(
                "resultlen",
                comm_name.set_text("comm_name", MPI_MAX_OBJECT_NAME, &*lock(&comm.name))?,
            )
        })
    }
);

fn split(
    call: Call,
    comm: &Comm,
    color: Option<usize>,
    key: c_int,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let place = newcomm.place("newcomm")?;
    let core = comm.core.split(call, color.map(|color| color as u32), key.into())?;
    place.set(comm.child(core, None)?);
    Ok(())
}

fn free(place: &Cell<MPI_Comm>) -> Result<()> {
    let (handle, comm) = (place.get(), place.get().get("comm")?.share());
    require!(
        !handle.is_predefined(),
        MPI_ERR_COMM,
        "comm is {}, which cannot be freed",
        if handle == MPI_COMM_WORLD { "MPI_COMM_WORLD" } else { "MPI_COMM_SELF" }
    );
    comm.attributes.delete_all(handle)?;
    MPI_Comm::free_at("comm", place)
}
