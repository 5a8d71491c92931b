//! Which collectives there are and which algorithms each has, by Open MPI's names and ids.
//!
//! Invariant: every algorithm listed here has an arm in its collective's `run` under `base/`.
//! Open MPI: `COLLTYPE_T`, and the lists in `coll_tuned_<collective>_decision.c`.

use Algorithm::*;

/// A collective. Its number is its id in a rules file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the names are MPI's")]
pub enum Kind {
    Allgather = 0,
    Allgatherv = 1,
    Allreduce = 2,
    Alltoall = 3,
    Alltoallv = 4,
    Barrier = 6,
    Bcast = 7,
    Exscan = 8,
    Gather = 9,
    Gatherv = 10,
    Reduce = 11,
    ReduceScatter = 12,
    Scan = 14,
    Scatter = 15,
    Scatterv = 16,
}

impl Kind {
    /// Every collective, in the order of their ids.
    pub const ALL: [Self; 15] = [
        Self::Allgather,
        Self::Allgatherv,
        Self::Allreduce,
        Self::Alltoall,
        Self::Alltoallv,
        Self::Barrier,
        Self::Bcast,
        Self::Exscan,
        Self::Gather,
        Self::Gatherv,
        Self::Reduce,
        Self::ReduceScatter,
        Self::Scan,
        Self::Scatter,
        Self::Scatterv,
    ];

    /// Its id in a rules file.
    #[inline]
    pub const fn id(self) -> usize {
        self as usize
    }

    /// Its name, as in `coll_tuned_<name>_algorithm`.
    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            Self::Allgather => "allgather",
            Self::Allgatherv => "allgatherv",
            Self::Allreduce => "allreduce",
            Self::Alltoall => "alltoall",
            Self::Alltoallv => "alltoallv",
            Self::Barrier => "barrier",
            Self::Bcast => "bcast",
            Self::Exscan => "exscan",
            Self::Gather => "gather",
            Self::Gatherv => "gatherv",
            Self::Reduce => "reduce",
            Self::ReduceScatter => "reduce_scatter",
            Self::Scan => "scan",
            Self::Scatter => "scatter",
            Self::Scatterv => "scatterv",
        }
    }

    /// Whether each rank's block may have a length and a place of its own.
    #[inline]
    pub fn is_v_form(self) -> bool {
        matches!(self, Self::Allgatherv | Self::Alltoallv | Self::Gatherv | Self::Scatterv)
    }

    // ANCHOR: algorithms
    /// Its algorithms, each with its id. A missing id is one of Open MPI's that we do not have.
    pub fn algorithms(self) -> &'static [(usize, Algorithm)] {
        match self {
            Self::Allgather => &[
                (1, Linear),
                (2, Bruck),
                (3, RecursiveDoubling),
                (4, Ring),
                (5, Neighbor),
                (6, TwoProc),
            ],
            // ANCHOR_END: algorithms
            Self::Allgatherv => &[(2, Bruck), (3, Ring), (5, TwoProc)],
            Self::Allreduce => {
                &[(1, BasicLinear), (3, RecursiveDoubling), (4, Ring), (6, Rabenseifner)]
            }
            Self::Alltoall => &[(1, Linear), (2, Pairwise), (3, ModifiedBruck), (5, TwoProc)],
            Self::Alltoallv => &[(1, BasicLinear), (2, Pairwise)],
            Self::Barrier => &[(1, Linear), (3, RecursiveDoubling), (4, Bruck), (6, Tree)],
            Self::Bcast => &[
                (1, BasicLinear),
                (3, Pipeline),
                (5, BinaryTree),
                (6, Binomial),
                (8, ScatterAllgather),
            ],
            Self::Exscan | Self::Scan => &[(1, Linear), (2, RecursiveDoubling)],
            Self::Gather | Self::Scatter => &[(1, BasicLinear), (2, Binomial)],
            Self::Gatherv | Self::Scatterv => &[(1, BasicLinear)],
            Self::Reduce => &[(1, Linear), (3, Pipeline), (5, Binomial)],
            Self::ReduceScatter => &[(1, NonOverlapping), (2, RecursiveHalving), (3, Ring)],
        }
    }

    /// The algorithm that has `id` for this collective.
    pub fn algorithm(self, id: usize) -> Option<Algorithm> {
        self.algorithms().iter().find(|entry| entry.0 == id).map(|entry| entry.1)
    }

    /// The id of `algorithm`, if this collective has it.
    pub fn id_of(self, algorithm: Algorithm) -> Option<usize> {
        self.algorithms().iter().find(|entry| entry.1 == algorithm).map(|entry| entry.0)
    }
}

/// An algorithm's name. With a [`Kind`] it names a file under `coll/base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each algorithm's own file describes it")]
pub enum Algorithm {
    BasicLinear,
    BinaryTree,
    Binomial,
    Bruck,
    Linear,
    /// The program's own [plug-in](super::plug_in). No table picks it, and it has no id.
    Mine,
    ModifiedBruck,
    Neighbor,
    NonOverlapping,
    Pairwise,
    Pipeline,
    Rabenseifner,
    RecursiveDoubling,
    RecursiveHalving,
    Ring,
    ScatterAllgather,
    Tree,
    TwoProc,
}

impl Algorithm {
    /// The name as Open MPI spells it.
    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            BasicLinear => "basic_linear",
            BinaryTree => "binary_tree",
            Binomial => "binomial",
            Bruck => "bruck",
            Linear => "linear",
            Mine => "mine",
            ModifiedBruck => "modified_bruck",
            Neighbor => "neighbor",
            NonOverlapping => "non-overlapping",
            Pairwise => "pairwise",
            Pipeline => "pipeline",
            Rabenseifner => "rabenseifner",
            RecursiveDoubling => "recursive_doubling",
            RecursiveHalving => "recursive_halving",
            Ring => "ring",
            ScatterAllgather => "scatter_allgather",
            Tree => "tree",
            TwoProc => "two_proc",
        }
    }
}
