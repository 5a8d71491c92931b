//! The tuned collectives in real jobs: forcing, fallbacks, rules files and `glass tune`.
//!
//! `mpi_bench` checks the result of every collective that it times, and a trace tells which
//! algorithm ran.

use glassmpi::coll::Kind;
use glassmpi::coll::tuned::{self, Rules, Shape};
use glassmpi_launcher::trace_file;
use serde_json::Value;

use crate::support::{Ran, Scratch};

const RULES: &str = "--mca coll_tuned_dynamic_rules_filename rules";

fn bench(scratch: &Scratch, words: &str) -> Ran {
    scratch.command(&format!("mpirun --trace trace.json {words} --iterations 1")).succeeds()
}

/// The algorithms that rank 0 ran in the last job for a reason that starts with `why`.
fn algorithms_run(scratch: &Scratch, why: &str) -> Vec<String> {
    let trace = trace_file::read(&scratch.path("trace.json")).unwrap();
    let decisions = trace.records().iter().filter(|record| {
        record.rank() == 0 && record.why.as_ref().is_some_and(|text| text.starts_with(why))
    });
    let mut names: Vec<String> = decisions.map(|record| record.name.clone()).collect();
    names.dedup();
    names
}

#[test]
fn every_algorithm_can_be_forced_by_name_and_by_id() {
    let scratch = Scratch::new();
    let kinds = Kind::ALL.into_iter().filter(|&kind| tuned::forcing_param(kind).is_some());
    for (ranks, by_id, btl) in [(2, true, "sm"), (4, false, "sm"), (7, true, "tcp")] {
        // One job forces every collective's first algorithm, the next its second, and so on.
        for turn in 0..kinds.clone().map(|kind| kind.algorithms().len()).max().unwrap() {
            let (mut options, mut forced) = (format!("-np {ranks} --mca btl self,{btl}"), vec![]);
            for kind in kinds.clone() {
                let applies =
                    |entry: &&(_, _)| tuned::applies(entry.1, &Shape::new(kind, ranks, 0));
                if let Some(&(id, algorithm)) = kind.algorithms().get(turn).filter(applies) {
                    let value = if by_id { id.to_string() } else { algorithm.name().into() };
                    options += &format!(" --mca coll_tuned_{}_algorithm {value}", kind.name());
                    forced.push((kind.name(), algorithm.name()));
                }
            }
            if forced.is_empty() {
                continue;
            }
            let names = Vec::from_iter(forced.iter().map(|pair| pair.0)).join(" ");
            let ran = bench(&scratch, &format!("{options} mpi_bench {names} --sizes 12,20k"));
            assert_eq!(ran.stderr, "");
            for (kind, algorithm) in forced {
                let why = format!("forced by coll_tuned_{kind}_algorithm");
                assert_eq!(algorithms_run(&scratch, &why), [algorithm], "{kind} in {ran}");
            }
        }
    }
}

#[test]
fn an_algorithm_that_does_not_apply_falls_back_with_one_notice() {
    let scratch = Scratch::new();
    for (wanted, stand_in) in
        [("recursive_doubling", "bruck"), ("neighbor", "ring"), ("two_proc", "bruck")]
    {
        let force = "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allgather_algorithm";
        let ran =
            bench(&scratch, &format!("-np 3 {force} {wanted} mpi_bench Allgather --sizes 8,64k"));
        assert_eq!(algorithms_run(&scratch, &format!("{wanted} works only if"))[0], stand_in);
        let named = if wanted == "two_proc" { "the decision table" } else { stand_in };
        assert!(ran.stderr.contains(&format!("allgather falls back to {named}")), "{ran}");
        assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    }
}

