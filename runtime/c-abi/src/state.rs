//! The process's one runtime, and where it stands between `MPI_Init` and `MPI_Finalize`.
//!
//! C calls name no runtime, so this is the static that the core does without.
//! Open MPI: `ompi_mpi_state` in `ompi/runtime/mpiruntime.h`.

use std::io::Write;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;

use glassmpi::raw::Runtime;
use glassmpi::trace::Call;

use crate::abi::*;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::{Error, Result, fail};
use crate::info::Info;
use crate::{buffered, check, threads};

const NOT_STARTED: u8 = 0;
const STARTING: u8 = 1;
const RUNNING: u8 = 2;
const FINALIZED: u8 = 3;

static PHASE: AtomicU8 = AtomicU8::new(NOT_STARTED);
static PROCESS: OnceLock<Process> = OnceLock::new();

pub struct Process {
    pub runtime: Arc<Runtime>,
    /// The size of `MPI_COMM_WORLD`.
    pub size: c_int,
    /// The thread that called `MPI_Init`.
    pub main_thread: ThreadId,
}

/// Only for code that runs after [`require_running`].
#[inline]
pub fn process() -> &'static Process {
    PROCESS.get().expect("every call checks first that MPI is running")
}

#[inline]
pub fn runtime() -> &'static Arc<Runtime> {
    &process().runtime
}

pub fn is_initialized() -> bool {
    PHASE.load(Acquire) >= RUNNING
}

pub fn is_finalized() -> bool {
    PHASE.load(Acquire) == FINALIZED
}

#[inline]
pub fn require_running() -> Result<()> {
    if PHASE.load(Acquire) == RUNNING { Ok(()) } else { Err(out_of_turn()) }
}

#[cold]
fn out_of_turn() -> Error {
    match PHASE.load(Acquire) {
        FINALIZED => {
            fail!(MPI_ERR_OTHER, "called after MPI_Finalize, which must be the last MPI call")
        }
        NOT_STARTED => {
            fail!(MPI_ERR_OTHER, "called before MPI_Init, which must be the first MPI call")
        }
        _ => fail!(MPI_ERR_OTHER, "MPI_Init has been called already"),
    }
}

pub fn init(thread_level: c_int) -> Result<()> {
    PHASE.compare_exchange(NOT_STARTED, STARTING, AcqRel, Acquire).map_err(|_| out_of_turn())?;
    threads::set_level(thread_level);
    let runtime = Runtime::init(&[])?;
    let job = runtime.job();
    Comm::define_predefined(&runtime);
    Datatype::define_predefined();
    MPI_GROUP_EMPTY.define(Arc::default());
    MPI_INFO_ENV.define(Arc::new(Info::of_environment(job.size, &job.node)));
    check::after_init(&runtime);
    let (size, main_thread) = (job.size as c_int, std::thread::current().id());
    PROCESS.get_or_init(|| Process { runtime, size, main_thread });
    PHASE.store(RUNNING, Release);
    Ok(())
}

pub fn finalize(call: Call) -> Result<()> {
    // Libraries hang their own clean-up on these, so everything must still work here.
    for comm in [MPI_COMM_SELF, MPI_COMM_WORLD] {
        comm.get("comm")?.attributes.delete_all(comm)?;
    }
    buffered::flush(call);
    check::before_finalize(runtime());
    let outcome = runtime().finalize(call);
    PHASE.store(FINALIZED, Release);
    Ok(outcome?)
}

/// Ends the job, or just this process if it is not in one at the moment.
pub fn abort(message: String, status: c_int) -> ! {
    if require_running().is_ok() {
        runtime().job().abort(message, status);
    }
    // SAFETY: a null stream means all of them, and `_exit` has no preconditions. It runs no exit
    // handlers, which might call MPI again.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
        libc::_exit(status)
    }
}
