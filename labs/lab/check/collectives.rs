//! Grades the three collectives in the simulator, which counts their rounds and bytes.

use glassmpi::Rank;
use glassmpi::coll::plug_in::Peers;
use glassmpi::coll::simulator::{Outcome, Sends, Simulator};
use glassmpi::coll::{Blocks, Reduction};
use glassmpi_labs::exercises::Answers;
use glassmpi_tools::units::count;

use super::{Case, Exercise, noise, trying};
use crate::Result;

const POWERS_OF_TWO: &[usize] = &[1, 2, 4, 8, 16, 32];
const OTHER_COUNTS: &[usize] = &[3, 5, 6, 7, 9, 12, 13, 31, 33];
const ALL_COUNTS: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 31, 32, 33];

const SIZES: &str = "A buffer may be empty, or too long for the stack. Take each length from it.";
const WAITING: &str = "A long send waits for its receive, so ranks that all send first wait for \
                       ever. `sendrecv` starts both at once.";

pub static ALLGATHER: Exercise = Exercise {
    name: "allgather",
    cases: &[
        Case {
            name: "powers of two",
            run: |answers| each(POWERS_OF_TWO, |trial| allgather(answers, trial)),
            hint: "In step s you send the block of the rank s places to your left, and receive \
                   that of the next one along.",
        },
        Case {
            name: "other rank counts",
            run: |answers| each(OTHER_COUNTS, |trial| allgather(answers, trial)),
            hint: "A `usize` cannot go below zero: add the size before you subtract.",
        },
        Case { name: "empty and large", run: |answers| sizes(answers, allgather), hint: SIZES },
        Case { name: "shuffled schedules", run: |it| shuffled(it, allgather), hint: WAITING },
        Case {
            name: "rounds and bytes",
            run: |answers| each(ALL_COUNTS, |trial| costs_as_a_ring(answers, trial)),
            hint: "Take p - 1 steps. In each, send one block to rank + 1.",
        },
    ],
};

pub static BCAST: Exercise = Exercise {
    name: "bcast",
    cases: &[
        Case {
            name: "powers of two",
            run: |answers| each(POWERS_OF_TWO, |trial| bcast(answers, trial)),
            hint: "Each rank but the root receives exactly once, and before it sends.",
        },
        Case {
            name: "other rank counts",
            run: |answers| each(OTHER_COUNTS, |trial| bcast(answers, trial)),
            hint: "In the last round some ranks have nobody left to send to.",
        },
        Case {
            name: "any root",
            run: |answers| each_root(|trial| bcast(answers, trial)),
            hint: "Number the ranks from the root, and convert back for each send and receive.",
        },
        Case { name: "empty and large", run: |answers| sizes(answers, bcast), hint: SIZES },
        Case { name: "shuffled schedules", run: |it| shuffled(it, bcast), hint: WAITING },
        Case {
            name: "rounds and bytes",
            run: |answers| each_root(|trial| costs_as_a_tree(answers, trial)),
            hint: "Every rank that has the data must send in every round. Serve first the child \
                   that has the most ranks still to serve.",
        },
    ],
};

pub static ALLREDUCE: Exercise = Exercise {
    name: "allreduce",
    cases: &[
        Case {
            name: "powers of two",
            run: |answers| each(POWERS_OF_TWO, |trial| sum(answers, trial)),
            hint: "In round k your partner is rank ^ (1 << k). Receive into a second buffer.",
        },
        Case {
            name: "other rank counts",
            run: |answers| each(OTHER_COUNTS, |trial| sum(answers, trial)),
            hint: "Let the ranks that are too many hand their vectors in first, sit out, and be \
                   told the result.",
        },
        Case {
            name: "order of operands",
            run: |answers| each(ALL_COUNTS, |trial| allreduce(answers, trial, &composition())),
            hint: "This operation is not commutative. Put the lower ranks' part on the left, and \
                   combine only runs of ranks that are next to each other.",
        },
        Case { name: "empty and large", run: |answers| sizes(answers, sum), hint: SIZES },
        Case { name: "shuffled schedules", run: |it| shuffled(it, sum), hint: WAITING },
        Case {
            name: "rounds and bytes",
            run: |answers| each(ALL_COUNTS, |trial| costs_as_doubling(answers, trial)),
            hint: "A reduce and then a broadcast take twice the rounds. Let both partners send \
                   at once, and both combine.",
        },
    ],
};

#[derive(Clone, Copy)]
struct Trial {
    simulator: Simulator,
    bytes: usize,
    root: Rank,
}

/// A run whose results were right.
type Ran = Outcome<Vec<u8>>;
type Collective = fn(&Answers, Trial) -> Result<Ran>;

impl Trial {
    fn on(ranks: usize) -> Self {
        Self { simulator: Simulator { ranks, sends: Sends::Eager, seed: 0 }, bytes: 24, root: 0 }
    }

    fn announce(self, detail: &str) {
        let Simulator { ranks, sends, seed } = self.simulator;
        let schedule = match sends {
            Sends::Eager => String::new(),
            Sends::Synchronous => format!(", schedule {seed}, each send waits for its receive"),
        };
        trying(format!("{}, {} bytes{detail}{schedule}", count(ranks, "rank"), self.bytes));
    }
}

fn each<T>(counts: &[usize], run: impl Fn(Trial) -> Result<T>) -> Result<()> {
    counts.iter().try_for_each(|&ranks| run(Trial::on(ranks)).map(drop))
}

