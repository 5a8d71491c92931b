//! The checker: it stands beside the path of a message, and says what is wrong with a program.
//!
//! No rank can see a deadlock. Each only tells mpirun what it is waiting for (in `watcher`), and
//! mpirun draws the conclusion. Invariant: with `mpi_check=basic` a call that does not wait long
//! runs no code from here. Open MPI has no checker; MUST is one that wraps it from outside.

mod communicators;
mod leftovers;
mod strict;
mod testimony;
mod threads;
mod watcher;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub(crate) use communicators::{Communicators, Registration};
use strict::Labels;
pub use strict::{Datatype, Declared, Signature, declare};

use crate::Result;
use crate::mca::{Component, Param, parse};
use crate::pml::RequestId;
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
    /// Only under `mpi_check=strict`.
    labels: Option<Arc<Labels>>,
    /// See [`Self::program_holds`].
    held: Mutex<Option<Vec<Option<RequestId>>>>,
    is_funneled: AtomicBool,
    is_finalizing: AtomicBool,
    /// Each task that is not a collective holds a clone, so the count says whether there are any.
    other_tasks: Arc<()>,
}

impl Checker {
    pub(crate) fn start(engine: &Arc<Engine>) -> Result<Arc<Self>> {
        let (job, level) = (&engine.job, engine.job.params.get(&LEVEL));
        let labels = (level == Level::Strict).then(|| Arc::new(Labels::new(job.clone())));
        if let Some(labels) = &labels {
            engine.with(|pml| pml.set_observer(labels.clone()));
            if !job.has_control_socket() {
                job.notice_for_all(format!(
                    "{} needs Glass MPI's own mpirun to report a deadlock, so a program that \
                     relies on eager buffering will just hang",
                    job.params.setting(&LEVEL)
                ));
            }
        }
        let checker = Arc::new(Self {
            level,
            labels,
            held: Mutex::default(),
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

    /// Whether `mpi_check` is `strict`.
    #[inline]
    pub fn is_strict(&self) -> bool {
        self.level == Level::Strict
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
        let (mark, is_strict) = (self.other_tasks.clone(), self.is_strict());
        async move {
            let (_mark, mut work) = (mark, std::pin::pin!(work));
            // It runs on any thread, which may have declared a call of the program's already.
            let poll = |context: &mut std::task::Context<'_>| {
                let theirs = is_strict.then(|| declare(std::mem::take));
                let polled = work.as_mut().poll(context);
                theirs.into_iter().for_each(|theirs| declare(|declared| *declared = theirs));
                polled
            };
            std::future::poll_fn(poll).await
        }
    }
}
