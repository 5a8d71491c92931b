//! The boundary with C: each function's two names, and the way in and out of every call.
//!
//! Invariant: no panic crosses it, and every error goes through an error handler.
//! Open MPI: the weak symbols and `OMPI_ERRHANDLER_RETURN` in each file of `ompi/mpi/c`.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use glassmpi::trace::Call;

use crate::abi::*;
use crate::comm::Comm;
use crate::errhandler::{self, Subject};
use crate::error::Result;
use crate::state;
use crate::window::Window;

// ANCHOR: export
/// Exports each function under both of its names. The body becomes `PMPI_X`, and `MPI_X` only calls
/// that, so a program that defines its own `MPI_X` replaces ours and can still reach the body.
/// In the body, `CALL` describes the call to the tracer and to the error handlers.
macro_rules! export {
    ($(
        $(#[doc = $doc:literal])*
        #[also($profiling_name:ident)]
        pub unsafe extern "C" fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty
        $body:block
    )*) => {$(
        $(#[doc = $doc])*
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: both names ask the same of their caller.
            unsafe { $profiling_name($($argument),*) }
        }

        $(#[doc = $doc])*
        #[unsafe(no_mangle)]
        #[inline(never)]
        pub unsafe extern "C" fn $profiling_name($($argument: $type),*) -> $result {
            #[allow(dead_code, reason = "a few functions cannot fail")]
            const CALL: glassmpi::trace::Call = glassmpi::trace::Call::from_c(stringify!($name));
            $body
        }
    )*};
}
// ANCHOR_END: export

pub(crate) use export;

// ANCHOR: on_comm
/// Runs a call whose errors go to the handler of `comm`.
#[inline(always)]
pub fn on_comm(call: Call, comm: MPI_Comm, body: impl FnOnce(&Arc<Comm>) -> Result<()>) -> c_int {
    guard(call, Subject::Comm(comm), || {
        state::require_running()?;
        body(&*comm.get("comm")?)
    })
}

#[inline(always)]
fn guard(call: Call, subject: Subject, body: impl FnOnce() -> Result<()>) -> c_int {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => MPI_SUCCESS,
        Ok(Err(error)) => errhandler::raise(call, subject, error),
        Err(panic) => panicked(call, panic),
    }
}
// ANCHOR_END: on_comm

/// Runs a call on a window.
pub fn on_window(call: Call, win: MPI_Win, body: impl FnOnce(&Window) -> Result<()>) -> c_int {
    let subject = if win.find().is_some() { Subject::Window } else { Subject::Nothing };
    guard(call, subject, || {
        state::require_running()?;
        body(win.get("win")?.as_ref())
    })
}

/// Runs a call that names no communicator.
#[inline(always)]
pub fn while_running(call: Call, body: impl FnOnce() -> Result<()>) -> c_int {
    guard(call, Subject::Nothing, || state::require_running().and_then(|()| body()))
}

/// Runs a call that is allowed before `MPI_Init` and after `MPI_Finalize` too.
pub fn at_any_time(call: Call, body: impl FnOnce() -> Result<()>) -> c_int {
    guard(call, Subject::Nothing, body)
}

/// A panic is a bug of ours and may have left anything half done, so no handler may resume from it.
#[cold]
fn panicked(call: Call, panic: Box<dyn Any + Send>) -> ! {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    state::abort(
        format!("{}: {text} (MPI_ERR_INTERN: a bug in Glass MPI)", call.name),
        MPI_ERR_INTERN,
    )
}