fn each_root<T>(run: impl Fn(Trial) -> Result<T>) -> Result<()> {
    each(ALL_COUNTS, |trial| {
        (0..trial.simulator.ranks).try_for_each(|root| run(Trial { root, ..trial }).map(drop))
    })
}

fn sizes(answers: &Answers, collective: Collective) -> Result<()> {
    [0, 8, (1 << 20) + 8].into_iter().try_for_each(|bytes| {
        each(&[1, 2, 3, 4], |trial| collective(answers, Trial { bytes, ..trial }))
    })
}

fn shuffled(answers: &Answers, collective: Collective) -> Result<()> {
    each(ALL_COUNTS, |trial| {
        (1..=8).try_for_each(|seed| {
            let simulator = Simulator { sends: Sends::Synchronous, seed, ..trial.simulator };
            collective(answers, Trial { simulator, ..trial }).map(drop)
        })
    })
}

fn allgather(answers: &Answers, trial: Trial) -> Result<Ran> {
    trial.announce(" a block");
    let (ranks, bytes) = (trial.simulator.ranks, trial.bytes);
    let ran = trial.simulator.run(async |comm| {
        let (comm, mut all) = (Peers::of(comm), vec![0; ranks * bytes]);
        let mut blocks = Blocks::even(&mut all, ranks)?;
        blocks.block_mut(comm.rank()).copy_from_slice(&noise(comm.rank(), bytes));
        (answers.allgather)(comm, blocks).await?;
        Ok(all)
    })?;
    for (rank, all) in ran.results.iter().enumerate() {
        let is_wrong = |&block: &Rank| all[block * bytes..][..bytes] != noise(block, bytes);
        if let Some(block) = (0..ranks).find(is_wrong) {
            return Err(format!("rank {rank} ends without the right data in block {block}").into());
        }
    }
    Ok(ran)
}

fn bcast(answers: &Answers, trial: Trial) -> Result<Ran> {
    trial.announce(&format!(", root {}", trial.root));
    let ran = trial.simulator.run(async |comm| {
        let comm = Peers::of(comm);
        let mut buffer = noise(comm.rank(), trial.bytes);
        (answers.bcast)(comm, &mut buffer, trial.root).await?;
        Ok(buffer)
    })?;
    all_hold(ran, &noise(trial.root, trial.bytes), "the root's data")
}

fn sum(answers: &Answers, trial: Trial) -> Result<Ran> {
    allreduce(answers, trial, &Reduction::builtin("sum", u64::wrapping_add))
}

/// `[a, b]` is the function x -> ax + b, with a made odd so that no factor wipes out the others.
fn composition() -> Reduction {
    Reduction::elementwise(false, |[a, b]: [u32; 2], [c, d]: [u32; 2]| {
        [(a | 1).wrapping_mul(c | 1), (a | 1).wrapping_mul(d).wrapping_add(b)]
    })
}

fn allreduce(answers: &Answers, trial: Trial, op: &Reduction) -> Result<Ran> {
    trial.announce("");
    let ran = trial.simulator.run(async |comm| {
        let comm = Peers::of(comm);
        let mut vector = noise(comm.rank(), trial.bytes);
        (answers.allreduce)(comm, &mut vector, op).await?;
        Ok(vector)
    })?;
    let mut expected = noise(0, trial.bytes);
    for rank in 1..trial.simulator.ranks {
        op.apply_to_left(&mut expected, &noise(rank, trial.bytes));
    }
    all_hold(ran, &expected, "every rank's vector, combined once each and in order")
}

fn all_hold(ran: Ran, expected: &[u8], what: &str) -> Result<Ran> {
    match ran.results.iter().position(|result| result != expected) {
        Some(rank) => Err(format!("rank {rank} does not end with {what}").into()),
        None => Ok(ran),
    }
}

fn costs_as_a_ring(answers: &Answers, trial: Trial) -> Result<()> {
    let (ran, p) = (allgather(answers, trial)?, trial.simulator.ranks);
    if let Some((from, to)) = ran.pairs.iter().find(|&&(from, to)| to != (from + 1) % p) {
        return Err(format!("rank {from} sends to rank {to}, not its right-hand neighbour").into());
    }
    within(&ran, trial, p - 1, p * (p - 1))
}

fn costs_as_a_tree(answers: &Answers, trial: Trial) -> Result<()> {
    let p = trial.simulator.ranks;
    within(&bcast(answers, trial)?, trial, p.next_power_of_two().ilog2() as usize, p - 1)
}

fn costs_as_doubling(answers: &Answers, trial: Trial) -> Result<()> {
    let p = trial.simulator.ranks;
    let rounds = p.ilog2() as usize + if p.is_power_of_two() { 0 } else { 2 };
    within(&sum(answers, trial)?, trial, rounds, p * rounds)
}

fn within(Ran { cost, .. }: &Ran, trial: Trial, rounds: usize, messages: usize) -> Result<()> {
    for (what, taken, enough) in [
        ("rounds", cost.rounds, rounds),
        ("messages", cost.messages, messages),
        ("bytes one after another", cost.serial_bytes, rounds * trial.bytes),
        ("bytes in all", cost.bytes, messages * trial.bytes),
    ] {
        if taken > enough {
            let problem = format!("it takes {taken} {what}, and may take {enough}");
            return Err(format!("the result is right, but {problem}").into());
        }
    }
    Ok(())
}
