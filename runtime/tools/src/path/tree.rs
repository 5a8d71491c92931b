//! The causal tree of one call: everything that it led to, on any rank, at any later time.
//!
//! Invariant: a record's effects are listed once, so a path ends even if a damaged file has a loop.

use std::collections::{HashMap, HashSet};

use glassmpi::Rank;
use glassmpi::mca::parse;
use glassmpi::trace::Cause;
use glassmpi_launcher::trace_file::{Record, Trace};

use super::fold;
use crate::{Result, units};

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
    /// Whether its effects are left out, because steps like them have been shown.
    pub repeats: bool,
    /// Later siblings that were folded into this one, for the same reason.
    pub folded: Vec<&'a Record>,
}

/// How much of a path to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Show each kind of step once, and leave out how headers travel.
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

    /// The call and what followed from it, each step before its own effects.
    pub fn path(&self, call: &'a Record, detail: Detail) -> Vec<Step<'a>> {
        let whole = self.whole_path(call);
        if detail == Detail::Folded { fold::fold(&whole) } else { whole }
    }

    // ANCHOR: path
    fn whole_path(&self, call: &'a Record) -> Vec<Step<'a>> {
        let step = |record: &'a Record, depth, joined| {
            let on_peer = record.rank() != call.rank();
            Step { record, depth, on_peer, joined, repeats: false, folded: Vec::new() }
        };
        let (mut path, mut expanded) = (Vec::new(), HashSet::new());
        let mut to_visit = vec![step(call, 0, false)];
        while let Some(next) = to_visit.pop() {
            // A message to oneself is reached twice: from its send and from its receive.
            if expanded.insert(next.record.id) {
                let (id, depth) = (next.record.id, next.depth + 1);
                let children = self.children.get(&id).into_iter().flatten();
                to_visit.extend(self.matches.get(&id).map(|&met| step(met, depth, true)));
                to_visit.extend(children.rev().map(|&child| step(child, depth, false)));
            }
            path.push(next);
        }
        path
    }
    // ANCHOR_END: path
}
