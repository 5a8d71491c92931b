//! The causal tree of one call: everything that it led to, on any rank, at any later time.
//!
//! Invariant: folding hides only repetition. A sibling is folded away only if every site below it
//! has been shown below an earlier sibling from the same site.

use std::collections::{HashMap, HashSet};

use glassmpi::Rank;
use glassmpi::mca::parse;
use glassmpi::trace::{Cause, Layer};
use glassmpi_launcher::source_lines::Place;
use glassmpi_launcher::trace_file::{Record, Trace};

use crate::{Result, units};

/// Fewer siblings from one site than this are not worth folding.
const SHORTEST_FOLDED_RUN: usize = 3;

/// One line of a path.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    /// What was recorded.
    pub record: &'a Record,
    /// How many steps lie between it and the call.
    pub depth: usize,
    /// Whether it happened on another rank than the call.
    pub on_peer: bool,
    /// Whether it is a message meeting the receive above it, which did not cause it.
    pub joined: bool,
    /// Later siblings from the same site that were folded into this one.
    pub folded: Vec<&'a Record>,
}

/// Whether to fold runs of like siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Show the first of a run, and count the rest.
    Folded,
    /// Show every record.
    All,
}

/// A trace, indexed from causes to their effects.
pub struct CallTree<'a> {
    trace: &'a Trace,
    children: HashMap<Cause, Vec<&'a Record>>,
    matches: HashMap<Cause, &'a Record>,
}

type Site<'a> = (Layer, &'a str, &'a Place);

fn site(record: &Record) -> Site<'_> {
    (record.layer, &record.name, &record.place)
}

/// `allgather`, `all_gather` and `MPI_Allgather` are one call.
fn plain_name(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    name.trim_start_matches("pmpi_").trim_start_matches("mpi_").replace('_', "")
}

impl<'a> CallTree<'a> {
    /// Indexes `trace`.
    pub fn new(trace: &'a Trace) -> Self {
        let mut children: HashMap<Cause, Vec<&Record>> = HashMap::new();
        for record in trace.records().iter().filter(|record| !record.is_call()) {
            if let Some(parent) = record.parent {
                children.entry(parent).or_default().push(record);
            }
        }
        for (parent, siblings) in &mut children {
            // What a rank did itself comes before what that set off elsewhere.
            siblings.sort_by_key(|child| (child.id.rank != parent.rank, child.start));
        }
        let matches = trace.records().iter().filter_map(|record| Some((record.joins?, record)));
        Self { trace, children, matches: matches.collect() }
    }

    /// One rank's calls with this name, oldest first, and never none. Without a `rank` they are
    /// those of the lowest rank that made any.
    pub fn calls(&self, name: Option<&str>, rank: Option<Rank>) -> Result<Vec<&'a Record>> {
        let size = self.trace.ranks.len();
        if let Some(rank) = rank.filter(|&rank| rank >= size) {
            let size = units::count(size, "rank");
            return Err(format!("there is no rank {rank}: this job had {size}, from 0").into());
        }
        let is_wanted =
            |call: &&Record| call.is_call() && rank.is_none_or(|rank| call.rank() == rank);
        let mut calls: Vec<&Record> = self.trace.records().iter().filter(is_wanted).collect();
        let whose = rank.map_or("the trace".into(), |rank| format!("the trace of rank {rank}"));
        if calls.is_empty() {
            return Err(
                format!("{whose} holds no call; a rank sends its records as it finalizes").into()
            );
        }
        if let Some(name) = name {
            let mut known: Vec<&str> = calls.iter().map(|call| call.name.as_str()).collect();
            known.sort_unstable();
            known.dedup();
            let wanted = plain_name(name);
            calls.retain(|call| plain_name(&call.name) == wanted);
            if calls.is_empty() {
                return Err(
                    format!("in {whose}, the call {}", parse::unknown_name(name, known)).into()
                );
            }
        }
        let lowest = calls[0].rank();
        calls.retain(|call| call.rank() == lowest);
        Ok(calls)
    }

    // ANCHOR: path
    /// The call and all that followed from it, each step before its own effects.
    pub fn path(&self, call: &'a Record, detail: Detail) -> Vec<Step<'a>> {
        let step = |record: &'a Record, depth, joined, folded| Step {
            record,
            depth,
            on_peer: record.rank() != call.rank(),
            joined,
            folded,
        };
        let (mut path, mut expanded) = (Vec::new(), HashSet::new());
        let mut to_visit = vec![step(call, 0, false, Vec::new())];
        while let Some(next) = to_visit.pop() {
            // A message to oneself is reached twice: from its send and from its receive.
            if expanded.insert(next.record.id) {
                let (id, depth) = (next.record.id, next.depth + 1);
                let met = self.matches.get(&id).map(|&met| step(met, depth, true, Vec::new()));
                let caused = self.fold(self.children(id), detail).into_iter().rev();
                to_visit.extend(met);
                to_visit.extend(caused.map(|(child, folded)| step(child, depth, false, folded)));
            }
            path.push(next);
        }
        path
    }
    // ANCHOR_END: path

    fn children(&self, parent: Cause) -> &[&'a Record] {
        self.children.get(&parent).map_or(&[], Vec::as_slice)
    }

    /// The siblings to show, each with those that it stands for.
    fn fold(&self, siblings: &[&'a Record], detail: Detail) -> Vec<(&'a Record, Vec<&'a Record>)> {
        let mut run_lengths: HashMap<Site<'a>, usize> = HashMap::new();
        for sibling in siblings {
            *run_lengths.entry(site(sibling)).or_default() += 1;
        }
        let mut shown: Vec<(&Record, Vec<&Record>)> = Vec::new();
        // For each run: which of `shown` is its latest, and the sites seen below it so far.
        let mut runs: HashMap<Site<'a>, (usize, HashSet<Site<'a>>)> = HashMap::new();
        for &sibling in siblings {
            if detail == Detail::Folded && run_lengths[&site(sibling)] >= SHORTEST_FOLDED_RUN {
                let (latest, seen) = runs.entry(site(sibling)).or_default();
                let before = seen.len();
                seen.extend(self.sites_from(sibling));
                if seen.len() == before {
                    shown[*latest].1.push(sibling);
                    continue;
                }
                *latest = shown.len();
            }
            shown.push((sibling, Vec::new()));
        }
        shown
    }

    /// The sites of `record` and of everything that it caused.
    fn sites_from(&self, record: &'a Record) -> impl Iterator<Item = Site<'a>> {
        let mut to_visit = vec![record];
        let sites = std::iter::from_fn(move || {
            let next = to_visit.pop()?;
            to_visit.extend(self.children(next.id));
            Some(site(next))
        });
        // The limit ends a loop of parents, which only a damaged file has.
        sites.take(self.trace.records().len())
    }
}
