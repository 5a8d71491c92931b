//! The thread level that the program asked for, and a lock that costs nothing below the highest.
//!
//! Open MPI: `OPAL_THREAD_LOCK`, which likewise locks only under `MPI_THREAD_MULTIPLE`.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::abi::*;

static LEVEL: AtomicI32 = AtomicI32::new(MPI_THREAD_SINGLE);

pub fn set_level(level: c_int) {
    LEVEL.store(level, Relaxed);
}

#[inline]
pub fn level() -> c_int {
    LEVEL.load(Relaxed)
}

/// Whether two threads may be inside the library at the same moment.
#[inline]
pub fn may_call_at_once() -> bool {
    level() == MPI_THREAD_MULTIPLE
}

/// A panic ends the job, so nobody goes on to use what it left behind.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Data that only the program's own calls touch, and never the progress thread.
pub struct CallersOnly<T> {
    value: UnsafeCell<T>,
    mutex: Mutex<()>,
    /// Catches most programs that break their promise, for the price of a plain load and store.
    in_use: AtomicBool,
}

// SAFETY: `with` locks, unless the program has promised that its calls do not overlap.
unsafe impl<T: Send> Sync for CallersOnly<T> {}

impl<T> CallersOnly<T> {
    pub const fn new(value: T) -> Self {
        Self {
            value: UnsafeCell::new(value),
            mutex: Mutex::new(()),
            in_use: AtomicBool::new(false),
        }
    }

    /// `action` must not block, nor run the program's code.
    #[inline(always)]
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let _locked = may_call_at_once().then(|| lock(&self.mutex));
        if self.in_use.load(Acquire) {
            calls_overlap();
        }
        self.in_use.store(true, Relaxed);
        // SAFETY: no other thread is here, by the lock or by the program's promise.
        let result = action(unsafe { &mut *self.value.get() });
        self.in_use.store(false, Release);
        result
    }
}

#[cold]
fn calls_overlap() -> ! {
    let message =
        "two threads are in MPI calls at once; ask MPI_Init_thread for MPI_THREAD_MULTIPLE";
    crate::state::abort(message.into(), MPI_ERR_OTHER)
}
