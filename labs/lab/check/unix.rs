//! Grades the BTL with the checks that the built-in ones must pass, and then under the real PML.

use glassmpi::btl::conformance::Check;
use glassmpi_labs::exercises::Answers;

use super::{Case, Exercise, NO_TIME_LIMIT, noise, on_the_runtime, trying};
use crate::Result;

/// Real threads run in another order each time.
const REPEATS: usize = 10;

pub static EXERCISE: Exercise = Exercise {
    name: "unix",
    cases: &[
        Case {
            name: "a burst of frames",
            run: |it| keeps(it, Check::SATISFIED, "rank 0 sends 50 frames of 1 byte, and waits"),
            hint: "One read may bring many frames. If `poll` leaves any in your buffer, no socket \
                   will wake the rank for them, so `arm` must answer `NotNow`.",
        },
        Case {
            name: "whole and in order",
            run: |it| keeps(it, Check::ORDER, "each sends short and long frames to each"),
            hint: "A stream has no borders, so send each frame's length first. A write may take \
                   only part of a frame, and a read may end in the middle of one.",
        },
        Case {
            name: "a full socket",
            run: |it| {
                keeps(it, Check::FULL, "rank 0 sends until it is told Full, then rank 1 reads")
            },
            hint: "Answer `Full` while part of an earlier frame is left over. Write that in \
                   `poll`, count it as something happening, and have `arm` watch for room.",
        },
        Case {
            name: "empty and large",
            run: |answers| under_the_pml(answers, ""),
            hint: "These ranks sleep whenever they can. Does everything that `poll` could do wake \
                   them, and does `has_unsent` own up to what is left over?",
        },
        Case {
            name: "shuffled schedules",
            run: |answers| ["1", "2", "3"].iter().try_for_each(|seed| under_the_pml(answers, seed)),
            hint: "A frame that you refuse will be offered again, so keep none of it.",
        },
    ],
};

fn keeps(answers: &'static Answers, check: Check, story: &str) -> Result<()> {
    for _ in 0..REPEATS {
        trying(format!("{} ranks: {story}", check.ranks));
        check.run(&answers.unix, NO_TIME_LIMIT)?;
    }
    Ok(())
}

fn under_the_pml(answers: &'static Answers, seed: &str) -> Result<()> {
    let settings =
        [("btl", "self,unix"), ("progress_wait", "block"), ("btl_base_chaos_seed", seed)];
    let schedule = if seed.is_empty() { String::new() } else { format!(", chaos seed {seed}") };
    for bytes in [0, 1, 70_000, 3_000_001] {
        for ranks in [2, 3] {
            trying(format!("{ranks} ranks pass {bytes} bytes round a ring{schedule}"));
            on_the_runtime(ranks, &settings, answers.plug_ins(), move |world| {
                let (rank, mut heard) = (world.rank(), vec![0; bytes]);
                let (left, right) = ((rank + ranks - 1) % ranks, (rank + 1) % ranks);
                world.sendrecv(&noise(rank, bytes), right, 0, &mut heard, left, 0)?;
                if heard != noise(left, bytes) {
                    return Err(format!("the bytes from rank {left} are wrong").into());
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}
