//! Before each collective, every rank tells rank 0 what it is about to call, and rank 0 compares.
//!
//! Nobody goes on until all agree. So every collective synchronizes, as MPI allows, and a program
//! that counts on a broadcast's root not waiting is reported as the deadlock that it is.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use serde::{Deserialize, Serialize};

use super::{Datatype, declare, same_language, signature};
use crate::check::Checker;
use crate::coll::{Collective, Module, PointToPoint};
use crate::pml::{Manner, Members};
use crate::rte::Job;
use crate::rte::finding::{Finding, Side, Site, counted};
use crate::trace::Call;
use crate::{Error, Rank, Result};

/// One rank's arguments.
#[derive(Serialize, Deserialize)]
struct Intent {
    /// Its rank in the whole job.
    peer: Rank,
    site: Site,
    kind: String,
    root: Option<Rank>,
    op: Option<String>,
    sends: Blocks,
    receives: Blocks,
}

/// What a rank sends to, or receives from, each rank.
#[derive(Default, Serialize, Deserialize)]
struct Blocks {
    /// The size and the name of an element.
    element: Option<(usize, String)>,
    /// The length and digest of each block. A single one stands for all, and none for no part in it.
    blocks: Vec<(usize, Option<u64>)>,
}

type Comparison = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

impl Checker {
    /// Returns once every member is about to make the same call.
    #[cold]
    pub(crate) fn before_collective(
        &self,
        place: Place<'_>,
        call: Call,
        collective: &Collective<'_>,
    ) -> Result<()> {
        let comparison = self.comparison(place, call, collective, Manner::Blocking)?;
        match pin!(comparison).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => unreachable!("a blocking transfer waits where it is awaited"),
        }
    }

    /// The same, as the first thing for a non-blocking collective's task to do.
    #[cold]
    pub(crate) fn before_starting(
        &self,
        place: Place<'_>,
        call: Call,
        collective: &Collective<'_>,
    ) -> Result<Comparison> {
        self.comparison(place, call, collective, Manner::NonBlocking)
            .inspect(|_| self.before_task(call))
    }

    fn comparison(
        &self,
        (members, module, name): Place<'_>,
        call: Call,
        collective: &Collective<'_>,
        manner: Manner,
    ) -> Result<Comparison> {
        let types = declare(|declared| std::mem::take(&mut declared.collective));
        collective.check(members.rank, members.size())?;
        let own = Intent::new(members, Site::of(call), collective, manner, types);
        let (job, module, before) = (self.engine.job.clone(), module.clone(), module.calls());
        let which = format!("collective number {} on {name}", u64::from(before) + 1);
        Ok(Box::pin(async move {
            compare(&module.side_channel(call, before, manner), own, &job, &which).await
        }))
    }
}

/// A communicator's members, collectives and name.
type Place<'a> = (&'a Members, &'a Arc<Module>, String);

// ANCHOR: compare
async fn compare(comm: &impl PointToPoint, own: Intent, job: &Job, which: &str) -> Result<()> {
    let garbled = |error| Error::Misuse(format!("{which}: {error}; do all ranks have --check?"));
    if comm.rank() != 0 {
        let text = serde_json::to_vec(&own).map_err(garbled)?;
        comm.send(&text.len().to_ne_bytes(), 0).await?;
        comm.send(&text, 0).await?;
        return comm.recv(&mut [], 0).await;
    }
    let mut all = vec![own];
    for rank in 1..comm.size() {
        let mut len = [0; size_of::<usize>()];
        comm.recv(&mut len, rank).await?;
        let mut text = vec![0; usize::from_ne_bytes(len).min(LONGEST_INTENT)];
        comm.recv(&mut text, rank).await?;
        all.push(serde_json::from_slice(&text).map_err(garbled)?);
    }
    if let Some((how, sides)) = disagreement(&all) {
        job.convict([Finding {
            headline: format!("collective mismatch: the ranks disagree on {how} of {which}"),
            sides: sides.into(),
            advice: "the same collectives in the same order, with matching arguments".into(),
        }]);
    }
    for rank in 1..comm.size() {
        comm.send(&[], rank).await?;
    }
    Ok(())
}
// ANCHOR_END: compare

/// Room for two blocks for each rank of the largest job.
const LONGEST_INTENT: usize = 128 * crate::rte::MAX_RANKS;

fn disagreement(all: &[Intent]) -> Option<(&'static str, [Side; 2])> {
    let first = &all[0];
    let differ = |how, differs: &dyn Fn(&Intent) -> bool, says: &dyn Fn(&Intent) -> String| {
        let other = all.iter().find(|other| differs(other))?;
        Some((how, [first, other].map(|it| it.side(says(it)))))
    };
    let is_alike = |other: &Intent| same_language(&first.site, &other.site);
    let other_call =
        |it: &Intent| it.kind != first.kind || is_alike(it) && it.site.call != first.site.call;
    differ("the kind or order", &other_call, &|it| format!("calls {}", it.site.call))
        .or_else(|| {
            differ("the root", &|it| it.root != first.root, &|it| {
                format!("names rank {} as the root", it.root.unwrap_or(0))
            })
        })
        .or_else(|| {
            differ("the operation", &|it| is_alike(it) && it.op != first.op, &|it| {
                format!("reduces with {}", it.op.as_deref().unwrap_or("nothing"))
            })
        })
        .or_else(|| {
            let mut pairs =
                (0..all.len()).flat_map(|to| (0..all.len()).map(move |from| (from, to)));
            pairs.find_map(|(from, to)| unequal_blocks(all, from, to))
        })
}

