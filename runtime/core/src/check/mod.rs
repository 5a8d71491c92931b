//! The checker: it stands beside the path of a message, and says what is wrong with a program.
//!
//! No rank can see a deadlock. Each only tells mpirun what it is waiting for ([`watcher`]), and
//! mpirun draws the conclusion. Invariant: with `mpi_check=basic` a call that does not wait long
//! runs no code from here. Open MPI has no checker; MUST is one that wraps it from outside.

mod communicators;
mod leftovers;
mod testimony;
mod threads;
mod watcher;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use communicators::{Communicators, Registration};

use crate::Result;
use crate::mca::{Component, Param, parse};
use crate::progress::Engine;

/// How much is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Nothing.
    Off,
    /// What costs a message nothing.
    Basic,
    /// Everything.
    Strict,
}

/// How much is checked.
pub static LEVEL: Param<Level> = Param {
    name: "mpi_check",
    default: "basic",
    help: "`basic` reports deadlocks, and warns at finalize of messages and requests that were \
           left behind. `strict`, which `mpirun --check` sets, also ends the job for bugs that \
           happen to work, and is much slower. `off` lets a stuck job hang.",
    parse: |text| {
        use Level::*;
        parse::choice(text, &[("off", Off), ("basic", Basic), ("strict", Strict)])
    },
};

pub(crate) static COMPONENT: Component = Component {
    framework: "mpi",
    name: "check",
    about: "reports deadlocks and other bugs in the program",
    params: &[&LEVEL],
};

/// One rank's checker.
pub struct Checker {
    level: Level,
    engine: Arc<Engine>,
    communicators: Communicators,
    is_funneled: AtomicBool,
    is_finalizing: AtomicBool,
    /// Each task that is not a collective holds a clone, so the count says whether there are any.
    other_tasks: Arc<()>,
}

impl Checker {
    pub(crate) fn start(engine: &Arc<Engine>) -> Result<Arc<Self>> {
        let checker = Arc::new(Self {
            level: engine.job.params.get(&LEVEL),
            engine: engine.clone(),
            communicators: Communicators::default(),
            is_funneled: false.into(),
            is_finalizing: false.into(),
            other_tasks: Arc::new(()),
        });
        if checker.level != Level::Off {
            watcher::spawn(&checker)?;
        }
        Ok(checker)
    }

    /// The program has promised that only one thread calls, so its others cannot end a wait.
    pub fn only_one_thread_calls(&self) {
        self.is_funneled.store(true, Relaxed);
    }

    pub(crate) fn begin_finalizing(&self) {
        self.is_finalizing.store(true, Relaxed);
    }

    /// Marks work that may answer any message, so that its rank is stuck only if all ranks are.
    pub(crate) fn as_other_task<F: Future>(
        &self,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let mark = self.other_tasks.clone();
        async move {
            let _mark = mark;
            work.await
        }
    }
}
