//! `lab check` fails the starters and the wrong answers and passes the solutions, and a plug-in runs
//! on the real runtime.
//!
//! These tests pass on a student's copy too: they leave alone a starter that has no `TODO` or
//! `todo!` left, and need the solutions only if that folder is there.

use serde_json::Value;

use crate::support::{Scratch, repository};

const EXERCISES: [&str; 7] =
    ["halo", "allgather", "bcast", "allreduce", "matching", "rendezvous", "unix"];

/// The grades, which the exit status must agree with.
fn grades(answers: &str, arguments: &str) -> Value {
    let scratch = Scratch::new();
    let command = scratch.command(&format!("lab check --format json {arguments}"));
    let ran = command.env("GLASS_ANSWERS", answers).run();
    let grades: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran}"));
    assert_eq!(grades["version"], 1);
    assert_eq!(grades["passed"], grades["score"] == grades["out_of"]);
    assert_eq!(ran.status, i32::from(grades["passed"] != true), "{ran}");
    grades
}

/// A line for each failed case of one exercise: `case | trial | problem | printed`.
fn failures(answers: &str, exercise: &str) -> Vec<String> {
    let grades = grades(answers, &format!("{exercise} --patience 1"));
    let cases = grades["exercises"][0]["cases"].as_array().unwrap();
    let describe = |case: &Value| {
        assert!(case["hint"].as_str().is_some_and(|hint| !hint.is_empty()), "{case}");
        let failure = &case["failure"];
        let texts = [&case["case"], &failure["trial"], &failure["problem"]];
        format!("{} | {}", texts.map(|it| it.as_str().unwrap()).join(" | "), failure["printed"])
    };
    cases.iter().filter(|case| case["passed"] != true).map(describe).collect()
}

#[test]
fn every_starter_fails_and_says_where_to_begin() {
    for exercise in EXERCISES {
        let file = format!("labs/exercises/{exercise}.rs");
        let source = std::fs::read_to_string(repository(&file)).unwrap();
        let expected = match (source.contains("todo!("), source.contains("TODO")) {
            (true, _) => format!("panicked at {file}:"),
            (_, true) => "long edges | 2 ranks, edges of 50000 cells | it hangs".into(),
            _ => continue,
        };
        let failures = failures("", exercise).join("\n");
        let cure = "if you have solved it, delete its TODO";
        assert!(failures.contains(&expected), "{file} should fail; {cure}\n{failures}");
    }
}

