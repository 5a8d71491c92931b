//! The times, as rank 0 prints them. `glass job report` reads the table form.

use std::time::Duration;

use glassmpi::{Comm, Op, World};
use glassmpi_launcher::row;
use glassmpi_launcher::table::{Cell, Format, Table};
use glassmpi_tools::timing::Conditions;
use glassmpi_tools::units;

use super::Result;
use super::sort::PHASES;

/// One sort, on all ranks together. Times are in milliseconds.
pub struct Repetition {
    /// Those of the slowest rank, so that they add up to the time of the whole sort.
    phases: [f64; 4],
    /// The longest that any rank waited for first connections. It is part of the phases.
    connecting: f64,
    largest_bucket: usize,
}

impl Repetition {
    pub fn of_all_ranks(
        comm: &Comm,
        phases: [Duration; 4],
        connecting: Duration,
        bucket: usize,
    ) -> Result<Self> {
        let mut all = vec![[0.0; 4]; comm.size()];
        comm.allgather(&[phases.map(milliseconds)], &mut all)?;
        let slowest = all.into_iter().max_by(|a, b| total(a).total_cmp(&total(b)));
        let mut most = [0.0; 2];
        comm.allreduce(&[milliseconds(connecting), bucket as f64], &mut most, &Op::max())?;
        let (connecting, largest_bucket) = (most[0], most[1] as usize);
        Ok(Self { phases: slowest.unwrap_or_default(), connecting, largest_bucket })
    }
}

pub struct Report {
    keys: usize,
    ranks: usize,
    conditions: Conditions,
    repetitions: Vec<Repetition>,
    /// From the end of init to the end of the output file.
    program_total: Duration,
    pub baseline: Option<Duration>,
}

impl Report {
    pub fn new(
        world: &World,
        keys: usize,
        repetitions: Vec<Repetition>,
        program_total: Duration,
    ) -> Result<Self> {
        let (ranks, conditions) = (world.size(), Conditions::of(world, 0..world.size())?);
        Ok(Self { keys, ranks, conditions, repetitions, program_total, baseline: None })
    }

    pub fn render(&self, format: Format) -> String {
        let table = self.table(format != Format::Table).render(format);
        if format != Format::Table {
            return table;
        }
        let (keys, ranks) = (units::count(self.keys, "key"), units::count(self.ranks, "rank"));
        let mut lines = vec![format!("bucket_sort: {keys} on {ranks}, times in ms")];
        lines.extend(self.conditions.remarks());
        lines.push(table.trim_end().into());
        let largest = self.repetitions[0].largest_bucket;
        let mean = self.keys as f64 / self.ranks as f64;
        lines.push("sorted: order and content checked".into());
        lines.push(format!("largest bucket: {} (mean {mean:.0})", units::count(largest, "key")));
        lines.push(format!("program total: {:.3} ms", milliseconds(self.program_total)));
        if let Some(baseline) = self.baseline.map(milliseconds) {
            let last = total(&self.repetitions[self.repetitions.len() - 1].phases);
            let ratio = format!("{:.2} times the last repetition", baseline / last);
            lines.push(format!("sort_unstable on one thread: {baseline:.3} ms, {ratio}"));
        }
        lines.join("\n") + "\n"
    }

    /// What a reader is told once, around the table, a program gets in every row.
    fn table(&self, for_a_program: bool) -> Table {
        const EXTRA: [&str; 7] = [
            "keys",
            "ranks",
            "largest_bucket",
            "program_total_ms",
            "baseline_ms",
            "emulated",
            "more_ranks_than_cores",
        ];
        let times = PHASES.into_iter().chain(["total", "connecting"]);
        let mut columns = vec![("repetition".to_owned(), "repetition")];
        columns.extend(times.map(|name| (format!("{name}_ms"), name)));
        if for_a_program {
            columns.extend(EXTRA.map(|key| (key.to_owned(), key)));
        }
        let mut table = Table::new(columns);
        let time = |milliseconds| Cell::Decimal(milliseconds, 3);
        for (number, repetition) in (1..).zip(&self.repetitions) {
            let mut row = vec![Cell::Integer(number)];
            row.extend(repetition.phases.map(time));
            row.extend([total(&repetition.phases), repetition.connecting].map(time));
            if for_a_program {
                row.extend(row![
                    self.keys,
                    self.ranks,
                    repetition.largest_bucket,
                    time(milliseconds(self.program_total)),
                    self.baseline.map(milliseconds).map(time),
                    self.conditions.emulated.is_some(),
                    self.conditions.more_ranks_than_cores,
                ]);
            }
            table.push(row);
        }
        table
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn total(phases: &[f64; 4]) -> f64 {
    phases.iter().sum()
}
