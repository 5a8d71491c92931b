//! Error handlers, and the choice of the one that hears of an error.
//!
//! Open MPI: `ompi/errhandler`.

use std::cell::RefCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use glassmpi::trace::Call;

use crate::abi::*;
use crate::error::{Error, Result};
use crate::handle::object;
use crate::state;

/// `MPI_Comm_errhandler_function`. We pass the message as its first optional argument.
pub type HandlerFunction = unsafe extern "C" fn(*mut MPI_Comm, *mut c_int, ...);

/// A handler of the program's own. Its handle stays the same wherever it is asked for.
pub struct Errhandler {
    function: HandlerFunction,
    /// The program's copies of the handle, and the communicators that use it.
    holders: AtomicUsize,
}

object!(Errhandler, "error handler", MPI_ERRHANDLER_NULL, MPI_ERR_ERRHANDLER);

/// One claim on a handler, which keeps its handle valid.
pub struct Held(MPI_Errhandler);

impl Held {
    pub fn create(function: HandlerFunction) -> Result<MPI_Errhandler> {
        MPI_Errhandler::new(Errhandler { function, holders: 1.into() })
    }

    pub fn new(handle: MPI_Errhandler) -> Result<Self> {
        if !is_built_in(handle) {
            handle.get("errhandler")?.holders.fetch_add(1, Relaxed);
        }
        Ok(Self(handle))
    }

    /// Takes over the program's claim, in order to drop it.
    pub fn from_program(handle: MPI_Errhandler) -> Result<Self> {
        if !is_built_in(handle) {
            handle.get("errhandler")?;
        }
        Ok(Self(handle))
    }

    /// Hands the claim to the program.
    pub fn into_program(self) -> MPI_Errhandler {
        std::mem::ManuallyDrop::new(self).0
    }

    pub fn handle(&self) -> MPI_Errhandler {
        self.0
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let release = |holders: &AtomicUsize| holders.fetch_sub(1, AcqRel);
        if self.0.find().is_some_and(|handler| release(&handler.holders) == 1) {
            drop(self.0.free("errhandler"));
        }
    }
}

fn is_built_in(handle: MPI_Errhandler) -> bool {
    [MPI_ERRORS_ARE_FATAL, MPI_ERRORS_ABORT, MPI_ERRORS_RETURN].contains(&handle)
}

/// What a failed call was about.
#[derive(Clone, Copy)]
pub enum Subject {
    Comm(MPI_Comm),
    /// A window's handler is always `MPI_ERRORS_ARE_FATAL`.
    Window,
    Nothing,
}

thread_local! {
    /// A code is a bare class, so that programs can compare it. Its words are kept here.
    static LATEST: RefCell<Option<(c_int, String)>> = const { RefCell::new(None) };
}

/// What `MPI_Error_string` says: the class, and this thread's latest error if it was of that class.
pub fn explain(code: c_int) -> Option<String> {
    let class = describe(code)?;
    let latest = LATEST.try_with(|latest| latest.borrow().clone()).ok().flatten();
    Some(match latest {
        Some((latest, message)) if latest == code => format!("{message} ({class})"),
        _ => class.to_owned(),
    })
}

// ANCHOR: raise
/// Tells the right handler of an error. If that returns, so does this, with the error's code.
#[cold]
pub fn raise(call: Call, subject: Subject, error: Error) -> c_int {
    crate::check::withdraw();
    let message = format!("{}: {}", call.name, error.message);
    let _ = LATEST.try_with(|latest| latest.replace(Some((error.class, message.clone()))));
    let (mut comm, handler) = handler_for(error.comm.map_or(subject, Subject::Comm));
    if let Some(function) = handler.find().map(|handler| handler.function) {
        let (mut code, message) =
            (error.class, std::ffi::CString::new(message).unwrap_or_default());
        // SAFETY: the program gave this function for just this call.
        unsafe {
            function(&raw mut comm, &raw mut code, message.as_ptr(), std::ptr::null::<c_char>())
        };
    } else if handler != MPI_ERRORS_RETURN {
        let class = describe(error.class).unwrap_or("a code of the program's own");
        state::abort(format!("{message} ({class})"), error.class);
    }
    error.class
}
// ANCHOR_END: raise

/// An error that has no communicator belongs to `MPI_COMM_SELF`. Before MPI 4.0 it belonged to
/// `MPI_COMM_WORLD`, so that is where it goes until the program gives `MPI_COMM_SELF` a handler.
fn handler_for(subject: Subject) -> (MPI_Comm, MPI_Errhandler) {
    let fatal = (MPI_COMM_NULL, MPI_ERRORS_ARE_FATAL);
    let chosen = |comm: MPI_Comm| Some((comm, comm.find()?.errhandler()?));
    match subject {
        _ if state::require_running().is_err() => fatal,
        Subject::Window => fatal,
        Subject::Comm(comm) if comm.find().is_some() => chosen(comm).unwrap_or(fatal),
        _ => chosen(MPI_COMM_SELF).or_else(|| chosen(MPI_COMM_WORLD)).unwrap_or(fatal),
    }
}
