//! The wait-for graph: which ranks could still go on, if every rank that can were to help them.
//!
//! Invariant: all doubt is in a rank's favour. One that said nothing can go on, and so can one to
//! which anything is still on its way.

use glassmpi::Rank;
use glassmpi::rte::statement::{Item, Kind, Statement, Wait};

pub struct Graph<'a> {
    statements: &'a [Option<Statement>],
    is_stuck: Vec<bool>,
}

/// The ranks that can never go on, in order. Those in finalize count only beside another.
pub fn stuck(statements: &[Option<Statement>]) -> Vec<Rank> {
    let graph = Graph::reduce(statements);
    let stuck: Vec<Rank> = (0..statements.len()).filter(|&rank| graph.is_stuck[rank]).collect();
    let has_finished = |&rank: &Rank| graph.of(rank).is_finalizing;
    if stuck.iter().all(has_finished) { Vec::new() } else { stuck }
}

impl<'a> Graph<'a> {
    // ANCHOR: reduce
    /// Suspects every blocked rank, and then clears each that a cleared one could release.
    pub fn reduce(statements: &'a [Option<Statement>]) -> Self {
        let is_blocked = |it: &Statement| it.free_threads == 0 && !it.waits.is_empty();
        let is_stuck = statements.iter().map(|it| it.as_ref().is_some_and(is_blocked)).collect();
        let mut graph = Self { statements, is_stuck };
        let mut suspects: Vec<Rank> = (0..statements.len()).collect();
        loop {
            let before = suspects.len();
            suspects.retain(|&rank| {
                graph.is_stuck[rank] = graph.is_stuck[rank] && !graph.can_go_on(rank);
                graph.is_stuck[rank]
            });
            if suspects.len() == before {
                return graph;
            }
            // One sweep clears a whole chain if it runs the right way, so try both.
            suspects.reverse();
        }
    }

    fn can_go_on(&self, rank: Rank) -> bool {
        let Statement { waits, background, .. } = self.of(rank);
        let may_come = |need: &Item| self.may_come(rank, need);
        let may_end = |Wait { needs_any, needs, .. }: &Wait| {
            if *needs_any { needs.iter().any(may_come) } else { needs.iter().all(may_come) }
        };
        waits.iter().any(may_end) || background.iter().flat_map(|it| &it.needs).any(may_come)
    }

    pub fn may_come(&self, rank: Rank, need: &Item) -> bool {
        let own = self.of(rank);
        let mut peers = self.peers(rank, need);
        let is_free = |peer: Rank| self.is_stuck.get(peer) != Some(&true);
        match need.kind {
            Kind::Moving | Kind::Message => true,
            // A task ends only through the background's needs, which are looked at anyway.
            Kind::Task => own.background.is_none() && !own.is_finalizing,
            Kind::Turn => peers.any(is_free),
            Kind::Receive | Kind::Probe => peers.any(|peer| {
                is_free(peer)
                    || self.of(peer).traffic_with(rank).sent != own.traffic_with(peer).arrived
            }),
            Kind::Send(_) => peers.any(|peer| {
                is_free(peer) || {
                    let (ours, theirs) = (own.traffic_with(peer), self.of(peer).traffic_with(rank));
                    (ours.sent, ours.unanswered) != (theirs.arrived, theirs.held)
                }
            }),
        }
    }
    // ANCHOR_END: reduce

    /// The ranks that could meet a need: its peer, or for a wildcard any in its communicator.
    fn peers(&self, rank: Rank, need: &Item) -> Box<dyn Iterator<Item = Rank> + 'a> {
        if let Some(peer) = need.peer {
            return Box::new([peer].into_iter());
        }
        match self.of(rank).communicator_of(need).and_then(|it| it.members.as_ref()) {
            Some(members) => Box::new(members.iter().copied()),
            None => Box::new(0..self.statements.len()),
        }
    }

    /// Ranks that each wait for the next, as the last does for the first. `start` must be stuck.
    pub fn cycle(&self, start: Rank) -> Vec<Rank> {
        let (mut path, mut position) = (Vec::new(), vec![None; self.statements.len()]);
        let mut rank = start;
        while position[rank].is_none() {
            position[rank] = Some(path.len());
            // Finalize waits for every rank, and so for the one that has just led here.
            let next = self.awaited_by(rank).or(path.last().copied()).unwrap_or(rank);
            path.push(rank);
            rank = next;
        }
        path.split_off(position[rank].unwrap_or(0))
    }

    fn awaited_by(&self, rank: Rank) -> Option<Rank> {
        let own = Some(self.of(rank)).filter(|own| !own.is_finalizing)?;
        let needs = own.waits.iter().flat_map(|wait| &wait.needs);
        let needs = needs.chain(own.background.iter().flat_map(|background| &background.needs));
        let mut unmet = needs.filter(|need| need.kind != Kind::Task && !self.may_come(rank, need));
        let need = unmet.next()?;
        Some(self.peers(rank, need).find(|&peer| peer != rank).unwrap_or(rank))
    }

    /// The statement of a rank that is, or was, suspected.
    pub fn of(&self, rank: Rank) -> &'a Statement {
        self.statements[rank].as_ref().expect("only a rank that has spoken is suspected")
    }
}