#[test]
fn bad_input_gets_a_clear_error() {
    let scratch = Scratch::new();
    scratch.command("lab check bcats").fails_saying(&[r#"did you mean "bcast""#]);
    scratch.command("lab check 8").fails_saying(&["known: halo, allgather"]);
    let answers = scratch.command("lab check").env("GLASS_ANSWERS", "theirs");
    answers.fails_saying(&["GLASS_ANSWERS", "known: yours"]);
    let sort = scratch.command("bucket_sort 100 -np 2 --mca btl self,mine");
    sort.fails_saying(&["mine is a plug-in, and this program does not bring it"]);
}

#[test]
fn an_answer_runs_only_when_it_is_asked_for() {
    let sort = "bucket_sort 1000 -np 2 --report transports --mca btl ^sm";
    let ran = Scratch::new().command(sort).succeeds();
    let report = format!("{}{}", ran.stdout, ran.stderr);
    assert!(report.contains("tcp") && !report.contains("unix"), "{ran}");
}

#[cfg(not(has_solutions))]
#[test]
fn solutions_that_were_deleted_cannot_be_graded() {
    let phrases = ["built without labs/exercises/solutions"];
    Scratch::new().command("lab check --solutions").fails_saying(&phrases);
}

#[cfg(has_solutions)]
mod with_solutions {
    use super::*;

    #[test]
    fn every_solution_passes() {
        let grades = grades("", "--solutions");
        assert_eq!(
            (&grades["passed"], &grades["answers"]),
            (&true.into(), &"solutions".into()),
            "{grades:#}"
        );
        let graded = grades["exercises"].as_array().unwrap().iter().map(|it| &it["exercise"]);
        assert_eq!(Vec::from_iter(graded), EXERCISES);
    }

    /// For each exercise, how one of its failures must start, and whether it must be the only one.
    fn are_caught(answers: &str, expected: [(&str, bool); 7]) {
        for (exercise, (start, is_alone)) in EXERCISES.into_iter().zip(expected) {
            let failures = failures(answers, exercise);
            let is_caught = failures.iter().any(|failure| failure.starts_with(start));
            assert!(is_caught && (!is_alone || failures.len() == 1), "{start}: {failures:#?}");
        }
    }

    #[test]
    fn the_first_wrong_answers_are_caught() {
        are_caught(
            "wrong-1",
            [
                ("odd rank counts | 1 rank, edges of 50000 cells | it hangs", true),
                (
                    "shuffled schedules | 2 ranks, 24 bytes a block, schedule 1, each send waits for its receive | deadlock",
                    true,
                ),
                (
                    "rounds and bytes | 4 ranks, 24 bytes, root 0 | the result is right, but it takes 3 rounds",
                    true,
                ),
                ("other rank counts | 3 ranks, 24 bytes | rank 1 does not end with", false),
                ("no overtaking | 1: message", false),
                (
                    "one fragment | rank 0 sends 65 bytes, schedule 0 | rank 0 sends 65 bytes unasked",
                    false,
                ),
                ("a full socket | 2 ranks", false),
            ],
        );
    }

    #[test]
    fn the_second_wrong_answers_are_caught() {
        are_caught(
            "wrong-2",
            [
                ("short edges | 1 rank, edges of 1 cell | rank 0: its left halo is not", false),
                ("rounds and bytes | 3 ranks, 24 bytes a block | rank 0 sends to rank 2", true),
                ("any root | 2 ranks, 24 bytes, root 1 | rank 0 does not end with", false),
                (
                    "rounds and bytes | 2 ranks, 24 bytes | the result is right, but it takes 2 rounds",
                    true,
                ),
                ("wildcards | 1: receive", false),
                ("shuffled schedules | rank 0 sends 65 bytes, rank 0 sends 66 bytes", true),
                ("a full socket | 2 ranks", false),
            ],
        );
    }

    #[test]
    fn the_third_wrong_answers_are_caught_and_a_crash_or_a_loop_costs_one_case() {
        are_caught(
            "wrong-3",
            [
                ("odd rank counts | 3 ranks, edges of 50000 cells | rank ", false),
                ("empty and large | 1 rank, 0 bytes a block | it hangs: it computes", true),
                ("empty and large | 1 rank, 0 bytes, root 0 | it ended the whole process", true),
                ("order of operands | 2 ranks", true),
                ("communicators | 1: ", false),
                (
                    "one fragment | rank 0 sends 65 bytes, schedule 0 | rank 0 calls a send done before",
                    false,
                ),
                ("a burst of frames | 2 ranks", false),
            ],
        );
    }

    #[test]
    fn the_plug_ins_carry_real_programs_and_show_in_the_path() {
        let scratch = Scratch::new();
        let run = |line: &str| {
            let mine = ["allgather", "bcast", "allreduce"]
                .map(|name| format!("--mca coll_tuned_{name}_algorithm mine"));
            let line =
                format!("{line} -np 3 --oversubscribe --mca btl self,unix {}", mine.join(" "));
            scratch.command(&line).env("GLASS_ANSWERS", "solutions").succeeds()
        };
        run("bucket_sort 200000");
        run("mpi_bench Allgather,Bcast,Allreduce --sizes 8,256k --iterations 2 --trace t.json");
        for call in ["allgather", "bcast", "allreduce"] {
            let ran = scratch.command(&format!("glass path t.json --call {call}")).succeeds();
            // In a broadcast this rank may only have received.
            for file in if call == "bcast" { vec![call] } else { vec![call, "unix"] } {
                assert!(ran.stdout.contains(&format!("solutions/{file}.rs:")), "{ran}");
            }
        }
    }
}
