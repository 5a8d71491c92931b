//! Making windows, and opening and closing their epochs.

use std::ops::Range;

use super::environment::allocate;
use crate::abi::*;
use crate::boundary::{export, on_comm, on_window, while_running};
use crate::error::{Result, not_negative, require};
use crate::info::Info;
use crate::window::{Part, Window};

export!(
    #[also(PMPI_Win_create)]
    pub unsafe extern "C" fn MPI_Win_create(
        base: Address,
        size: MPI_Aint,
        disp_unit: c_int,
        info: MPI_Info,
        comm: MPI_Comm,
        win: Out<MPI_Win>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let place = win.place("win")?;
            Info::check_hints(info)?;
            place.set(Window::create(CALL, comm, Some(part(base, size, disp_unit)?), None)?);
            Ok(())
        })
    }

    #[also(PMPI_Win_allocate)]
    pub unsafe extern "C" fn MPI_Win_allocate(
        size: MPI_Aint,
        disp_unit: c_int,
        info: MPI_Info,
        comm: MPI_Comm,
        baseptr: Out<Address>,
        win: Out<MPI_Win>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let (place, baseptr) = (win.place("win")?, baseptr.place("baseptr")?);
            let (base, memory) = allocate(size, info)?;
            place.set(Window::create(
                CALL,
                comm,
                Some(part(base, size, disp_unit)?),
                Some(memory),
            )?);
            baseptr.set(base);
            Ok(())
        })
    }

    #[also(PMPI_Win_create_dynamic)]
    pub unsafe extern "C" fn MPI_Win_create_dynamic(
        info: MPI_Info,
        comm: MPI_Comm,
        win: Out<MPI_Win>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let place = win.place("win")?;
            Info::check_hints(info)?;
            place.set(Window::create(CALL, comm, None, None)?);
            Ok(())
        })
    }

    #[also(PMPI_Win_attach)]
    pub unsafe extern "C" fn MPI_Win_attach(win: MPI_Win, base: Address, size: MPI_Aint) -> c_int {
        on_window(CALL, win, |win| win.attach(addresses(base, size)?))
    }

    #[also(PMPI_Win_detach)]
    pub unsafe extern "C" fn MPI_Win_detach(win: MPI_Win, base: Address) -> c_int {
        on_window(CALL, win, |win| win.detach(base.pointer().addr()))
    }

    #[also(PMPI_Win_free)]
    pub unsafe extern "C" fn MPI_Win_free(win: Out<MPI_Win>) -> c_int {
        let Some(place) = win.optional() else {
            return while_running(CALL, || win.place("win").map(drop));
        };
        match on_window(CALL, place.get(), |win| win.close(CALL)) {
            MPI_SUCCESS => while_running(CALL, || MPI_Win::free_at("win", place)),
            code => code,
        }
    }

    #[also(PMPI_Win_fence)]
    pub unsafe extern "C" fn MPI_Win_fence(assert: c_int, win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| {
            allow(
                assert,
                MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED,
            )?;
            win.fence(CALL, assert & MPI_MODE_NOSUCCEED == 0)
        })
    }

    #[also(PMPI_Win_lock)]
    pub unsafe extern "C" fn MPI_Win_lock(
        lock_type: c_int,
        rank: c_int,
        assert: c_int,
        win: MPI_Win,
    ) -> c_int {
        on_window(CALL, win, |win| {
            require!(
                [MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED].contains(&lock_type),
                MPI_ERR_LOCKTYPE,
                "lock_type is {lock_type}, and must be MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED"
            );
            allow(assert, MPI_MODE_NOCHECK)?;
            win.member("rank", rank)?
                .map_or(Ok(()), |rank| win.lock(CALL, rank, lock_type == MPI_LOCK_EXCLUSIVE))
        })
    }

    #[also(PMPI_Win_unlock)]
    pub unsafe extern "C" fn MPI_Win_unlock(rank: c_int, win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| {
            win.member("rank", rank)?.map_or(Ok(()), |rank| win.unlock(CALL, rank))
        })
    }

    #[also(PMPI_Win_lock_all)]
    pub unsafe extern "C" fn MPI_Win_lock_all(assert: c_int, win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| {
            allow(assert, MPI_MODE_NOCHECK)?;
            win.lock_all(CALL)
        })
    }

    #[also(PMPI_Win_unlock_all)]
    pub unsafe extern "C" fn MPI_Win_unlock_all(win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| win.unlock_all(CALL))
    }

    #[also(PMPI_Win_flush)]
    pub unsafe extern "C" fn MPI_Win_flush(rank: c_int, win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| {
            win.member("rank", rank)?.map_or(Ok(()), |rank| win.flush(CALL, rank))
        })
    }

    #[also(PMPI_Win_post)]
    pub unsafe extern "C" fn MPI_Win_post(group: MPI_Group, assert: c_int, win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| {
            allow(assert, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT)?;
            win.post(CALL, &*group.get("group")?)
        })
    }

    #[also(PMPI_Win_start)]
    pub unsafe extern "C" fn MPI_Win_start(group: MPI_Group, assert: c_int, win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| {
            allow(assert, MPI_MODE_NOCHECK)?;
            win.start(CALL, &*group.get("group")?)
        })
    }

    #[also(PMPI_Win_complete)]
    pub unsafe extern "C" fn MPI_Win_complete(win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| win.complete(CALL))
    }

    #[also(PMPI_Win_wait)]
    pub unsafe extern "C" fn MPI_Win_wait(win: MPI_Win) -> c_int {
        on_window(CALL, win, |win| win.wait(CALL))
    }
);

fn addresses(base: Address, size: MPI_Aint) -> Result<Range<usize>> {
    let (start, size) =
        (base.pointer().expose_provenance(), not_negative(MPI_ERR_SIZE, "size", size)?);
    require!(
        size == 0 || base.is_plausible(),
        MPI_ERR_BASE,
        "base is NULL, but must hold {size} bytes"
    );
    Ok(start..start + size)
}

fn part(base: Address, size: MPI_Aint, disp_unit: c_int) -> Result<Part> {
    require!(disp_unit > 0, MPI_ERR_DISP, "disp_unit is {disp_unit}, and must be at least 1");
    let memory = addresses(base, size)?;
    Ok(Part { base: memory.start, size: memory.len(), disp_unit: disp_unit as usize })
}

fn allow(assert: c_int, modes: c_int) -> Result<()> {
    require!(
        assert & !modes == 0,
        MPI_ERR_ASSERT,
        "assert is {assert}, which is not 0 or made of this call's MPI_MODE_ values"
    );
    Ok(())
}
