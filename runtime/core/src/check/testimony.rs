//! Turns the PML's queues into a [`Statement`].
//!
//! Invariant: however long a queue is, a statement stays short, yet leaves out no kind of item for
//! any peer and communicator. Whether a wait can end depends on nothing else.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::communicators::Table;
use super::{Checker, threads};
use crate::Rank;
use crate::pml::{
    Envelope, Lane, Manner, Pattern, Pml, RequestId, Role, SendMode, Stage, Unmatched, Wanted,
};
use crate::progress::{Awaits, Inside, Waiter};
use crate::rte::statement::*;

/// How many items of one kind, peer and communicator are listed one by one.
const EXAMPLES: usize = 4;

impl Checker {
    /// How many threads are not blocked and may call. If that cannot be known, one is assumed.
    pub(super) fn free_threads(&self, inside: &Inside<'_>) -> usize {
        let callers =
            if self.is_funneled.load(Relaxed) { Some(1) } else { threads::of_the_program() };
        callers.map_or(1, |callers| callers.saturating_sub(inside.waiters.len()))
    }

    pub(super) fn testify(&self, inside: Inside<'_>) -> Statement {
        let (free_threads, table) = (self.free_threads(&inside), self.communicators.table());
        let witness = Witness::new(self, inside.pml, &table);
        let is_unfinished = |&(_, stage): &(_, Stage)| stage != Stage::Done;
        let stages = witness.pml.each_request().map(|(id, request)| (id, request.stage()));
        Statement {
            round: None,
            waits: inside.waiters.iter().map(|waiter| witness.wait(waiter)).collect(),
            free_threads,
            is_finalizing: self.is_finalizing.load(Relaxed),
            background: inside.has_tasks.then(|| witness.background(inside.tasks_are_busy)),
            requests: witness.requests(stages.filter(is_unfinished).map(|(id, _)| id)),
            unmatched: abridge(witness.pml.unmatched().map(|it| witness.message(&it))),
            traffic: witness.traffic(),
            communicators: table.describe(),
        }
    }
}

/// Everything that it takes to describe a request.
pub(super) struct Witness<'a> {
    checker: &'a Checker,
    pub pml: &'a Pml,
    table: &'a Table,
    rank: Rank,
}

impl<'a> Witness<'a> {
    pub fn new(checker: &'a Checker, pml: &'a Pml, table: &'a Table) -> Self {
        Self { checker, pml, table, rank: checker.engine.job.rank }
    }

    fn wait(&self, Waiter { ticket, site, awaits, .. }: &Waiter) -> Wait {
        let needs = match awaits {
            Awaits::All(ids) => {
                let is_unfinished = |&id: &_| self.pml.request(id).stage() != Stage::Done;
                self.requests(ids.iter().copied().filter(is_unfinished))
            }
            Awaits::Any(ids) => self.requests(ids.iter().copied()),
            Awaits::Message(wanted) if self.pml.probe(*wanted).is_none() => {
                vec![self.wanted(Kind::Probe, *wanted)]
            }
            Awaits::Turn(wanted) => vec![self.wanted(Kind::Turn, *wanted)],
            Awaits::Message(_) | Awaits::Other => vec![bare(Kind::Moving)],
        };
        let needs_any = matches!(awaits, Awaits::Any(_));
        Wait { ticket: *ticket, site: site.clone(), needs_any, needs }
    }

    fn background(&self, is_busy: bool) -> Background {
        let has_other_tasks = Arc::strong_count(&self.checker.other_tasks) > 1;
        let theirs = self.pml.each_request().filter(|(_, request)| {
            let may_be_theirs = has_other_tasks || is_collective(request.envelope);
            let is_transfer = !matches!(request.stage(), Stage::Done | Stage::Task);
            request.manner == Manner::NonBlocking && may_be_theirs && is_transfer
        });
        let mut needs = self.requests(theirs.map(|(id, _)| id));
        needs.extend(has_other_tasks.then(|| bare(Kind::Probe)));
        needs.extend(is_busy.then(|| bare(Kind::Moving)));
        Background { epoch: self.pml.activity(), needs }
    }

    fn requests(&self, ids: impl Iterator<Item = RequestId>) -> Vec<Item> {
        abridge(ids.map(|id| self.request(id, self.pml.request(id).stage())))
    }

