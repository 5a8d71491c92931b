//! `lab fabric`: a job that silently takes the slow network, how to find that out, and the fix.

use glassmpi_launcher::table::Table;
use glassmpi_launcher::{Topic, row};
use glassmpi_tools::plot::{self, Axis, Series};
use glassmpi_tools::timing::Sizes;

use crate::Result;
use crate::harness::{Bench, Experiment, Finding, Job, Outcome, Timed, figure};

/// The cluster of the story: InfiniBand for the jobs, and slow Ethernet for looking after the nodes.
const LINKS: &str = "tcp=fast-ethernet,openib=ddr";

/// The fault: a line in some login script that everybody has forgotten.
const STALE_VARIABLE: &str = "OMPI_MCA_btl=^openib";

const BENCHMARKS: [&str; 2] = ["Sendrecv", "Exchange"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Message sizes in bytes, such as `8,64k`; `1k..1m` doubles from the one to the other
    #[arg(long, value_name = "LIST", default_value = "1k,16k,256k")]
    sizes: Sizes,
}

/// One launch of both benchmarks.
struct Stage {
    name: &'static str,
    rows: Vec<Timed>,
    /// The BTL that carried the most bytes, between nodes if there were several.
    btl: String,
    link: String,
}

impl Stage {
    /// Each benchmark's bandwidth at the largest size.
    fn at_largest(&self) -> [f64; 2] {
        BENCHMARKS.map(|name| {
            let row = self.rows.iter().rfind(|row| row.benchmark == name);
            row.and_then(|row| row.mbytes_per_sec).unwrap_or(f64::NAN)
        })
    }
}

impl Experiment for Args {
    fn run(&self, bench: &mut Bench) -> Result<Outcome> {
        let ranks = bench.cluster.ranks.unwrap_or(2);
        if ranks < 2 {
            return Err("two nodes need two ranks\ntry: -np 2 or more".into());
        }
        let [mut one_node, mut two_nodes] =
            [bench.cluster.on_one_node(ranks), bench.cluster.across(2, ranks, LINKS)];
        one_node.export.push(STALE_VARIABLE.into());
        two_nodes.export.push(STALE_VARIABLE.into());
        let program = Timed::program(&BENCHMARKS.join(","), &self.sizes.0);
        let fixed = bench.with_btls(Job::new(&two_nodes, &program), "openib,sm,self")?;
        let jobs = [
            ("one node", Job::new(&one_node, &program)),
            ("two nodes", Job::new(&two_nodes, &program)),
            ("two nodes, fixed", fixed),
        ];
        bench.expect(jobs.len() + 1);

        let mut table = Table::new([
            ("job", "job"),
            ("btl", "BTL"),
            ("benchmark", "benchmark"),
            ("bytes", "bytes"),
            ("time_us", "time (µs)"),
            ("mbytes_per_sec", "MB/s"),
            ("nominal_mbytes_per_sec", "link's limit"),
            ("note", "note"),
        ]);
        let mut stages = Vec::new();
        for (name, job) in jobs {
            if job.is_soft() && bench.cluster.spans_machines() {
                bench.notice(
                    "lab: the emulated RDMA device cannot join hosts, so the fix is left out",
                );
                continue;
            }
            let ran = bench.run(&job)?;
            let (rows, traffic) = (ran.measured::<Vec<Timed>>()?, &ran.reports()?.transports);
            let most = traffic.iter().max_by_key(|one| (one.from != one.to, one.bytes));
            let (btl, link) =
                most.map(|one| (one.btl.clone(), one.link.clone())).unwrap_or_default();
            for row in &rows {
                let rates = [row.mbytes_per_sec, row.nominal_mbytes_per_sec];
                let ([rate, limit], time) =
                    (rates.map(|rate| rate.map(figure)), figure(row.t_max_us));
                table.push(row![
                    name,
                    &btl,
                    &row.benchmark,
                    row.bytes,
                    time,
                    rate,
                    limit,
                    ran.note()
                ]);
            }
            stages.push(Stage { name, rows, btl, link });
        }

        // The diagnosis, just as a user would get it.
        two_nodes.report = vec![Topic::Transports];
        let job =
            Job::new(&two_nodes, "mpi_bench Sendrecv --sizes 64k --iterations 1 --format csv");
        let printed = bench.run(&job)?.stdout;
        let report = printed.split_once("\n\n").map_or(printed.as_str(), |(_, report)| report);

        let mut outcome = Outcome::default();
        let title = format!("The same benchmarks on {ranks} ranks. No job gave an error.");
        outcome.table("bandwidth", title, table);
        outcome.text("report", "What `--report transports` says of the slow job:", report.into());
        outcome.findings = findings(&stages, report);
        outcome.plot = draw(&bench.labelled("One node, two nodes, and the fix"), &stages);
        Ok(outcome)
    }
}

fn findings(stages: &[Stage], report: &str) -> Vec<Finding> {
    let (inside, slow) = (stages[0].at_largest(), stages[1].at_largest());
    let beats_slow =
        |rates: [f64; 2]| (0..2).all(|benchmark| rates[benchmark] > 10.0 * slow[benchmark]);
    let in_words = |[a, b]: [f64; 2]| format!("{a:.0} and {b:.0} MB/s");
    let cure = match stages.get(2) {
        Some(fixed) => Finding::cure(
            fixed.btl == "openib" && beats_slow(fixed.at_largest()),
            format!(
                "With --mca btl openib,sm,self they reached {} on {}.",
                in_words(fixed.at_largest()),
                fixed.btl
            ),
        ),
        None => Finding::cure(false, "These hosts have no RDMA device to turn to.".into()),
    };
    vec![
        Finding::effect(
            beats_slow(inside),
            format!(
                "At the largest size, Sendrecv and Exchange fell from {} on one node to {} on two.",
                in_words(inside),
                in_words(slow)
            ),
        )
        .means("That is the mark of a slow network.", "a fall to a tenth or less"),
        Finding::control(
            stages[1].btl == "tcp" && report.contains("btl=^openib"),
            format!("The report shows {} over {}.", stages[1].btl, stages[1].link),
        )
        .means("It names the cause too: a variable left openib out.", "it to blame OMPI_MCA_btl"),
        cure.means("A list without tcp also fails aloud next time.", "ten times the bandwidth"),
    ]
}

fn draw(title: &str, stages: &[Stage]) -> String {
    let line = |stage: &Stage, benchmark: &str| {
        let rows = stage.rows.iter().filter(|row| row.benchmark == benchmark);
        let points = rows.filter_map(|row| Some((row.bytes as f64, row.mbytes_per_sec?)));
        Series::new(format!("{benchmark}, {}", stage.name), points)
    };
    let series = stages.iter().flat_map(|stage| BENCHMARKS.map(|benchmark| line(stage, benchmark)));
    plot::lines(title, &Axis::bytes("message size"), &Axis::log("MB/s"), &Vec::from_iter(series))
}
