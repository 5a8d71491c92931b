//! What only the C interface can tell the checker, and the bugs that only C lets a program have.
//!
//! Invariant: unless `mpi_check` is `strict`, each hook costs one test of a flag.
//! Open MPI: `memchecker`, which needs Valgrind.

mod buffers;
mod handles;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use buffers::{about_to_receive, completing, forget, watch};
use glassmpi::check::{self, Declared, declare};
use glassmpi::raw::Runtime;
pub use handles::{freed, made};

use crate::abi::*;
use crate::datatype::Signature;
use crate::threads::{self, lock};

static IS_STRICT: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn is_strict() -> bool {
    IS_STRICT.load(Relaxed)
}

pub fn after_init(runtime: &Runtime) {
    IS_STRICT.store(runtime.checker().is_strict(), Relaxed);
    if threads::level() <= MPI_THREAD_FUNNELED {
        runtime.checker().only_one_thread_calls();
    }
}

pub fn before_finalize(runtime: &Runtime) {
    runtime.checker().program_holds(crate::request::active());
    handles::warn_of_leaks(runtime.job());
}

/// Declares the type of the send that this thread starts next.
#[inline(always)]
pub fn sends(datatype: MPI_Datatype) {
    if is_strict() {
        declare(|next| next.send = Some(described(datatype)));
    }
}

#[inline(always)]
pub fn receives(datatype: MPI_Datatype) {
    if is_strict() {
        declare(|next| next.receive = Some(described(datatype)));
    }
}

/// Either may be an argument that does not count on this rank, and so names nothing.
#[inline(always)]
pub fn collective(send: MPI_Datatype, receive: MPI_Datatype) {
    if is_strict() {
        declare(|next| next.collective = [send, receive].map(described));
    }
}

/// Takes back what was declared, for a call that has failed or that only prepares a transfer.
pub fn withdraw() -> Option<Declared> {
    is_strict().then(|| declare(std::mem::take))
}

#[inline]
pub fn declare_again(declared: &Option<Declared>) {
    declared.iter().for_each(|declared| declare(|next| *next = declared.clone()));
}

/// `None` for packed data, which the standard lets match any type.
#[cold]
fn described(handle: MPI_Datatype) -> Option<check::Datatype> {
    let datatype = handle.find()?;
    let name = String::from_utf8_lossy(&lock(&datatype.name)).into_owned();
    let signature = translated(&datatype.map.signature)?;
    Some(check::Datatype { name: (!name.is_empty()).then_some(name), signature })
}

fn translated(signature: &Signature) -> Option<check::Signature> {
    use check::Signature::{Basic, Repeated};
    match *signature {
        Signature::Basic(basic, _) if basic.name == "MPI_PACKED" => None,
        Signature::Basic(basic, times) => {
            Some(Repeated(vec![Basic { name: basic.name, size: basic.size }], times))
        }
        Signature::Parts(ref parts, times) => {
            Some(Repeated(parts.iter().map(translated).collect::<Option<_>>()?, times))
        }
    }
}
