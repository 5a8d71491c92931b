//! `lab check`: grades the exercises in `labs/exercises`.
//!
//! An exercise has a few *cases*, each worth a point. A case is a series of *trials*, smallest
//! first, and stops at the first that fails. Invariant: no verdict depends on speed.

mod collectives;
pub mod halo;
mod matching;
mod rendezvous;
mod report;
mod supervisor;
mod unix;

use std::process::ExitCode;
use std::time::Duration;

use glassmpi::mca::{Params, Setting, Source, parse};
use glassmpi::rte::run_as_threads;
use glassmpi::{PlugIns, World};
use glassmpi_labs::exercises::Answers;
use glassmpi_launcher::table::{self, Format};

use crate::Result;
use report::Graded;
use supervisor::trying;

/// In the book's order.
static EXERCISES: [&Exercise; 7] = [
    &halo::EXERCISE,
    &collectives::ALLGATHER,
    &collectives::BCAST,
    &collectives::ALLREDUCE,
    &matching::EXERCISE,
    &rendezvous::EXERCISE,
    &unix::EXERCISE,
];

/// For ranks that are threads. It is the supervisor that notices a hang.
const NO_TIME_LIMIT: Duration = Duration::from_secs(24 * 3600);

struct Exercise {
    /// Also the name of its starter file, and of its page in the book.
    name: &'static str,
    cases: &'static [Case],
}

struct Case {
    name: &'static str,
    /// Runs the trials, and calls [`trying`] before each.
    run: fn(&'static Answers) -> Result<()>,
    hint: &'static str,
}

#[derive(clap::Args)]
pub struct Args {
    /// halo, allgather, bcast, allreduce, matching, rendezvous or unix, or its number [default: all]
    #[arg(value_parser = Exercise::named)]
    exercise: Option<&'static Exercise>,
    /// Grade the solutions in place of your answers
    #[arg(long)]
    solutions: bool,
    /// How to print the grades: csv has a row for each case, and json has everything
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// A trial has hung once it has computed or slept this long. Waiting for a CPU does not count
    #[arg(long, value_name = "SECONDS", default_value_t = 3)]
    #[arg(value_parser = |text: &str| parse::number(text, 1..=3600))]
    patience: usize,
    /// Run this one case here, as the supervisor's child
    #[arg(long, hide = true, requires = "exercise")]
    case: Option<String>,
}

impl Exercise {
    fn named(text: &str) -> Result<&'static Self, String> {
        let numbered = text.parse::<usize>().ok().and_then(|it| EXERCISES.get(it.checked_sub(1)?));
        let names = EXERCISES.map(|exercise| (exercise.name, exercise));
        numbered.copied().map_or_else(|| parse::choice(text, &names), Ok)
    }

    /// The cases run side by side, so that several hangs take no longer than one.
    fn grade(&'static self, answers: &'static Answers, patience: Duration) -> Result<Graded> {
        let verdicts = std::thread::scope(|scope| {
            let start = |case| scope.spawn(move || supervisor::run(self, case, answers, patience));
            let threads = Vec::from_iter(self.cases.iter().map(start));
            let verdicts = threads.into_iter().map(|it| it.join().expect("it does not panic"));
            verdicts.collect::<std::io::Result<_>>()
        });
        let failures = verdicts.map_err(|error| format!("cannot run {}: {error}", self.name))?;
        Ok(Graded { exercise: self, failures })
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let answers = if args.solutions { Answers::named("solutions") } else { Answers::chosen() }?;
    if let (Some(exercise), Some(name)) = (args.exercise, &args.case) {
        let cases = Vec::from_iter(exercise.cases.iter().map(|case| (case.name, case)));
        return supervisor::be_the_child(parse::choice(name, &cases)?, answers);
    }
    let patience = Duration::from_secs(args.patience as u64);
    let exercises = args.exercise.as_ref().map_or(&EXERCISES[..], std::slice::from_ref);
    let graded = exercises.iter().map(|exercise| exercise.grade(answers, patience));
    let graded = graded.collect::<Result<Vec<_>>>()?;
    table::print(&report::render(&graded, answers.name, args.format))?;
    Ok(if graded.iter().all(Graded::passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs `program` on the real runtime with ranks as threads, and with no parameter of the user's.
fn on_the_runtime(
    ranks: usize,
    settings: &[(&str, &str)],
    plug_ins: PlugIns,
    program: impl Fn(&World) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let settings =
        settings.iter().map(|(name, text)| Setting::new(name, text, Source::CommandLine));
    let params = Params::check(&glassmpi::components(), settings.collect())?;
    let ended = run_as_threads(ranks, &params, NO_TIME_LIMIT, move |job| {
        let world = World::with_plug_ins(job, &plug_ins);
        if let Err(error) = program(&world) {
            world.abort(error.to_string(), 1);
        }
        world.finalize()
    })?;
    Ok(ended.into_iter().collect::<glassmpi::Result<()>>()?)
}

/// `len` bytes that depend on `seed`, and that no shift or repeat leaves the same.
fn noise(seed: usize, len: usize) -> Vec<u8> {
    use rand::{RngCore, SeedableRng};
    let mut bytes = vec![0; len];
    rand::rngs::SmallRng::seed_from_u64(seed as u64).fill_bytes(&mut bytes);
    bytes
}