#[test]
fn an_unknown_algorithm_or_a_near_parameter_is_an_error() {
    let scratch = Scratch::new();
    let force = |setting| scratch.command(&format!("mpirun -np 2 --mca coll_tuned_{setting} true"));
    force("allgather_algorithm rign").fails_saying(&[r#"did you mean "ring""#, "linear, bruck"]);
    force("bcast_algorithm 4").fails_saying(&["no algorithm 4", "3 pipeline, 5 binary_tree"]);
    force("algather_algorithm 4").fails_saying(&[r#""coll_tuned_allgather_algorithm""#]);
    assert_eq!(force("bcast_algorithm_tree_fanout 4").succeeds().stderr.lines().count(), 1);
}

#[test]
fn a_rules_file_decides_by_size_and_a_forced_algorithm_beats_it() {
    let scratch = Scratch::new();
    scratch.write("rules", "\u{feff}1 # bcast only\r\n7 1\r\n\r\n2 2\r\n0 5 0 0\r\n1000 8 0 0");
    let job = format!("-np 3 {RULES} mpi_bench Bcast --sizes 999,1000");
    bench(&scratch, &job);
    assert_eq!(algorithms_run(&scratch, "the rules file"), ["binary_tree", "scatter_allgather"]);

    scratch.write(".glassmpi/mca-params.conf", "coll_tuned_bcast_algorithm = pipeline\n");
    bench(&scratch, &job);
    assert_eq!(algorithms_run(&scratch, "forced by"), ["pipeline"]);
    assert!(algorithms_run(&scratch, "the rules file").is_empty());
}

#[test]
fn a_malformed_rules_file_stops_the_job_with_its_line() {
    let scratch = Scratch::new();
    let sort = || scratch.command(&format!("bucket_sort 10 {RULES}"));
    sort().fails_saying(&["cannot read rules"]);
    scratch.write("rules", "1\n7 1\n2 1\n0 ring 0 0\n");
    let ran = sort().fails_saying(&["rules:4:", r#""ring""#]);
    assert_eq!(ran.stderr.matches("rules:4:").count(), 1, "{ran}");
}

#[test]
fn tune_writes_the_rules_of_its_table_and_a_job_obeys_them() {
    let scratch = Scratch::new();
    let hosts = "-np 3 --virtual-nodes 3 --link tcp=gige";
    let tune = format!("glass tune scan allgather {hosts} --sizes 8,4k --seconds 0 -o rules");
    let ran = scratch.command(&tune).arg("--format=json").succeeds();
    let rows: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(rows.len(), 4, "{ran}");
    assert!(scratch.read("rules").contains("# emulated: "));

    let rules = Rules::read(&scratch.path("rules")).unwrap();
    for (row, kind) in rows.iter().zip([Kind::Allgather, Kind::Allgather, Kind::Scan, Kind::Scan]) {
        assert_eq!((&row["collective"], &row["emulated"]), (&kind.name().into(), &true.into()));
        let bytes = row["bytes"].as_u64().unwrap() as usize;
        let (ranks, rule) = rules.find(&Shape::new(kind, 3, bytes)).unwrap();
        let algorithm = rule.algorithm.map(|algorithm| algorithm.name());
        assert_eq!((ranks, algorithm), (3, row["rule"].as_str()));

        bench(&scratch, &format!("{hosts} {RULES} mpi_bench {} --sizes {bytes}", kind.name()));
        let ran = algorithms_run(&scratch, "the rules file");
        assert!(algorithm.is_none_or(|name| ran.iter().any(|ran| ran == name)), "{row}: {ran:?}");
    }
}

#[test]
fn a_failed_tune_leaves_the_old_rules() {
    let scratch = Scratch::new();
    scratch.write("rules", "0");
    let tune = |words| scratch.command(&format!("glass tune -o rules {words}"));
    tune("-np 1").fails_saying(&["nothing to tune"]);
    tune("-np 2 --mca btl self").fails_saying(&["cannot reach", "no rules are written"]);
    tune("gatherv").fails_saying(&["is not known"]);
    scratch.command("glass tune -o no/rules").fails_saying(&["cannot write no/rules"]);
    assert_eq!(scratch.read("rules"), "0");
}
