//! Reading, writing and obeying rules files.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::tuned_with;
use crate::Result;
use crate::coll::tuned::{Rule, Rules, Shape};
use crate::coll::{Algorithm, Kind};

fn with_file<T>(text: &str, read: impl FnOnce(&std::path::Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(file.path())
}

fn read(text: &str) -> Result<Rules> {
    with_file(text, Rules::read)
}

#[test]
fn a_rule_beats_the_table_and_a_forced_algorithm_beats_the_rule() {
    let text = "2\n0 2\n4 2  0 2 0 0  65536 4 0 0\n16 1  0 0 0 0\n7 1 1 1 0 3 0 4096";
    let decide = |forced, shape| {
        with_file(text, |path| {
            let file = ("coll_tuned_dynamic_rules_filename", path.to_str().unwrap());
            tuned_with(&[file, ("coll_tuned_allgather_algorithm", forced)]).unwrap().decide(&shape)
        })
    };
    let allgather =
        |forced, ranks, block| decide(forced, Shape::new(Kind::Allgather, ranks, block)).algorithm;
    assert_eq!(allgather("0", 4, 16_383), Algorithm::Bruck);
    assert_eq!(allgather("0", 4, 16_384), Algorithm::Ring);
    assert_eq!(allgather("0", 2, 8), Algorithm::Bruck, "a smaller communicator takes the first");
    assert_eq!(allgather("0", 16, 8), Algorithm::RecursiveDoubling, "0 leaves it to the table");
    assert_eq!(allgather("linear", 4, 8), Algorithm::Linear);
    assert_eq!(decide("0", Shape::new(Kind::Bcast, 9, 1)).segment, 4096);
}

#[test]
fn other_editors_and_open_mpi_5_give_the_same_rules() {
    let clean = read("1 0 1 4 2 0 2 0 0 65536 4 0 0").unwrap();
    let untidy = "\u{feff}1 # one\r\n\r\n 0\t1\r\n4 2\r\n0 2 0 0 \r\n65536 4 0 0";
    assert_eq!(read(untidy).unwrap(), clean);
    assert_eq!(read("rule-file-version-2\n1 0 1 4 2\n0 2 0 0 20\n65536 4 0 0\n").unwrap(), clean);
}

#[test]
fn a_mistake_is_an_error_with_its_line() {
    for (text, expected) in [
        ("", ":1: the file ends where the number of collectives should follow"),
        ("1\n\n99", ":3: there is no collective 99 (known: 0 allgather"),
        (
            "1\n0 1 4 1\n0 ring 0 0",
            r#":3: expected an algorithm's id, a whole number, but found "ring""#,
        ),
        ("1\n0 1 4 1\n0 9 0 0", ":3: allgather has no algorithm 9 (known: 1 linear"),
        ("1\n0 1 4 1\n8 2 0 0", ":3: the first message size must be 0, not 8"),
        ("1\n0 1 4 2\n0 2 0 0\n0 4 0 0", ":4: message sizes must ascend, but 0 follows 0"),
        ("1\n0 2\n4 0\n2 0", ":4: communicator sizes must ascend, but 2 follows 4"),
        ("2\n0 1 4 0\n0 1 8 0", ":3: allgather is listed twice"),
        ("1\n0 1 4 99999999999\n0 2 0 0", ":3: the file ends where a message size should follow"),
        ("1\n0 1 4 1\n0 2 0 0\n64 4 0 0", r#":4: "64" follows the last rule"#),
        ("rule-file-version-3", r#":1: expected version 1 or 2, not "3""#),
    ] {
        let complaint = read(text).unwrap_err().to_string();
        assert!(complaint.contains(expected), "{text:?}: {complaint}");
    }
    let missing = tuned_with(&[("coll_tuned_dynamic_rules_filename", "no-such-file")]);
    assert!(missing.unwrap_err().to_string().starts_with("cannot read no-such-file"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back(
        entries in prop::collection::vec((0..15usize, 1..4usize, 0..9usize, 0..4usize), 0..40)
    ) {
        let mut rules = Rules::default();
        for (kind, ranks, id, step) in entries {
            let (kind, from_bytes) = (Kind::ALL[kind], step * 1000);
            // Those that are out of order are refused, and must leave no trace.
            let _ = rules.push(kind, ranks, Rule { from_bytes, algorithm: kind.algorithm(id), segment: id });
        }
        prop_assert_eq!(read(&rules.to_string()).unwrap(), rules);
    }

    #[test]
    fn any_text_gives_rules_or_names_one_of_its_lines(text in "([0-4][ \n]){0,16}[-#é0-9 \n]{0,6}") {
        if let Err(error) = read(&text) {
            let line: usize = error.to_string().split(':').nth(1).unwrap().parse().unwrap();
            prop_assert!((1..=text.lines().count().max(1)).contains(&line), "{}", error);
        }
    }
}
