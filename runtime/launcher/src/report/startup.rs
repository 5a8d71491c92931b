//! `--report startup`: where a job's wall time went.
//!
//! Invariant: a phase ends when the last rank leaves it, so the phases add up to the total.

use glassmpi::rte::control::Milestones;
use serde::{Deserialize, Serialize};

use crate::row;
use crate::table::{Cell, Format, Table};

/// The phases of a job, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Startup {
    /// From mpirun's start until it, or an agent, forks the last rank.
    pub launch: f64,
    /// From there until the last rank calls init.
    pub exec: f64,
    /// From there until the last rank's init returns.
    pub wire_up: f64,
    /// The longest that any rank then spent making connections.
    pub first_connections: f64,
    /// The rest of the time until the last rank calls finalize.
    pub program: f64,
    /// From there until every rank is gone.
    pub teardown: f64,
    /// All of it.
    pub total: f64,
}

impl Startup {
    /// A program that uses no MPI has no milestones: all from its fork to its exit is its own.
    pub(super) fn divide([began, forked, exited, ended]: [u64; 4], ranks: &[Milestones]) -> Self {
        let latest = |stage: fn(&Milestones) -> u64| ranks.iter().map(stage).max();
        let ended = ended.max(began);
        let mut reached = began;
        let mut until = |time: u64| {
            let from = reached;
            reached = time.clamp(from, ended);
            (reached - from) as f64 / 1e9
        };
        let launch = until(forked);
        let exec = until(latest(|rank| rank.init_entered).unwrap_or(forked));
        let wire_up = until(latest(|rank| rank.init_left).unwrap_or(forked));
        let running = until(latest(|rank| rank.finalize_entered).unwrap_or(exited));
        let connecting = latest(|rank| rank.connecting).unwrap_or(0) as f64 / 1e9;
        let first_connections = connecting.min(running);
        let (program, teardown) = (running - first_connections, until(ended));
        let total = (ended - began) as f64 / 1e9;
        Self { launch, exec, wire_up, first_connections, program, teardown, total }
    }

    /// People get the two warnings as footnotes, and programs as columns.
    pub(super) fn table(&self, emulated: bool, crowded: bool, format: Format) -> Table {
        let time = if crowded { "time (ms)*" } else { "time (ms)" };
        let mut columns = vec![("phase", "phase"), ("time_ms", time), ("percent", "%")];
        columns.extend(match format {
            Format::Table => vec![("meaning", "what happens")],
            _ => vec![("emulated", ""), ("more_ranks_than_cores", "")],
        });
        let mut table = Table::new(columns);
        for (phase, seconds, meaning) in [
            ("launch", self.launch, "mpirun and its agents fork the ranks"),
            ("exec", self.exec, "the program is loaded, and runs up to init"),
            ("wire-up", self.wire_up, "init: the ranks exchange addresses"),
            ("first connections", self.first_connections, "peers are connected at first use"),
            ("program", self.program, "all else between init and finalize"),
            ("teardown", self.teardown, "finalize, and the ranks exit"),
            ("total", self.total, "mpirun's wall time"),
        ] {
            let percent = Cell::Decimal(100.0 * seconds / self.total, 1);
            let mut cells = row![phase, Cell::Decimal(seconds * 1e3, 3), percent];
            cells.extend(if format == Format::Table {
                row![meaning]
            } else {
                row![emulated, crowded]
            });
            table.push(cells);
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const S: u64 = 1_000_000_000;

    fn phases(ranks: &[[u64; 4]]) -> [f64; 7] {
        let milestones = |rank: &[u64; 4]| {
            let [init_entered, init_left, finalize_entered, connecting] = rank.map(|time| time * S);
            Milestones { init_entered, init_left, finalize_entered, connecting }
        };
        let ranks: Vec<_> = ranks.iter().map(milestones).collect();
        let s = Startup::divide([100 * S, 101 * S, 120 * S, 121 * S], &ranks);
        [s.launch, s.exec, s.wire_up, s.first_connections, s.program, s.teardown, s.total]
    }

    #[test]
    fn each_phase_ends_with_its_last_rank() {
        let ranks = [[103, 105, 115, 1], [102, 106, 110, 4]];
        assert_eq!(phases(&ranks), [1., 2., 3., 4., 5., 6., 21.]);
        assert_eq!(phases(&[]), [1., 0., 0., 0., 19., 1., 21.]);
    }

    #[test]
    fn a_clock_that_jumps_makes_no_phase_negative() {
        assert_eq!(phases(&[[50, 104, 999, 999]]), [1., 0., 3., 17., 0., 0., 21.]);
    }
}
