//! Grades the halo exchange on the real runtime. `lab rank halo` is one trial, under mpirun.

use glassmpi::mca::parse;
use glassmpi::{PlugIns, World};
use glassmpi_labs::exercises::Answers;
use glassmpi_labs::exercises::given::halo::{Exchange, Strip};
use glassmpi_tools::units::count;

use super::{Case, Exercise, on_the_runtime, trying};
use crate::Result;

const STEPS: usize = 3;

/// Above every BTL's eager limit.
const LONG: usize = 50_000;

pub(super) static EXERCISE: Exercise = Exercise {
    name: "halo",
    cases: &[
        Case {
            name: "short edges",
            run: |answers| trials(answers, &[1, 2, 3, 4], &[0, 1, 10], ""),
            hint: "A rank's right edge becomes its right-hand neighbour's left halo. With two \
                   ranks both neighbours are the same rank, and only the tags tell the edges apart.",
        },
        Case {
            name: "long edges",
            run: |answers| trials(answers, &[2, 4], &[LONG], ""),
            hint: "A long send waits for its receive. See who waits for whom: \
                   cargo run --bin lab -- rank halo",
        },
        Case {
            name: "odd rank counts",
            run: |answers| trials(answers, &[1, 3, 5], &[LONG], ""),
            hint: "A lone rank is its own neighbour, and an odd ring has two even ranks side by \
                   side. Is there a call that sends and receives at once?",
        },
        Case {
            name: "shuffled schedules",
            run: |answers| {
                let seeds = ["1", "2", "3"];
                seeds.iter().try_for_each(|seed| trials(answers, &[2, 4], &[1, LONG], seed))
            },
            hint: "Make the other cases pass first. Then: a neighbour may be a step ahead, so name \
                   the source and the tag of each receive.",
        },
    ],
};

fn trials(answers: &Answers, ranks: &[usize], lengths: &[usize], seed: &str) -> Result<()> {
    let schedule = if seed.is_empty() { String::new() } else { format!(", chaos seed {seed}") };
    for &ranks in ranks {
        for &cells in lengths {
            trying(format!(
                "{}, edges of {}{schedule}",
                count(ranks, "rank"),
                count(cells, "cell")
            ));
            let (settings, exchange) = ([("btl_base_chaos_seed", seed)], answers.halo);
            on_the_runtime(ranks, &settings, PlugIns::default(), move |world| {
                trial(world, exchange, cells)
            })?;
        }
    }
    Ok(())
}

fn trial(world: &World, exchange: Exchange, cells: usize) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    for step in 0..STEPS {
        let edge = |rank: usize, side: usize| {
            let first = ((step * size + rank) * 2 + side) * cells;
            Vec::from_iter((first..first + cells).map(|cell| cell as f64))
        };
        let (left_halo, right_halo) = (vec![-1.0; cells], vec![-1.0; cells]);
        let mut strip =
            Strip { left_edge: edge(rank, 0), right_edge: edge(rank, 1), left_halo, right_halo };
        exchange(world, &mut strip)?;
        if strip.left_halo != edge(left, 1) {
            return Err(format!("its left halo is not the right edge of rank {left}").into());
        } else if strip.right_halo != edge(right, 0) {
            return Err(format!("its right halo is not the left edge of rank {right}").into());
        } else if (strip.left_edge, strip.right_edge) != (edge(rank, 0), edge(rank, 1)) {
            return Err("its own edges have changed".into());
        }
    }
    let sent = (0..size).map(|peer| Ok(world.route(peer)?.bytes)).sum::<Result<u64>>()?;
    let (sent, needed) = (sent as usize / STEPS, 2 * cells * size_of::<f64>());
    if sent > needed {
        return Err(format!("it sends {sent} bytes a step, but two edges are {needed}").into());
    }
    Ok(())
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The length of an edge
    #[arg(long, default_value_t = LONG, value_parser = |text: &str| parse::number(text, 0..=1 << 24))]
    cells: usize,
    #[command(flatten)]
    launch: glassmpi_launcher::Options,
}

/// Alone, it starts its own ranks.
pub fn run(args: &Args) -> std::process::ExitCode {
    glassmpi_labs::self_launch::run(&args.launch, 2, |world| {
        trial(world, Answers::chosen()?.halo, args.cells)?;
        println!("rank {}: both halos are right", world.rank());
        Ok(())
    })
}
