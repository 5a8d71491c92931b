//! Every algorithm gives the serial result.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::case::Case;
use super::{MOST_RANKS, every_algorithm, forcing, tuned_with};
use crate::coll::Kind;
use crate::coll::simulator::{Sends, Simulator};
use crate::coll::tuned::{Shape, applies};

/// Segments of 2 elements and a half, so that they split elements and the last one is short.
const SEGMENT: usize = 10;

#[test]
fn every_algorithm_on_1_to_33_ranks() {
    let mut random = SmallRng::seed_from_u64(1);
    for (kind, algorithm) in every_algorithm() {
        let tuned = forcing(kind, algorithm, SEGMENT);
        for (ranks, in_place) in (1..=MOST_RANKS).flat_map(|ranks| [(ranks, false), (ranks, true)])
        {
            let shape = Shape::new(kind, ranks, 0);
            if !applies(algorithm, &shape) {
                continue;
            }
            let sends =
                if in_place == (ranks % 2 == 0) { Sends::Eager } else { Sends::Synchronous };
            let case = Case {
                kind,
                simulator: Simulator { ranks, sends, seed: random.random() },
                root: random.random_range(0..ranks),
                count: random.random_range(1..=if kind == Kind::Allreduce { 3 * ranks } else { 7 }),
                ragged: true,
                in_place,
                // Where an algorithm must keep order, that is the harder test.
                commutative: !applies(algorithm, &Shape { commutative: false, ..shape }),
            };
            assert_eq!(case.run(&tuned).decisions[0].0, algorithm.name(), "{case:?}");
        }
    }
}

#[test]
fn every_root_and_every_awkward_count_on_few_ranks() {
    for (kind, algorithm) in every_algorithm() {
        let tuned = forcing(kind, algorithm, SEGMENT);
        for (ranks, root) in (1..=7).flat_map(|ranks| (0..ranks).map(move |root| (ranks, root))) {
            for (count, in_place) in [0, 1, 11].into_iter().flat_map(|n| [(n, false), (n, true)]) {
                let simulator = Simulator { ranks, sends: Sends::Synchronous, seed: root as u64 };
                let (ragged, commutative) = (root % 4 < 2, root % 2 == 1);
                Case { kind, simulator, root, count, ragged, in_place, commutative }.run(&tuned);
            }
        }
    }
}

#[test]
fn the_tables_own_choices_need_no_notice() {
    let tuned = tuned_with(&[]).unwrap();
    for kind in Kind::ALL {
        for (ranks, count) in [(1, 5), (2, 5000), (3, 5000), (4, 4000), (13, 2)] {
            let simulator = Simulator { ranks, sends: Sends::Synchronous, seed: 0 };
            let (root, ragged, in_place, commutative) = (ranks / 2, true, false, ranks != 4);
            let case = Case { kind, simulator, root, count, ragged, in_place, commutative };
            let outcome = case.run(&tuned);
            assert_eq!((outcome.decisions.len(), outcome.notices.len()), (1, 0), "{case:?}");
        }
    }
}
