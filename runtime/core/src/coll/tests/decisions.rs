//! The tables, the parameters that force an algorithm, and the fall-backs.

use super::case::Case;
use super::{MOST_RANKS, every_algorithm, forcing, tuned_with};
use crate::coll::simulator::{Sends, Simulator};
use crate::coll::tuned::{Shape, applies, forcing_param, matching_row, table};
use crate::coll::{Algorithm, Collective, Kind};

#[test]
fn every_row_can_match_and_picks_an_algorithm_that_applies() {
    for kind in Kind::ALL {
        let mut unmatched = table(kind).to_vec();
        for ranks in (1..=MOST_RANKS).chain([128]) {
            for (exponent, commutative) in (0..30).flat_map(|e| [(e, true), (e, false)]) {
                let shape = Shape { commutative, ..Shape::new(kind, ranks, 1 << exponent) };
                let row = matching_row(&shape);
                assert!(applies(row.1, &shape), "{row:?} for {shape:?}");
                unmatched.retain(|other| other != row);
            }
        }
        assert_eq!(unmatched, [], "{kind:?}");
    }
}

#[test]
fn allgather_decides_as_open_mpi_3_does() {
    let tuned = tuned_with(&[]).unwrap();
    let decide = |ranks, block| {
        let decision = tuned.decide(&Shape::new(Kind::Allgather, ranks, block));
        format!("{}: {}", decision.algorithm.name(), decision.why)
    };
    assert_eq!(decide(2, 1 << 20), "two_proc: p = 2");
    assert_eq!(decide(4, 12_499), "recursive_doubling: total < 50000 B and p is a power of two");
    assert_eq!(decide(4, 12_500), "neighbor: p is even");
    assert_eq!(decide(5, 8), "bruck: total < 50000 B");
    assert_eq!(decide(5, 10_000), "ring: no earlier row of the table matches");
}

#[test]
fn every_algorithm_is_forced_by_name_or_id_and_is_in_the_help() {
    for (kind, algorithm) in every_algorithm() {
        let Some(param) = forcing_param(kind) else {
            assert_eq!(kind.algorithms().len(), 1);
            continue;
        };
        assert_eq!(param.name, format!("coll_tuned_{}_algorithm", kind.name()));
        let id = kind.id_of(algorithm).unwrap().to_string();
        assert!(param.help.contains(&format!("{id} {}", algorithm.name())), "{}", param.help);
        for text in [&id, algorithm.name(), &algorithm.name().to_uppercase()] {
            assert_eq!((param.parse)(text), Ok(Some(algorithm)));
        }
        assert_eq!(((param.parse)("0"), (param.parse)("ignore")), (Ok(None), Ok(None)));
    }
}

#[test]
fn only_what_the_user_chose_counts_as_forced() {
    let tuned = forcing(Kind::Barrier, Algorithm::Tree, 0);
    assert!(tuned.is_forced(&Collective::Barrier, 4));
    assert!(!tuned.is_forced(&Collective::Bcast { buffer: &mut [], root: 0 }, 4));
}

#[test]
fn an_unknown_algorithm_is_an_error_that_lists_ours() {
    let complaint =
        |text| tuned_with(&[("coll_tuned_allgather_algorithm", text)]).unwrap_err().to_string();
    assert!(complaint("rign").contains(r#"did you mean "ring"? (known: linear, bruck"#));
    assert!(complaint("7").contains("no algorithm 7 (known: 1 linear, 2 bruck"));
}

#[test]
fn a_forced_algorithm_that_does_not_apply_falls_back_with_a_notice() {
    use Algorithm::*;
    for (kind, wanted, stand_in, needs) in [
        (Kind::Allgather, RecursiveDoubling, Bruck, "p is a power of two"),
        (Kind::Allgather, Neighbor, Ring, "p is even"),
        (Kind::Alltoall, TwoProc, Linear, "p = 2"),
        (Kind::Allreduce, Ring, RecursiveDoubling, "the operation is commutative"),
        (Kind::ReduceScatter, Ring, NonOverlapping, "the operation is commutative"),
    ] {
        let simulator = Simulator { ranks: 3, sends: Sends::Eager, seed: 0 };
        let (root, count, ragged, in_place, commutative) = (0, 5, false, false, false);
        let case = Case { kind, simulator, root, count, ragged, in_place, commutative };
        let outcome = case.run(&forcing(kind, wanted, 0));
        let (kind, wanted, stand_in) = (kind.name(), wanted.name(), stand_in.name());
        let named = if wanted == "two_proc" { "the decision table" } else { stand_in };
        let notice = format!("{kind} falls back to {named}: {wanted} works only if {needs}");
        assert_eq!((outcome.decisions[0].0, outcome.notices), (stand_in, vec![notice]));
    }
}
