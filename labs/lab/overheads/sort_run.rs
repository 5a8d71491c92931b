//! The times of one launch of the bucket sort, read from what it prints for people.
//!
//! The C version prints the same table, so one reader serves every MPI.

use crate::Result;
use crate::harness::{Ran, median};

/// In milliseconds. What another MPI cannot tell us is not a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortRun {
    pub first: f64,
    pub second: f64,
    /// The first repetition minus the second.
    pub gap: f64,
    /// How long the runtime says that it was making connections, in the first repetition.
    pub connecting: f64,
    /// From the last rank's call of init until the last return from it.
    pub init: f64,
    pub wall: f64,
    /// mpirun's wall time minus the program's total.
    pub creation: f64,
}

impl SortRun {
    pub fn of(ran: &Ran) -> Result<Self> {
        let init = ran.reports().map_or(f64::NAN, |reports| reports.startup.wire_up * 1e3);
        Self::read(&ran.stdout, ran.wall_seconds * 1e3, init)
            .ok_or(format!("the sort did not print its times, but this:\n{}", ran.stdout).into())
    }

    fn read(output: &str, wall: f64, init: f64) -> Option<Self> {
        let rows = output.lines().filter(|line| line.contains('|'));
        let rows: Vec<Vec<&str>> =
            rows.map(|row| row.split('|').map(str::trim).collect()).collect();
        let cell = |repetition: usize, heading| -> Option<f64> {
            let column = rows.first()?.iter().position(|&name| name == heading)?;
            rows.get(repetition)?.get(column)?.parse().ok()
        };
        let total = output.lines().find_map(|line| line.strip_prefix("program total: "))?;
        let total: f64 = total.trim_end_matches(" ms").parse().ok()?;
        let (first, second) = (cell(1, "total")?, cell(2, "total")?);
        let connecting = cell(1, "connecting").unwrap_or(f64::NAN);
        let (gap, creation) = (first - second, wall - total);
        Some(Self { first, second, gap, connecting, init, wall, creation })
    }

    /// Each figure's own median.
    pub fn typical(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure));
        Self {
            first: of(|run| run.first),
            second: of(|run| run.second),
            gap: of(|run| run.gap),
            connecting: of(|run| run.connecting),
            init: of(|run| run.init),
            wall: of(|run| run.wall),
            creation: of(|run| run.creation),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_differences_are_those_of_the_printed_times() {
        let output = "a title\n repetition | total | connecting\n---+---+---\n 1 | 5.0 | 2.5\n \
                      2 | 1.5 | 0.0\nprogram total: 8.000 ms\n";
        let (first, second, connecting, init, wall) = (5.0, 1.5, 2.5, 1.0, 20.0);
        let expected = SortRun { first, second, gap: 3.5, connecting, init, wall, creation: 12.0 };
        assert_eq!(SortRun::read(output, wall, init), Some(expected));
        assert_eq!(SortRun::read(&output.replace("2 | 1.5 | 0.0", ""), wall, init), None);
    }
}
