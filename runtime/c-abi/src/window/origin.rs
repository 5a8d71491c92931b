//! The origin's side: sending orders, and waiting until they have been carried out.
//!
//! Invariant: an order, what follows it and the receive for its answer are all started under one
//! lock, so those of two threads cannot get mixed up.

use std::collections::BTreeMap;

use bytemuck::{bytes_of, cast_slice};
use glassmpi::raw::{Envelope, Filter, Region, RequestId};
use glassmpi::trace::Call;
use glassmpi::{Rank, Tag};

use super::Window;
use super::order::{ANSWER, DATA, ORDER, Order, Run, Verb};
use crate::datatype::Packed;
use crate::error::Result;
use crate::state::runtime;
use crate::threads::lock;

/// For each target that has had orders since its last flush, the transfers that are under way.
#[derive(Default)]
pub struct Origin(BTreeMap<Rank, Vec<Transfer>>);

struct Transfer {
    id: RequestId,
    bytes: Packed,
    is_answer: bool,
}

/// An order with all that belongs to it.
pub struct Errand {
    pub order: Order,
    pub runs: Vec<Run>,
    pub data: Option<Packed>,
    /// Where the answer goes, if there will be one.
    pub answer: Option<Packed>,
}

impl Errand {
    fn bare(verb: Verb, answer: Option<Packed>) -> Self {
        Self { order: verb.into(), runs: Vec::new(), data: None, answer }
    }
}

impl Window {
    /// Sends an order on its way. It is not known to be done until the next flush.
    pub(super) fn issue(&self, call: Call, target: Rank, errand: Errand) -> Result<()> {
        self.start_errand(call, target, errand, lock(&self.origin).0.entry(target).or_default())
    }

    // ANCHOR: errand
    fn start_errand(
        &self,
        call: Call,
        target: Rank,
        errand: Errand,
        under_way: &mut Vec<Transfer>,
    ) -> Result<()> {
        let (Errand { order, runs, data, answer }, comm) = (errand, &self.shared.comm);
        if let Some(mut bytes) = answer {
            // SAFETY: `under_way` keeps the bytes until the request is done.
            let id = unsafe {
                comm.start_recv(
                    call,
                    Region::of_mut(bytes.bytes_mut()),
                    Filter::new(target, ANSWER),
                )
            }?;
            under_way.push(Transfer { id, bytes, is_answer: true });
        }
        let mut send = |tag: Tag, bytes: Packed| -> Result<()> {
            // SAFETY: likewise.
            let id = unsafe {
                comm.start_send(call, Region::of(bytes.bytes()), Envelope::to(target, tag))
            }?;
            under_way.extend(id.map(|id| Transfer { id, bytes, is_answer: false }));
            Ok(())
        };
        send(ORDER, Packed::from_vec(bytes_of(&order).to_vec()))?;
        if runs.len() > 1 {
            send(DATA, Packed::from_vec(cast_slice(&runs).to_vec()))?;
        }
        data.map_or(Ok(()), |data| send(DATA, data))
    }
    // ANCHOR_END: errand

    /// Returns when every earlier order to `target` has been carried out.
    pub(super) fn flush_one(&self, call: Call, target: Rank) -> Result<()> {
        let mut origin = lock(&self.origin);
        let targets = origin.0.contains_key(&target).then_some(target);
        self.ask(call, &mut origin, Verb::Flush, targets)
    }

    pub(super) fn flush_all(&self, call: Call) -> Result<()> {
        let mut origin = lock(&self.origin);
        let targets: Vec<Rank> = origin.0.keys().copied().collect();
        self.ask(call, &mut origin, Verb::Flush, targets)
    }

    /// A flush that also gives up the locks on `targets`.
    pub(super) fn release(
        &self,
        call: Call,
        targets: impl IntoIterator<Item = Rank>,
    ) -> Result<()> {
        self.ask(call, &mut lock(&self.origin), Verb::Unlock, targets)
    }

    pub(super) fn stop_server(&self, call: Call) -> Result<()> {
        self.ask(call, &mut lock(&self.origin), Verb::Stop, [self.shared.comm.rank()])
    }

    pub(super) fn request_lock(&self, call: Call, target: Rank, verb: Verb) -> Result<()> {
        self.issue(call, target, Errand::bare(verb, None))
    }

    /// Gives each target an order that has an empty answer, and waits for all that is under way there.
    fn ask(
        &self,
        call: Call,
        origin: &mut Origin,
        verb: Verb,
        targets: impl IntoIterator<Item = Rank>,
    ) -> Result<()> {
        let mut under_way = Vec::new();
        for target in targets {
            under_way.extend(origin.0.remove(&target).unwrap_or_default());
            self.start_errand(
                call,
                target,
                Errand::bare(verb, Some(Packed::EMPTY)),
                &mut under_way,
            )?;
        }
        let ids: Vec<_> = under_way.iter().map(|transfer| transfer.id).collect();
        let ended: Vec<_> = runtime().wait_all(call, &ids, |requests| {
            ids.iter().flat_map(|&id| requests.take(id)).collect()
        });
        for (transfer, status) in under_way.iter().zip(ended) {
            let received = status?.bytes;
            transfer.bytes.unpack(if transfer.is_answer { received } else { 0 });
        }
        Ok(())
    }
}
