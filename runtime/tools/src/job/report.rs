//! `glass job report`: four differences between a job's clocks, each of which is one overhead.
//!
//! Invariant: a difference is given only if both of its figures are in the output. Whatever is
//! missing is named in a notice.

use std::path::{Path, PathBuf};

use glassmpi::mca::text_file;
use glassmpi_launcher::row;
use glassmpi_launcher::table::{self, Cell, Format, Table};

use super::output::{JobOutput, Run, Walltime};
use crate::plot::{self, Axis, Series};
use crate::{Result, notice};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What the job printed: its file NAME.oN
    output: PathBuf,
    /// Take the walltime from this saved output of `qstat -fx JOB`, where there is no footer
    #[arg(long, value_name = "FILE")]
    qstat: Option<PathBuf>,
    /// Where to write the plot [default: the output's name, with .svg added]
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Write no plot
    #[arg(long, conflicts_with = "plot")]
    no_plot: bool,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

const LEGEND: &str = "
Times are in milliseconds.
  connection set-up   first repetition - second repetition
  process creation    mpirun's wall time - the program's total
  date mismatch       gap between the dates - mpirun's wall time
  scheduler overhead  Walltime Used - (last date - first date), once for the whole job
";

// ANCHOR: differences
impl Run {
    fn connection_set_up(&self) -> Option<f64> {
        Some(self.first_repetition? - self.second_repetition?)
    }

    fn process_creation(&self) -> Option<f64> {
        Some(self.wall_time? - self.program_total?)
    }

    fn date_gap(&self) -> Option<f64> {
        Some(self.date_after?.seconds - self.date_before?.seconds)
    }

    fn date_mismatch(&self) -> Option<f64> {
        Some(self.date_gap()? - self.wall_time?)
    }
}

fn scheduler_overhead(job: &JobOutput, used: &Walltime) -> Option<f64> {
    // If the last run never ended, the last date is not the script's end.
    job.runs.last()?.date_after?;
    Some(used.seconds - (job.last_date?.seconds - job.first_date?.seconds))
}
// ANCHOR_END: differences

