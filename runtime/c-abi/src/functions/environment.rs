//! Starting, ending, and asking about the environment.

use std::collections::BTreeMap;
use std::sync::Mutex;

use glassmpi::raw::Memory;

use crate::abi::*;
use crate::boundary::{at_any_time, export, while_running};
use crate::error::{Result, fail, not_negative, require};
use crate::info::Info;
use crate::state::{self, runtime};
use crate::threads::{self, lock};

/// What `MPI_Alloc_mem` has handed out, by address.
static ALLOCATED: Mutex<BTreeMap<usize, Memory>> = Mutex::new(BTreeMap::new());

export!(
    /// Parameters come from the environment, so the arguments are left alone.
    #[also(PMPI_Init)]
    pub unsafe extern "C" fn MPI_Init(_argc: Out<c_int>, _argv: Out<c_void>) -> c_int {
        at_any_time(CALL, || state::init(MPI_THREAD_SINGLE))
    }

    /// Provides just the level that is asked for, as the lower ones need fewer locks.
    #[also(PMPI_Init_thread)]
    pub unsafe extern "C" fn MPI_Init_thread(
        _argc: Out<c_int>,
        _argv: Out<c_void>,
        required: c_int,
        provided: Out<c_int>,
    ) -> c_int {
        at_any_time(CALL, || {
            let levels = [
                MPI_THREAD_SINGLE,
                MPI_THREAD_FUNNELED,
                MPI_THREAD_SERIALIZED,
                MPI_THREAD_MULTIPLE,
            ];
            require!(
                levels.contains(&required),
                MPI_ERR_ARG,
                "required is {required}, which is no MPI_THREAD_ level"
            );
            provided.set("provided", required)?;
            state::init(required)
        })
    }

    #[also(PMPI_Initialized)]
    pub unsafe extern "C" fn MPI_Initialized(flag: Out<c_int>) -> c_int {
        at_any_time(CALL, || flag.set("flag", state::is_initialized().into()))
    }

    #[also(PMPI_Finalize)]
    pub unsafe extern "C" fn MPI_Finalize() -> c_int {
        while_running(CALL, || state::finalize(CALL))
    }

    #[also(PMPI_Finalized)]
    pub unsafe extern "C" fn MPI_Finalized(flag: Out<c_int>) -> c_int {
        at_any_time(CALL, || flag.set("flag", state::is_finalized().into()))
    }

    /// Ends the whole job, whichever communicator is named.
    #[also(PMPI_Abort)]
    pub unsafe extern "C" fn MPI_Abort(_comm: MPI_Comm, errorcode: c_int) -> c_int {
        at_any_time(CALL, || {
            state::abort(format!("MPI_Abort was called with error code {errorcode}"), errorcode)
        })
    }

    #[also(PMPI_Query_thread)]
    pub unsafe extern "C" fn MPI_Query_thread(provided: Out<c_int>) -> c_int {
        while_running(CALL, || provided.set("provided", threads::level()))
    }

    #[also(PMPI_Is_thread_main)]
    pub unsafe extern "C" fn MPI_Is_thread_main(flag: Out<c_int>) -> c_int {
        while_running(CALL, || {
            flag.set("flag", (std::thread::current().id() == state::process().main_thread).into())
        })
    }

    #[also(PMPI_Get_version)]
    pub unsafe extern "C" fn MPI_Get_version(version: Out<c_int>, subversion: Out<c_int>) -> c_int {
        at_any_time(CALL, || {
            version.set("version", MPI_VERSION)?;
            subversion.set("subversion", MPI_SUBVERSION)
        })
    }

    #[also(PMPI_Get_library_version)]
    pub unsafe extern "C" fn MPI_Get_library_version(
        version: Out<c_char>,
        resultlen: Out<c_int>,
    ) -> c_int {
        at_any_time(CALL, || {
            let text = concat!("Glass MPI ", env!("CARGO_PKG_VERSION"));
            resultlen.set(
                "resultlen",
                version.set_text("version", MPI_MAX_LIBRARY_VERSION_STRING, text)?,
            )
        })
    }

    #[also(PMPI_Abi_get_version)]
    pub unsafe extern "C" fn MPI_Abi_get_version(
        abi_major: Out<c_int>,
        abi_minor: Out<c_int>,
    ) -> c_int {
        at_any_time(CALL, || {
            abi_major.set("abi_major", MPI_ABI_VERSION)?;
            abi_minor.set("abi_minor", MPI_ABI_SUBVERSION)
        })
    }

    #[also(PMPI_Get_processor_name)]
    pub unsafe extern "C" fn MPI_Get_processor_name(
        name: Out<c_char>,
        resultlen: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let node = &runtime().job().node;
            resultlen.set("resultlen", name.set_text("name", MPI_MAX_PROCESSOR_NAME, node)?)
        })
    }

    /// Seconds on a clock that never steps, and that all ranks of one host share.
    #[also(PMPI_Wtime)]
    pub unsafe extern "C" fn MPI_Wtime() -> f64 {
        ask_clock(libc::clock_gettime)
    }

    #[also(PMPI_Wtick)]
    pub unsafe extern "C" fn MPI_Wtick() -> f64 {
        ask_clock(libc::clock_getres)
    }

    /// Only this memory can stay registered with an RDMA device between transfers.
    #[also(PMPI_Alloc_mem)]
    pub unsafe extern "C" fn MPI_Alloc_mem(
        size: MPI_Aint,
        info: MPI_Info,
        baseptr: Out<Address>,
    ) -> c_int {
        while_running(CALL, || {
            let place = baseptr.place("baseptr")?;
            let (address, memory) = allocate(size, info)?;
            lock(&ALLOCATED).insert(address.pointer().addr(), memory);
            place.set(address);
            Ok(())
        })
    }

    #[also(PMPI_Free_mem)]
    pub unsafe extern "C" fn MPI_Free_mem(base: Address) -> c_int {
        while_running(CALL, || {
            let address = base.pointer().addr();
            let memory = lock(&ALLOCATED).remove(&address);
            require!(
                memory.is_some() || address == 0,
                MPI_ERR_BASE,
                "base is {address:#x}, which is not from MPI_Alloc_mem, or has been freed"
            );
            Ok(())
        })
    }

    /// Does nothing: it is there for a profiler to replace. C may pass more arguments.
    #[also(PMPI_Pcontrol)]
    pub unsafe extern "C" fn MPI_Pcontrol(_level: c_int) -> c_int {
        MPI_SUCCESS
    }
);

pub fn allocate(size: MPI_Aint, info: MPI_Info) -> Result<(Address, Memory)> {
    Info::check_hints(info)?;
    let memory = runtime().alloc(not_negative(MPI_ERR_SIZE, "size", size)?.max(1));
    let mut memory = memory.map_err(|error| fail!(MPI_ERR_NO_MEM, "size is {size}: {error}"))?;
    // SAFETY: the caller keeps the memory for as long as the program may use it.
    Ok((unsafe { Address::new(memory.as_mut_ptr()) }, memory))
}

#[inline]
fn ask_clock(ask: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing, and Linux always has this clock.
    unsafe { ask(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