    /// A request, described as if it were at this stage.
    pub fn request(&self, id: RequestId, stage: Stage) -> Item {
        let request = self.pml.request(id);
        let sent_to = request.peer.filter(|_| matches!(request.role, Role::Send(_)));
        // An eager send has no label, and must not get that of an earlier request with its number.
        let is_labelled = request.role != Role::Send(SendMode::Standard);
        let started = self.checker.site_of(id).filter(|_| is_labelled);
        let (kind, bytes) = match (stage, sent_to) {
            (Stage::Task, _) => return Item { started, ..bare(Kind::Task) },
            (Stage::Announced, Some(peer)) => (Kind::Send(self.hindrance(id, peer)), request.len),
            (Stage::Posted, _) => (Kind::Receive, request.buffer.len),
            _ => (Kind::Moving, request.len),
        };
        let addressed = self.addressed(kind, sent_to.unwrap_or(self.rank), request.envelope);
        Item { peer: request.peer, bytes: Some(bytes), started, ..addressed }
    }

    /// The same questions, in the same order, as `Pml::send` asked.
    fn hindrance(&self, id: RequestId, peer: Rank) -> Hindrance {
        let (request, endpoint) = (self.pml.request(id), self.pml.bml.peek(peer));
        let eager_limit = endpoint.limits.eager_limit;
        let was_standard = self.checker.labels.as_ref().is_some_and(|it| it.was_standard(id));
        if request.role == Role::Send(SendMode::Synchronous) && !was_standard {
            Hindrance::Synchronous
        } else if request.len > eager_limit {
            Hindrance::AboveLimit { btl: endpoint.name.into(), eager_limit }
        } else if was_standard {
            Hindrance::Strict
        } else {
            Hindrance::OutOfCredit
        }
    }

    pub fn message(&self, message: &Unmatched) -> Item {
        let addressed = self.addressed(Kind::Message, self.rank, message.envelope);
        let noted = self.checker.labels.as_ref().zip(message.sender);
        let started = noted.and_then(|(labels, sender)| labels.sender_of(message.peer, sender));
        Item { peer: Some(message.peer), bytes: Some(message.len), started, ..addressed }
    }

    fn wanted(&self, kind: Kind, Wanted { peer, pattern }: Wanted) -> Item {
        Item { peer, ..self.addressed(kind, self.rank, pattern.0) }
    }

    fn addressed(&self, kind: Kind, receiver: Rank, envelope: Envelope) -> Item {
        Item {
            tag: Some(envelope.tag).filter(|&tag| tag != Pattern::ANY_TAG),
            communicator: self.table.find(receiver, envelope.context),
            in_collective: is_collective(envelope),
            ..bare(kind)
        }
    }

    pub fn traffic(&self) -> Vec<Traffic> {
        let with = |peer| {
            let (sent, arrived) = (self.pml.bml.peek(peer).messages, self.pml.arrived_from(peer));
            Traffic { peer, sent, arrived, unanswered: 0, held: 0 }
        };
        let mut all: Vec<Traffic> = (0..self.checker.engine.job.size).map(with).collect();
        for (_, request) in self.pml.each_request() {
            if let (Stage::Announced, Some(peer)) = (request.stage(), request.peer) {
                all[peer].unanswered += 1;
            }
        }
        self.pml.unmatched().for_each(|it| all[it.peer].held += u64::from(it.sender.is_some()));
        all.retain(|traffic| traffic.sent + traffic.arrived > 0);
        all
    }
}

fn is_collective(envelope: Envelope) -> bool {
    envelope.context % Lane::COUNT == Lane::Collective as u32
}

fn bare(kind: Kind) -> Item {
    let (peer, tag, bytes, communicator, started) = (None, None, None, None, None);
    Item { kind, peer, tag, bytes, communicator, in_collective: false, started, more: 0 }
}

/// Keeps the first few items of each sort, and counts the rest in the last that it keeps.
pub(super) fn abridge(items: impl Iterator<Item = Item>) -> Vec<Item> {
    type Sort = (Discriminant<Kind>, Option<Rank>, Option<CommunicatorId>, bool);
    let (mut kept, mut sorts) = (Vec::<Item>::new(), FxHashMap::<Sort, _>::default());
    for item in items {
        let sort = (discriminant(&item.kind), item.peer, item.communicator, item.in_collective);
        let (count, last) = sorts.entry(sort).or_insert((0, 0));
        if *count < EXAMPLES {
            (*count, *last) = (*count + 1, kept.len());
            kept.push(item);
        } else {
            kept[*last].more += 1;
        }
    }
    kept
}
