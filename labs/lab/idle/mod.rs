//! `lab idle`: what each way of waiting costs in CPU, and in the time that it takes to wake.

pub mod program;

use std::fs;

use glassmpi_launcher::row;
use glassmpi_launcher::table::{Cell, Table};
use glassmpi_tools::plot::{self, Axis, Series};

use crate::Result;
use crate::harness::{Bench, Experiment, Finding, Job, Outcome, figure, median};
pub use program::Args;
use program::Measured;

const WAITS: [&str; 4] = ["spin", "yield", "adaptive", "block"];
const FILE_LINE: &str = "mpi_yield_when_idle = 1";

impl Experiment for Args {
    fn run(&self, bench: &mut Bench) -> Result<Outcome> {
        let program = format!("late-sender --waits {} --late {}", self.waits, self.late);
        let job = Job::new(&bench.cluster.pair()?, &program);
        bench.expect(WAITS.len() + 1);

        let mut rows = Vec::new();
        for wait in WAITS {
            let ran = bench.run(&job.clone().mca("progress_wait", wait))?;
            rows.push((format!("progress_wait={wait}"), ran.measured::<Measured>()?, ran.note()));
        }
        let job = with_parameter_file(bench, job)?;
        let ran = bench.run(&job)?;
        rows.push(("mpi_yield_when_idle in the file".into(), ran.measured()?, ran.note()));

        let mut table = Table::new([
            ("waiting", "how it waits"),
            ("cpu_percent", "CPU (%)"),
            ("sleeps", "sleeps"),
            ("wake_up_us", "wake-up (µs)"),
            ("note", "note"),
        ]);
        for (name, measured, note) in &rows {
            let cpu = Cell::Decimal(measured.cpu_percent, 1);
            table.push(row![name, cpu, measured.sleeps, figure(wake_up(measured)), note.as_ref()]);
        }
        let mut outcome = Outcome::default();
        let (waits, late) = (self.waits, self.late);
        let title = format!(
            "A rank waits in probe, {waits} times, for a sender that is {late} ms late. Wake-up is \
             the median time from the send until the answer is back."
        );
        outcome.table("waits", title, table);
        outcome.findings = findings(std::array::from_fn(|row| &rows[row].1));

        let names: Vec<&str> = rows.iter().map(|row| row.0.as_str()).collect();
        let series = [
            Series::new("CPU (%)", rows.iter().map(|row| row.1.cpu_percent)),
            Series::new("wake-up (µs)", rows.iter().map(|row| wake_up(&row.1))),
        ];
        let title = bench.labelled("Waiting for a late sender");
        outcome.plot = plot::bars(&title, &names, &Axis::linear("% of a core, or µs"), &series);
        Ok(outcome)
    }
}

/// Gives the ranks a home folder of their own, so that the user's parameter file is left alone.
fn with_parameter_file(bench: &mut Bench, mut job: Job) -> Result<Job> {
    let (home, folder) = (bench.scratch("lab-home"), "lab-home/.glassmpi");
    fs::create_dir_all(bench.scratch(folder))?;
    fs::write(bench.scratch(folder).join("mca-params.conf"), FILE_LINE)?;
    bench.show(&format!("mkdir -p {folder} && echo '{FILE_LINE}' > {folder}/mca-params.conf"))?;
    job.options.export.push(format!("HOME={}", home.display()));
    Ok(job)
}

fn wake_up(measured: &Measured) -> f64 {
    median(measured.wake_up_us.iter().copied())
}

fn findings([spin, yields, adaptive, block, file]: [&Measured; 5]) -> Vec<Finding> {
    let [spin_cpu, yield_cpu, adaptive_cpu, block_cpu, file_cpu] =
        [spin, yields, adaptive, block, file].map(|measured| measured.cpu_percent);
    let from_file = file.yield_source.starts_with("file");
    let source = if from_file { "the file" } else { &file.yield_source };
    vec![
        Finding::effect(
            spin_cpu > 50.0 && yield_cpu > 50.0,
            format!("Spinning used {spin_cpu:.0}% of a core, and yielding {yield_cpu:.0}%."),
        )
        .means("To yield is only to offer the core, not to rest.", "over 50% of an idle core"),
        Finding::cure(
            adaptive_cpu < 10.0 && block_cpu < 10.0,
            format!(
                "Adaptive waiting used {adaptive_cpu:.1}% and blocking {block_cpu:.1}%; adaptive \
                 woke in {:.0} µs, against {:.0} µs for spinning.",
                wake_up(adaptive),
                wake_up(spin),
            ),
        )
        .means("That delay is the price of a free core.", "under 10% for both"),
        Finding::control(
            from_file && file_cpu > 50.0,
            format!("With mpi_yield_when_idle from {source}, the rank used {file_cpu:.0}%."),
        )
        .means("The file is obeyed, and saves nothing.", "the file's setting to act as yield"),
    ]
}
