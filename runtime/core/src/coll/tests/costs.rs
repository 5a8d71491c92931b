//! Every algorithm costs what the comment at the top of its file says.

use std::ops::RangeInclusive;

use super::case::Case;
use super::{MOST_RANKS, every_algorithm, forcing};
use crate::coll::Algorithm::{self, *};
use crate::coll::Kind::{self, *};
use crate::coll::simulator::{Sends, Simulator};
use crate::coll::tuned::{Shape, applies};

const SEGMENTS: usize = 4;

/// The factors of α and of β for p ranks and n bytes, each as the least and the most allowed.
fn claim(kind: Kind, algorithm: Algorithm, p: usize, n: usize) -> [RangeInclusive<usize>; 2] {
    let log_of = |p: usize| p.next_power_of_two().ilog2() as usize;
    let (log, s) = (log_of(p), SEGMENTS);
    let exactly = |rounds, bytes| [rounds..=rounds, bytes..=bytes];
    let at_most = |rounds, bytes| [0..=rounds, 0..=bytes];
    // A tree that is not full may finish a round early.
    let tree = |rounds, bytes| match p.is_power_of_two() {
        true => exactly(rounds, bytes),
        false => at_most(rounds, bytes),
    };
    let left_over = usize::from(!p.is_power_of_two());
    match (kind, algorithm) {
        (_, TwoProc) => exactly(1, n),
        (Allgather, Linear) => exactly(2 * (p - 1), (p - 1) * (p + 1) * n),
        (Allgather | Allgatherv, Bruck | RecursiveDoubling) => exactly(log, (p - 1) * n),
        (Allgather, Neighbor) => exactly(p / 2, (p - 1) * n),
        (Allreduce, BasicLinear) => exactly(2 * (p - 1), 2 * (p - 1) * n),
        (Allreduce, RecursiveDoubling) => tree(log + left_over, (log + left_over) * n),
        (Allreduce, Ring) => exactly(2 * (p - 1), 2 * (p - 1) * n / p),
        (Allreduce, Rabenseifner) if left_over == 0 => exactly(2 * log, 2 * (p - 1) * n / p),
        (Allreduce, Rabenseifner) => at_most(2 * log, 2 * n + 2 * n),
        (Alltoall, ModifiedBruck) => tree(log, log * n * p / 2),
        (Barrier, Linear) => exactly(2 * (p - 1), 0),
        (Barrier, RecursiveDoubling) => tree(log + left_over, 0),
        (Barrier, Bruck) => exactly(log, 0),
        (Barrier, Tree) => tree(2 * log, 0),
        (Bcast | Reduce, Pipeline) => exactly(p - 2 + s, (p - 2 + s) * n / s),
        (Bcast, BinaryTree) => at_most(2 * (log + s - 1), 2 * (log + s - 1) * n / s),
        (Bcast | Reduce, Binomial) | (Scan, RecursiveDoubling) => tree(log, log * n),
        (Bcast, ScatterAllgather) => {
            tree(log + if p.is_power_of_two() { log } else { p - 1 }, 2 * (p - 1) * n / p)
        }
        (Exscan, RecursiveDoubling) => exactly(1 + log_of(p - 1), (1 + log_of(p - 1)) * n),
        (Gather | Scatter, Binomial) => tree(log, (p - 1) * n),
        // Here the vector is p blocks of n bytes.
        (ReduceScatter, NonOverlapping) => tree(log + p - 1, log * n * p + (p - 1) * n),
        (ReduceScatter, RecursiveHalving) if left_over == 0 => exactly(log, (p - 1) * n),
        (ReduceScatter, RecursiveHalving) => at_most(log + 1, 3 * (p - 1) * n),
        (_, Linear | BasicLinear | Pairwise | Ring) => exactly(p - 1, (p - 1) * n),
        _ => panic!("state the cost of {kind:?} {algorithm:?} here"),
    }
}

#[test]
fn every_algorithm_costs_what_it_claims_on_2_to_33_ranks() {
    for (kind, algorithm) in every_algorithm() {
        for ranks in (2..=MOST_RANKS).filter(|&p| applies(algorithm, &Shape::new(kind, p, 0))) {
            // A vector that is cut up must divide evenly, or the formulas would need rounding.
            let count =
                if matches!(kind, Allreduce | Bcast | Reduce) { SEGMENTS * ranks } else { 2 };
            let simulator = Simulator { ranks, sends: Sends::Synchronous, seed: 0 };
            let root = if algorithm == Pipeline { 0 } else { ranks / 3 };
            let (ragged, in_place, commutative) = (false, false, true);
            let case = Case { kind, simulator, root, count, ragged, in_place, commutative };
            let cost = case.run(&forcing(kind, algorithm, 4 * count / SEGMENTS)).cost;
            let [rounds, bytes] = claim(kind, algorithm, ranks, 4 * count);
            assert!(
                rounds.contains(&cost.rounds) && bytes.contains(&cost.serial_bytes),
                "{kind:?} {algorithm:?} on {ranks}: {cost:?}, not {rounds:?} rounds, {bytes:?} bytes"
            );
        }
    }
}