fn unequal_blocks(all: &[Intent], from: Rank, to: Rank) -> Option<(&'static str, [Side; 2])> {
    let (sender, receiver) = (&all[from], &all[to]);
    let (sent, expected) = (sender.sends.block(to)?, receiver.receives.block(from)?);
    let digests = sent.1.zip(expected.1).filter(|_| same_language(&sender.site, &receiver.site));
    let same_type = sender.sends.element == receiver.receives.element;
    let how = match digests {
        Some((sent, expected)) if sent != expected && !same_type => "the type",
        _ if sent.0 != expected.0 => "the amount",
        Some((sent, expected)) if sent != expected => "the type",
        _ => return None,
    };
    let sends = format!("has {} for rank {}", sender.sends.describe(sent.0), receiver.peer);
    let expects =
        format!("expects {} from rank {}", receiver.receives.describe(expected.0), sender.peer);
    Some((how, [sender.side(sends), receiver.side(expects)]))
}

impl Intent {
    fn new(
        members: &Members,
        site: Site,
        collective: &Collective<'_>,
        manner: Manner,
        types: [Option<Datatype>; 2],
    ) -> Self {
        use Collective::*;
        let (rank, [send_type, receive_type]) = (members.rank, &types);
        let each = |len: &dyn Fn(Rank) -> usize| Vec::from_iter((0..members.size()).map(len));
        let own = |block: Option<&[u8]>| Vec::from_iter(block.map(<[u8]>::len));
        let (sends, receives) = match collective {
            Barrier => (vec![], vec![]),
            Bcast { buffer, root } if *root == rank => (vec![buffer.len()], vec![]),
            Bcast { buffer, .. } => (vec![], vec![buffer.len()]),
            Gather { send, recv, root } | Gatherv { send, recv, root } => {
                let recv = recv.as_ref().filter(|_| *root == rank);
                (own(*send), recv.map_or(vec![], |all| each(&|it| all.block(it).len())))
            }
            Scatter { send, recv, root } | Scatterv { send, recv, root } => {
                let send = send.as_ref().filter(|_| *root == rank);
                (send.map_or(vec![], |all| each(&|it| all.block(it).len())), own(recv.as_deref()))
            }
            Allgather { recv, .. } | Allgatherv { recv, .. } => {
                (vec![recv.block(rank).len()], each(&|it| recv.block(it).len()))
            }
            Alltoall { send, recv } | Alltoallv { send, recv } => {
                let sent = |it| send.as_ref().map_or(recv.block(it), |send| send.block(it)).len();
                (each(&sent), each(&|it| recv.block(it).len()))
            }
            ReduceScatter { lengths, .. } => (lengths.to_vec(), vec![lengths[rank]]),
            Reduce { .. } | Allreduce { .. } | Scan { .. } | Exscan { .. } => {
                (vec![collective.bytes()], vec![collective.bytes()])
            }
        };
        let is_in_place = matches!(
            collective,
            Allgather { send: None, .. }
                | Allgatherv { send: None, .. }
                | Alltoall { send: None, .. }
                | Alltoallv { send: None, .. }
        );
        let op = collective.op().map(|op| match (op.name(), op.is_commutative()) {
            ("user", true) => "a commutative operation of the program's".into(),
            ("user", false) => "an ordered operation of the program's".into(),
            (name, _) => name.into(),
        });
        Self {
            peer: members.peer(rank),
            site,
            kind: format!("{manner:?} {}", collective.name()),
            root: collective.root(),
            op,
            sends: Blocks::new(sends, if is_in_place { receive_type } else { send_type }),
            receives: Blocks::new(receives, receive_type),
        }
    }

    fn side(&self, what: String) -> Side {
        Side { rank: self.peer, site: Some(self.site.clone()), what }
    }
}

impl Blocks {
    fn new(mut lengths: Vec<usize>, datatype: &Option<Datatype>) -> Self {
        if lengths.iter().all(|&len| len == lengths[0]) {
            lengths.truncate(1);
        }
        let block = |len| (len, datatype.as_ref().map(|datatype| datatype.digest(len)));
        let element = datatype.as_ref().map(|it| (it.signature.size(), it.title()));
        Self { element, blocks: lengths.into_iter().map(block).collect() }
    }

    fn block(&self, rank: Rank) -> Option<(usize, Option<u64>)> {
        self.blocks.get(rank).or(self.blocks.first()).copied()
    }

    fn describe(&self, bytes: usize) -> String {
        let typed = |(size, title): &(usize, String)| signature::describe(bytes, *size, title);
        self.element.as_ref().map_or_else(|| counted(bytes, "byte"), typed)
    }
}
