//! Labels on the program's sends and receives: where each was started, and with which type.
//!
//! A send's label goes ahead of it as a note, so that the receiver can compare the two ends when
//! they match, and can name the sender's line if they never do.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Datatype, declare, same_language};
use crate::Rank;
use crate::check::Checker;
use crate::pml::{Observer, RequestId, Role, SendMode};
use crate::rte::Job;
use crate::rte::finding::{Finding, Side, Site};
use crate::trace::Call;

pub struct Labels {
    job: Arc<Job>,
    tables: Mutex<Tables>,
}

#[derive(Default)]
struct Tables {
    requests: FxHashMap<RequestId, Label>,
    /// The notes of the announced messages that have no receive yet.
    notes: FxHashMap<(Rank, RequestId), Vec<u8>>,
}

struct Label {
    site: Site,
    /// As the program asked for it, which for a send may be less strict than it now is.
    role: Role,
    datatype: Option<Datatype>,
    len: usize,
}

#[derive(Serialize, Deserialize)]
struct Note {
    site: Site,
    /// The message's digest and description, unless it agrees with any type.
    contents: Option<(u64, String)>,
}

thread_local! {
    /// The labels of the send, the receive and the task that this thread is starting.
    static STARTING: [Cell<Option<Label>>; 3] = const { [const { Cell::new(None) }; 3] };
}

fn swap_label(role: Role, label: Option<Label>) -> Option<Label> {
    let index = match role {
        Role::Send(_) => 0,
        Role::Receive => 1,
        Role::Task => 2,
    };
    STARTING.try_with(|starting| starting[index].replace(label)).ok()?
}

fn prepare(call: Call, role: Role, datatype: Option<Datatype>, len: usize) {
    swap_label(role, Some(Label { site: Site::of(call), role, datatype, len }));
}

impl Checker {
    // ANCHOR: before_send
    /// Labels a send of the program's, and makes it wait for its receive, as any send may.
    #[cold]
    pub(crate) fn before_send(&self, call: Call, mode: SendMode, len: usize) -> SendMode {
        let Some(datatype) = declare(|declared| declared.send.take()) else { return mode };
        prepare(call, Role::Send(mode), datatype, len);
        SendMode::Synchronous
    }
    // ANCHOR_END: before_send

    #[cold]
    pub(crate) fn before_receive(&self, call: Call, len: usize) {
        if let Some(datatype) = declare(|declared| declared.receive.take()) {
            prepare(call, Role::Receive, datatype, len);
        }
    }

    pub(super) fn before_task(&self, call: Call) {
        prepare(call, Role::Task, None, 0);
    }

    /// The call that started a request, which is known only under `mpi_check=strict`.
    pub fn site_of(&self, id: RequestId) -> Option<Site> {
        self.labels.as_ref()?.tables().requests.get(&id).map(|label| label.site.clone())
    }
}

impl Labels {
    pub fn new(job: Arc<Job>) -> Self {
        Self { job, tables: Mutex::default() }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a send is synchronous only because the checker has made it so.
    pub fn was_standard(&self, id: RequestId) -> bool {
        let is_standard = |label: &Label| label.role == Role::Send(SendMode::Standard);
        self.tables().requests.get(&id).is_some_and(is_standard)
    }

    /// The call that sent a message which has no receive yet.
    pub fn sender_of(&self, peer: Rank, sender: RequestId) -> Option<Site> {
        let note: Note = serde_json::from_slice(self.tables().notes.get(&(peer, sender))?).ok()?;
        Some(note.site)
    }
}

impl Observer for Labels {
    fn started(&self, id: RequestId, role: Role) -> Vec<u8> {
        let Some(label) = swap_label(role, None) else {
            self.tables().requests.remove(&id);
            return Vec::new();
        };
        let Label { site, datatype, len, .. } = &label;
        let note = matches!(role, Role::Send(_)).then(|| Note {
            site: site.clone(),
            contents: datatype.as_ref().map(|it| (it.digest(*len), it.describe(*len))),
        });
        self.tables().requests.insert(id, label);
        note.and_then(|note| serde_json::to_vec(&note).ok()).unwrap_or_default()
    }

    fn noted(&self, peer: Rank, sender: RequestId, piece: &[u8]) {
        self.tables().notes.entry((peer, sender)).or_default().extend_from_slice(piece);
    }

    // ANCHOR: matched
    fn matched(&self, receiver: RequestId, room: usize, peer: Rank, sender: RequestId, len: usize) {
        let mut tables = self.tables();
        let note = tables.notes.remove(&(peer, sender));
        if let Some(Label { site: ours, datatype: Some(expected), .. }) =
            tables.requests.get(&receiver)
            && let Some(Ok(note)) = note.map(|note| serde_json::from_slice(&note))
            && let Note { site: theirs, contents: Some((digest, sent)) } = note
            && same_language(ours, &theirs)
            && digest != expected.digest(len)
        {
            let receives = format!("receives it as {}", expected.describe(room));
            self.job.convict([Finding {
                headline: "type mismatch: a message is received as another type than it was sent"
                    .into(),
                sides: vec![
                    Side { rank: peer, site: Some(theirs), what: format!("sends {sent}") },
                    Side { rank: self.job.rank, site: Some(ours.clone()), what: receives },
                ],
                advice: "the same basic types, in the same order, at both ends".into(),
            }]);
        }
    }
    // ANCHOR_END: matched
}
