//! The exercises. Each file beside this one is a starter for you to finish, and `given` has what
//! they build on. `lab check` grades them, and the book has a page for each.

#![forbid(unsafe_code)]

pub mod given;

// A starter does not use its arguments yet.
#[allow(unused)]
mod allgather;
#[allow(unused)]
mod allreduce;
#[allow(unused)]
mod bcast;
mod halo;
#[allow(unused)]
mod matching;
#[allow(unused)]
mod rendezvous;
#[allow(unused)]
mod unix;

#[cfg_attr(has_solutions, path = "solutions/mod.rs")]
#[cfg_attr(not(has_solutions), path = "given/no_solutions.rs")]
mod solutions;

use glassmpi::PlugIns;
use glassmpi::btl::BtlComponent;
use glassmpi::coll::plug_in::{Allgather, Allreduce, Bcast};
use glassmpi::mca::parse;

/// The variable that makes a program use another set of answers than yours, such as `solutions`.
pub const ANSWERS_VARIABLE: &str = "GLASS_ANSWERS";

/// An answer to each exercise.
#[allow(missing_docs, reason = "the fields are named after the exercises")]
pub struct Answers {
    /// What [`ANSWERS_VARIABLE`] calls this set.
    pub name: &'static str,
    pub halo: given::halo::Exchange,
    pub allgather: Allgather,
    pub bcast: Bcast,
    pub allreduce: Allreduce,
    pub matching: fn() -> Box<dyn given::matching::Matching>,
    pub rendezvous: fn() -> Box<dyn given::rendezvous::Protocol>,
    pub unix: BtlComponent,
}

static YOURS: Answers = Answers {
    name: "yours",
    halo: halo::exchange,
    allgather: |comm, blocks| Box::pin(allgather::ring(comm, blocks)),
    bcast: |comm, buffer, root| Box::pin(bcast::binomial(comm, buffer, root)),
    allreduce: |comm, vector, op| Box::pin(allreduce::recursive_doubling(comm, vector, op)),
    matching: || Box::<matching::Queues>::default(),
    rendezvous: || Box::<rendezvous::Pml>::default(),
    unix: given::sockets::component(|job| given::sockets::open(job, unix::Unix::new)),
};

impl Answers {
    /// Yours, unless [`ANSWERS_VARIABLE`] names others.
    pub fn chosen() -> Result<&'static Self, String> {
        match std::env::var_os(ANSWERS_VARIABLE).filter(|name| !name.is_empty()) {
            None => Ok(&YOURS),
            Some(name) => Self::named(&name.to_string_lossy())
                .map_err(|why| format!("{ANSWERS_VARIABLE}: {why}")),
        }
    }

    /// The set with this name.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let all = [&YOURS].into_iter().chain(solutions::SETS.iter().copied());
        let all = Vec::from_iter(all.map(|set| (set.name, set)));
        if name == "solutions" && !cfg!(has_solutions) {
            return Err("this copy was built without labs/exercises/solutions\n\
                        try: your own answers, or ask your lecturer for that folder"
                .into());
        }
        parse::choice(name, &all)
    }

    /// The answers that can run inside the real runtime.
    pub fn plug_ins(&'static self) -> PlugIns {
        let mut plug_ins = PlugIns::default();
        plug_ins.algorithms.allgather = Some(self.allgather);
        plug_ins.algorithms.bcast = Some(self.bcast);
        plug_ins.algorithms.allreduce = Some(self.allreduce);
        plug_ins.btl = Some(&self.unix);
        plug_ins
    }
}