pub(super) fn run(args: &Args) -> Result<()> {
    let job = JobOutput::parse(&text_file::read(&args.output)?);
    if job.runs.is_empty() {
        let killed = job.killed.map_or(String::new(), |why| format!(" ({why})"));
        return Err(format!(
            "{} holds no run of bucket_sort{killed}; give the output of a job like batch/bucket_sort.pbs",
            args.output.display()
        )
        .into());
    }
    let used = match &args.qstat {
        Some(path) => Some(walltime_from_qstat(path, &args.output)?),
        None => job.walltimes.last().cloned(),
    };
    let overhead = used.as_ref().and_then(|used| scheduler_overhead(&job, used));

    let mut text = to_table(&job, used.as_ref(), overhead, args.format).render(args.format);
    if args.format == Format::Table {
        text += LEGEND;
        if let Some(used) = &used {
            text += &format!("Walltime Used: {} s\n", used.seconds);
        }
        let connecting = job.runs.iter().filter(|run| run.ranks != Some(1));
        if connecting.filter_map(Run::connection_set_up).any(f64::is_sign_negative) {
            text += "A negative set-up is noise that hides the real one: sort fewer keys.\n";
        }
        if job.is_emulated {
            text += "This was a rehearsal: its nodes were emulated, and it had no scheduler.\n";
        }
    }
    table::print(&text)?;
    gaps(&job, used.as_ref()).iter().for_each(notice);

    if !args.no_plot {
        let path =
            args.plot.clone().unwrap_or_else(|| format!("{}.svg", args.output.display()).into());
        let inputs: Vec<&Path> =
            [args.output.as_path()].into_iter().chain(args.qstat.as_deref()).collect();
        match crate::write_output(&path, &to_plot(&job, overhead), &inputs) {
            Ok(()) => notice(format!("wrote the plot to {}", path.display())),
            Err(error) if args.plot.is_none() => {
                notice(format!("no plot: {error}; try --plot FILE.svg"))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The walltime of the job whose output is `NAME.oN`, among the jobs that a qstat file describes.
fn walltime_from_qstat(path: &Path, output: &Path) -> Result<Walltime> {
    let jobs = JobOutput::parse(&text_file::read(path)?).walltimes;
    let number =
        output.extension().and_then(|end| end.to_str()?.strip_prefix('o')?.parse::<u64>().ok());
    let mut ours = jobs
        .into_iter()
        .filter(|used| number.is_none() || used.job.is_none() || used.job == number);
    let job = number.map_or("JOB".into(), |number| number.to_string());
    let cure = format!("when the job has ended, save `qstat -fx {job}` in it");
    match (ours.next(), ours.next()) {
        (Some(used), None) => Ok(used),
        (Some(_), Some(_)) => {
            Err(format!("{} describes several jobs; {cure}", path.display()).into())
        }
        (None, _) => {
            Err(format!("{} has no resources_used.walltime for this job; {cure}", path.display())
                .into())
        }
    }
}

/// What is missing from the output, or too coarse to trust, a line each.
fn gaps(job: &JobOutput, used: Option<&Walltime>) -> Vec<String> {
    let mut notices: Vec<String> =
        job.killed.iter().map(|why| format!("the job was killed: {why}")).collect();
    for run in &job.runs {
        let figures = [
            ("the date before it", run.date_before.is_some()),
            ("the first repetition", run.first_repetition.is_some()),
            ("the second repetition", run.second_repetition.is_some()),
            ("the program's total", run.program_total.is_some()),
            ("mpirun's wall time", run.wall_time.is_some()),
            ("the date after it", run.date_after.is_some()),
        ];
        let missing: Vec<&str> =
            figures.iter().filter(|figure| !figure.1).map(|figure| figure.0).collect();
        if let Some(status) = &run.failure {
            let (name, line) = (name(run), run.line);
            notices.push(format!("the run {name} failed with status {status}; see line {line} on"));
        } else if !missing.is_empty() {
            notices.push(format!(
                "missing from the run {} (line {}): {}",
                name(run),
                run.line,
                missing.join(", ")
            ));
        }
    }
    match used {
        None => notices.push(
            "missing: Walltime Used. Most sites print no footer: save `qstat -fx JOB` in a file, and give that with --qstat".into(),
        ),
        Some(used) if !used.is_precise => {
            notices.push("Walltime Used is in whole seconds, so the scheduler overhead may be out by one".into());
        }
        Some(_) => {}
    }
    if job.first_date.is_some_and(|date| !date.is_precise) {
        notices.push(
            "the dates are in whole seconds, so a gap may be out by one; `date -Ins` is exact"
                .into(),
        );
    }
    notices
}

fn name(run: &Run) -> String {
    let ranks = run.ranks.map_or("?".into(), |ranks| ranks.to_string());
    format!("p={ranks} {}", run.label).trim_end().into()
}

fn to_table(
    job: &JobOutput,
    used: Option<&Walltime>,
    overhead: Option<f64>,
    format: Format,
) -> Table {
    // What a reader needs to be told only once, a program gets in every row.
    let is_for_program = format != Format::Table;
    let columns = [
        ("p", "\np", true),
        ("run", "\nrun", is_for_program || job.runs.iter().any(|run| !run.label.is_empty())),
        ("first_repetition_ms", "first\nrep.", true),
        ("second_repetition_ms", "second\nrep.", true),
        ("connection_set_up_ms", "connection\nset-up", true),
        ("program_total_ms", "program's\ntotal", true),
        ("mpirun_wall_time_ms", "mpirun's\nwall time", true),
        ("process_creation_ms", "process\ncreation", true),
        ("date_gap_ms", "date\ngap", true),
        ("date_mismatch_ms", "date\nmismatch", true),
        ("scheduler_overhead_ms", "scheduler\noverhead", true),
        ("walltime_used_ms", "", is_for_program),
        ("emulated", "", is_for_program),
        (
            "more_ranks_than_cores",
            "ranks >\ncores",
            is_for_program || job.runs.iter().any(|run| run.is_crowded),
        ),
    ];
    let mut table =
        Table::new(columns.iter().filter(|column| column.2).map(|column| (column.0, column.1)));
    let ms =
        |seconds: Option<f64>, places| seconds.map(|seconds| Cell::Decimal(seconds * 1e3, places));
    for run in &job.runs {
        let cells = row![
            run.ranks,
            &run.label,
            ms(run.first_repetition, 2),
            ms(run.second_repetition, 2),
            ms(run.connection_set_up(), 2),
            ms(run.program_total, 1),
            ms(run.wall_time, 0),
            ms(run.process_creation(), 0),
            ms(run.date_gap(), 0),
            ms(run.date_mismatch(), 0),
            ms(overhead, 0),
            ms(used.map(|used| used.seconds), 0),
            job.is_emulated,
            run.is_crowded,
        ];
        table.push(
            cells
                .into_iter()
                .zip(columns)
                .filter(|(_, column)| column.2)
                .map(|(cell, _)| cell)
                .collect(),
        );
    }
    table
}

fn to_plot(job: &JobOutput, overhead: Option<f64>) -> String {
    let milliseconds = |seconds: Option<f64>| seconds.map_or(f64::NAN, |seconds| seconds * 1e3);
    let series = |name, figure: fn(&Run) -> Option<f64>| {
        Series::new(name, job.runs.iter().map(|run| milliseconds(figure(run))))
    };
    let series = [
        series("connection set-up", Run::connection_set_up),
        series("process creation", Run::process_creation),
        series("date mismatch", Run::date_mismatch),
        series("the sort itself (second repetition)", |run| run.second_repetition),
    ];
    // A scheduler's seconds would flatten every bar, so the title has them.
    let scheduler =
        overhead.map_or(String::new(), |seconds| format!("; the scheduler's: {seconds:.2} s"));
    let title = format!(
        "Overheads of each run{scheduler}{}",
        if job.is_emulated { " (emulated)" } else { "" }
    );
    let row = |run: &Run| name(run) + if run.is_crowded { " (ranks > cores)" } else { "" };
    let runs: Vec<String> = job.runs.iter().map(row).collect();
    plot::bars(&title, &runs, &Axis::linear("milliseconds"), &series)
}
