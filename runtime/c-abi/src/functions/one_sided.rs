//! Reaching into a window. Each call is done only when its epoch is closed or flushed.

use crate::abi::*;
use crate::boundary::{export, on_window};
use crate::datatype::Typed;
use crate::window::Target;

export!(
    #[also(PMPI_Put)]
    pub unsafe extern "C" fn MPI_Put(
        origin_addr: Address,
        origin_count: c_int,
        origin_datatype: MPI_Datatype,
        target_rank: c_int,
        target_disp: MPI_Aint,
        target_count: c_int,
        target_datatype: MPI_Datatype,
        win: MPI_Win,
    ) -> c_int {
        let origin = Typed(origin_addr, origin_count, origin_datatype);
        let target = Target(target_rank, target_disp, target_count, target_datatype);
        on_window(CALL, win, |win| win.put(CALL, origin, target))
    }

    #[also(PMPI_Get)]
    pub unsafe extern "C" fn MPI_Get(
        origin_addr: Address,
        origin_count: c_int,
        origin_datatype: MPI_Datatype,
        target_rank: c_int,
        target_disp: MPI_Aint,
        target_count: c_int,
        target_datatype: MPI_Datatype,
        win: MPI_Win,
    ) -> c_int {
        let origin = Typed(origin_addr, origin_count, origin_datatype);
        let target = Target(target_rank, target_disp, target_count, target_datatype);
        on_window(CALL, win, |win| win.get(CALL, origin, target))
    }

    #[also(PMPI_Accumulate)]
    pub unsafe extern "C" fn MPI_Accumulate(
        origin_addr: Address,
        origin_count: c_int,
        origin_datatype: MPI_Datatype,
        target_rank: c_int,
        target_disp: MPI_Aint,
        target_count: c_int,
        target_datatype: MPI_Datatype,
        op: MPI_Op,
        win: MPI_Win,
    ) -> c_int {
        let origin = Typed(origin_addr, origin_count, origin_datatype);
        let target = Target(target_rank, target_disp, target_count, target_datatype);
        on_window(CALL, win, |win| win.accumulate(CALL, origin, target, op))
    }

    #[also(PMPI_Fetch_and_op)]
    pub unsafe extern "C" fn MPI_Fetch_and_op(
        origin_addr: Address,
        result_addr: Address,
        datatype: MPI_Datatype,
        target_rank: c_int,
        target_disp: MPI_Aint,
        op: MPI_Op,
        win: MPI_Win,
    ) -> c_int {
        let target = Target(target_rank, target_disp, 1, datatype);
        on_window(CALL, win, |win| win.fetch_and_op(CALL, [origin_addr, result_addr], target, op))
    }

    #[also(PMPI_Compare_and_swap)]
    pub unsafe extern "C" fn MPI_Compare_and_swap(
        origin_addr: Address,
        compare_addr: Address,
        result_addr: Address,
        datatype: MPI_Datatype,
        target_rank: c_int,
        target_disp: MPI_Aint,
        win: MPI_Win,
    ) -> c_int {
        let target = Target(target_rank, target_disp, 1, datatype);
        on_window(CALL, win, |win| {
            win.compare_and_swap(CALL, [origin_addr, compare_addr, result_addr], target)
        })
    }
);
