//! From measured times to rules.

use glassmpi::coll::tuned::{Rule, Shape};
use glassmpi::coll::{Algorithm, Kind};

/// An algorithm must take less than this share of the default's time, or noise would write rules.
const MARGIN: f64 = 0.95;

/// The times of one collective, in seconds, each list with an entry for each size.
pub(super) struct Race {
    pub kind: Kind,
    pub ranks: usize,
    pub remarks: Vec<String>,
    pub emulated: bool,
    pub more_ranks_than_cores: bool,
    pub sizes: Vec<usize>,
    /// With the choice left to the runtime.
    pub default: Vec<f64>,
    pub forced: Vec<(Algorithm, Vec<f64>)>,
    /// The segment size that the algorithms which have one were timed with.
    pub segment: usize,
}

impl Race {
    pub fn fastest(&self, index: usize) -> Option<(Algorithm, f64)> {
        let times = self.forced.iter().map(|(algorithm, times)| (*algorithm, times[index]));
        times.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    // ANCHOR: choice
    /// The algorithm that the rules name for one size, if any beats the default clearly.
    pub fn choice(&self, index: usize) -> Option<Algorithm> {
        // Sizes that the decision cannot tell apart, as in alltoallv, must share one algorithm.
        let alike = || (0..self.sizes.len()).filter(|&other| self.key(other) == self.key(index));
        let cost = |times: &[f64]| {
            let ratios = alike().map(|other| times[other] / self.default[other]);
            ratios.product::<f64>().powf(1.0 / alike().count() as f64)
        };
        let costs = self.forced.iter().map(|(algorithm, times)| (*algorithm, cost(times)));
        let (algorithm, cost) = costs.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (cost < MARGIN).then_some(algorithm)
    }
    // ANCHOR_END: choice

    /// A rule wherever the choice changes, from the geometric mean of the sizes on either side.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules: Vec<Rule> = Vec::new();
        for index in 0..self.sizes.len() {
            let from_bytes = index.checked_sub(1).map_or(0, |before| {
                let (below, at) = (self.key(before), self.key(index));
                ((below as f64 * at as f64).sqrt() as usize).max(below + 1)
            });
            let algorithm = self.choice(index);
            if rules.last().is_none_or(|last| last.algorithm != algorithm) {
                let segment = algorithm.map_or(0, |_| self.segment);
                rules.push(Rule { from_bytes, algorithm, segment });
            }
        }
        rules
    }

    /// A size as the decision sees it.
    fn key(&self, index: usize) -> usize {
        let blocks = if self.kind == Kind::Allgatherv { self.ranks } else { 1 };
        Shape::new(self.kind, self.ranks, blocks * self.sizes[index]).bytes
    }
}

#[cfg(test)]
mod tests {
    use Algorithm::*;

    use super::*;

    fn rules(kind: Kind, forced: &[(Algorithm, [f64; 4])]) -> Vec<(usize, Option<Algorithm>)> {
        let race = Race {
            kind,
            ranks: 4,
            remarks: Vec::new(),
            emulated: false,
            more_ranks_than_cores: false,
            sizes: vec![0, 16, 256, 4096],
            default: vec![1.0; 4],
            forced: forced.iter().map(|&(algorithm, times)| (algorithm, times.into())).collect(),
            segment: 0,
        };
        race.rules().iter().map(|rule| (rule.from_bytes, rule.algorithm)).collect()
    }

    #[test]
    fn rules_change_between_the_sizes_and_ignore_a_narrow_win() {
        let times = [(Bruck, [0.5, 0.5, 0.97, 2.0]), (Ring, [2.0, 2.0, 1.0, 0.5])];
        for kind in [Kind::Allgather, Kind::Allgatherv] {
            assert_eq!(rules(kind, &times), [(0, Some(Bruck)), (256, None), (4096, Some(Ring))]);
        }
        let only_empty = [(Binomial, [0.5, 1.0, 1.0, 1.0])];
        assert_eq!(rules(Kind::Bcast, &only_empty), [(0, Some(Binomial)), (1, None)]);
    }

    #[test]
    fn alltoallv_gets_one_rule_from_all_its_sizes() {
        let times = [(BasicLinear, [0.5, 2.0, 2.0, 2.0]), (Pairwise, [1.1, 0.8, 0.8, 0.8])];
        assert_eq!(rules(Kind::Alltoallv, &times), [(0, Some(Pairwise))]);
    }
}
