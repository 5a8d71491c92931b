//! `lab btl`: the sort on every subset of the BTLs, inside one node and across several.

use std::collections::BTreeSet;

use glassmpi::mca::parse;
use glassmpi_launcher::row;
use glassmpi_launcher::table::Table;
use glassmpi_tools::plot::{self, Axis, Series};
use serde::Deserialize;

use crate::Result;
use crate::harness::{Bench, Experiment, Finding, Job, Outcome, Ran, figure, median};

const BTLS: [&str; 4] = ["self", "sm", "tcp", "openib"];

/// What joins virtual nodes, unless the user says otherwise.
const LINKS: &str = "tcp=gige,openib=ddr";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How many keys to sort
    #[arg(long, value_name = "N", default_value = "10000")]
    #[arg(value_parser = |text: &str| parse::number(text, 1..=1 << 36))]
    keys: usize,
    /// How many times each job sorts them
    #[arg(long, value_name = "R", default_value = "21")]
    #[arg(value_parser = |text: &str| parse::number(text, 2..=1000))]
    reps: usize,
}

/// One subset, on one node or across several.
struct Trial {
    btls: String,
    across: bool,
    /// The BTLs that carried messages between ranks. None did if it failed.
    carriers: String,
    /// The median of the repetitions after the first, if it ran.
    milliseconds: Option<f64>,
}

impl Experiment for Args {
    fn run(&self, bench: &mut Bench) -> Result<Outcome> {
        let ranks = bench.cluster.ranks.unwrap_or(4);
        if ranks < 2 {
            return Err("one rank has nobody to reach\ntry: -np 2 or more".into());
        }
        let placements = [bench.cluster.on_one_node(ranks), bench.cluster.across(4, ranks, LINKS)];
        bench.expect(placements.len() * subsets().len());

        let mut table = Table::new([
            ("nodes", "nodes"),
            ("btl", "--mca btl"),
            ("runs", "runs"),
            ("sort_ms", "sort (ms)"),
            ("route", "carried by, or why not"),
            ("note", "note"),
        ]);
        let (mut trials, mut links, mut example) = (Vec::new(), BTreeSet::new(), None);
        for (across, options) in [false, true].into_iter().zip(&placements) {
            for btls in subsets() {
                let program =
                    format!("bucket_sort {} --reps {} --format json", self.keys, self.reps);
                let job = bench.with_btls(Job::new(options, &program), &btls)?;
                let ran = bench.attempt(&job)?;
                let (reports, runs) = (ran.reports()?, ran.succeeded());
                let mut trial = Trial { btls, across, carriers: String::new(), milliseconds: None };
                let route = if runs {
                    let used = || reports.transports.iter().filter(|one| one.bytes > 0);
                    let carriers = used().map(|one| one.btl.as_str()).filter(|&btl| btl != "self");
                    trial.carriers = Vec::from_iter(BTreeSet::from_iter(carriers)).join(", ");
                    trial.milliseconds = Some(later_repetitions(&ran)?);
                    links.extend(
                        used().map(|one| (reports.nodes.len(), one.btl.clone(), one.link.clone())),
                    );
                    trial.carriers.clone()
                } else {
                    example = Some((trial.btls.clone(), ran.stderr.clone()));
                    why_not(&ran.stderr).ok_or_else(|| ran.complaint())?
                };
                let (time, note) = (trial.milliseconds.map(figure), ran.note().filter(|_| runs));
                table.push(row![reports.nodes.len(), &trial.btls, runs, time, route, note]);
                trials.push(trial);
            }
        }

        let mut outcome = Outcome::default();
        let title = format!(
            "Sorting {} keys on {ranks} ranks with each subset of the BTLs. A time is the median \
             of the repetitions after the first.",
            self.keys
        );
        outcome.table("subsets", title, table);
        let mut table = Table::new([("nodes", "nodes"), ("btl", "BTL"), ("link", "over")]);
        links.into_iter().for_each(|(nodes, btl, link)| table.push(row![nodes, btl, link]));
        outcome.table("links", "What each BTL went over:", table);
        if let Some((btls, message)) = example {
            outcome.text("failure", format!("The last failure in full, with btl={btls}:"), message);
        }
        outcome.findings = findings(&trials);
        outcome.plot = draw(&bench.labelled("The sort on self and one other BTL"), &trials);
        Ok(outcome)
    }
}

/// Every subset but the empty one, from the largest down.
fn subsets() -> Vec<String> {
    let members = |bits: u32| (0..).zip(BTLS).filter(move |(bit, _)| bits >> bit & 1 == 1);
    let mut all: Vec<Vec<&str>> =
        (1..1 << BTLS.len()).map(|bits| members(bits).map(|member| member.1).collect()).collect();
    all.sort_by_key(|subset| BTLS.len() - subset.len());
    all.iter().map(|subset| subset.join(",")).collect()
}

fn later_repetitions(ran: &Ran) -> Result<f64> {
    #[derive(Deserialize)]
    struct Repetition {
        total_ms: f64,
    }
    Ok(median(ran.measured::<Vec<Repetition>>()?.iter().skip(1).map(|one| one.total_ms)))
}

/// The gist of `rank 0 on a cannot reach ...`. Any other failure is not part of the lesson.
fn why_not(message: &str) -> Option<String> {
    let (who, whom) = message.lines().find_map(|line| line.split_once(" cannot reach "))?;
    let whom = match whom.split_once(" on ") {
        None => whom,
        Some((_, node)) if who.ends_with(&format!(" {node}")) => "a neighbour",
        Some(_) => "another node",
    };
    Some(format!("a rank cannot reach {whom}"))
}

fn with_self(trials: &[Trial], btl: &str, across: bool) -> Option<f64> {
    let is_wanted = |trial: &&Trial| trial.across == across && trial.btls == format!("self,{btl}");
    trials.iter().find(is_wanted)?.milliseconds
}

fn findings(trials: &[Trial]) -> Vec<Finding> {
    let ran =
        |across| trials.iter().filter(move |t| t.across == across && t.milliseconds.is_some());
    let alone: Vec<&str> =
        ran(false).map(|trial| trial.btls.as_str()).filter(|btls| !btls.contains(',')).collect();
    let times = |across| {
        let time = |btl| Some(format!("{:.2} ms on {btl}", with_self(trials, btl, across)?));
        BTLS.into_iter().filter_map(time).collect::<Vec<_>>().join(", ")
    };
    let (sm, tcp) = (with_self(trials, "sm", false), with_self(trials, "tcp", false));
    vec![
        Finding::effect(
            alone == ["openib"],
            format!(
                "Of {} subsets, {} ran inside a node and {} across nodes. Of single BTLs, {} ran.",
                trials.len() / 2,
                ran(false).count(),
                ran(true).count(),
                if alone.is_empty() { "none".into() } else { alone.join(" and ") },
            ),
        )
        .means("Every rank needs a way to every rank, itself included.", "openib alone to run"),
        Finding::effect(
            sm.zip(tcp).is_some_and(|(sm, tcp)| sm < tcp),
            format!("Inside a node the sort took {}; across nodes, {}.", times(false), times(true)),
        )
        .means("Each tcp message goes through the kernel at both ends.", "sm to beat tcp"),
    ]
}

fn draw(title: &str, trials: &[Trial]) -> String {
    let series = [("inside a node", false), ("across nodes", true)].map(|(name, across)| {
        let times = BTLS[1..].iter().map(|btl| with_self(trials, btl, across).unwrap_or(f64::NAN));
        Series::new(name, times)
    });
    plot::bars(title, &BTLS[1..], &Axis::linear("ms"), &series)
}
