//! Watches the buffers that a program has lent to requests. In Rust the compiler does this.
//!
//! Invariant: a buffer is watched until a wait or a test finds its request done, and not just until
//! the data has moved. So what is reported does not depend on timing.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use glassmpi::raw::{RequestId, Requests};
use glassmpi::rte::finding::{Finding, Side, Site, counted};
use glassmpi::trace::Call;

use super::is_strict;
use crate::datatype::{Buffer, Packed};
use crate::request::Buffers;
use crate::state::runtime;
use crate::threads::lock;

static LOANS: LazyLock<Mutex<Loans>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Loans {
    by_request: std::collections::HashMap<RequestId, Loan>,
    /// The start and end of each run of bytes that a request receives into. No two overlap.
    written: BTreeMap<usize, (usize, RequestId)>,
}

struct Loan {
    site: Site,
    /// What it sends, and the checksum that this had at the start.
    read: Option<(Buffer, u64)>,
    written: Vec<Range<usize>>,
}

/// A request has just been started.
#[inline(always)]
pub fn watch(id: RequestId, buffers: &Buffers) {
    if is_strict() {
        lend(id, buffers.send.as_ref().map(Packed::original), buffers.recv.original());
    }
}

/// A blocking call is about to receive into `buffer`.
#[inline(always)]
pub fn about_to_receive(call: Call, buffer: &Buffer) {
    if is_strict() {
        lock(&LOANS).refuse_overlap(&buffer.runs(), || Site::of(call));
    }
}

/// `call` is about to take the outcomes of those of `ids` that are done.
#[inline(always)]
pub fn completing(call: Call, ids: &[RequestId], requests: &Requests) {
    if is_strict() {
        ids.iter().filter(|&&id| requests.is_done(id)).for_each(|&id| give_back(call, id));
    }
}

/// The program has freed the request, and must know by other means when it is done.
pub fn forget(id: RequestId) {
    if is_strict() {
        lock(&LOANS).end(id);
    }
}

#[cold]
fn lend(id: RequestId, send: Option<Buffer>, recv: Buffer) {
    // The buffer of a `v` collective takes in the gaps between its blocks, which stay the program's.
    let site = runtime().checker().site_of(id);
    let Some(site) = site.filter(|site| !site.call.ends_with('v') || site.call.ends_with("recv"))
    else {
        return;
    };
    let (written, mut loans) = (recv.runs(), lock(&LOANS));
    loans.refuse_overlap(&written, || site.clone());
    loans.written.extend(written.iter().map(|run| (run.start, (run.end, id))));
    let is_overwritten =
        |read: &Buffer| read.runs().iter().any(|run| loans.writer_of(run).is_some());
    // If it is its own receive that changes the data, the call has sent from a copy.
    let read = send.filter(|read| written.is_empty() || !is_overwritten(read));
    let read = read.map(|read| (read.clone(), checksum(&read)));
    loans.by_request.insert(id, Loan { site, read, written });
}

#[cold]
fn give_back(call: Call, id: RequestId) {
    let loan = lock(&LOANS).end(id);
    if let Some(Loan { site, read: Some((buffer, before)), .. }) = loan
        && checksum(&buffer) != before
    {
        convict(
            "send buffer changed: it was written to before its request had completed",
            (site, format!("starts to send {}", counted(buffer.len, "byte"))),
            (Site::of(call), "completes that, and finds that they have changed".into()),
            "a wait before the buffer is used again, or a buffer for each send",
        );
    }
}

impl Loans {
    /// The request that receives into some of `run`, and how many bytes of its last such run do.
    fn writer_of(&self, run: &Range<usize>) -> Option<(RequestId, usize)> {
        let (&start, &(end, id)) = self.written.range(..run.end).next_back()?;
        (end > run.start).then(|| (id, end.min(run.end) - start.max(run.start)))
    }

    fn refuse_overlap(&self, runs: &[Range<usize>], site: impl FnOnce() -> Site) {
        if let Some((id, bytes)) = runs.iter().find_map(|run| self.writer_of(run)) {
            convict(
                "overlapping receive buffers: two receives may write to the same memory",
                (
                    self.by_request[&id].site.clone(),
                    "starts a receive, which has not completed".into(),
                ),
                (site(), format!("receives into {} of the same buffer", counted(bytes, "byte"))),
                "a buffer for each receive, or a wait between the two",
            );
        }
    }

    fn end(&mut self, id: RequestId) -> Option<Loan> {
        let loan = self.by_request.remove(&id)?;
        loan.written.iter().for_each(|run| _ = self.written.remove(&run.start));
        Some(loan)
    }
}

fn checksum(buffer: &Buffer) -> u64 {
    let (mut packed, mut hasher) = (vec![0; buffer.len], DefaultHasher::new());
    buffer.pack(&mut packed);
    hasher.write(&packed);
    hasher.finish()
}

fn convict(headline: &str, first: (Site, String), second: (Site, String), advice: &str) -> ! {
    let job = runtime().job();
    let sides = [first, second].map(|(site, what)| Side { rank: job.rank, site: Some(site), what });
    job.convict([Finding { headline: headline.into(), sides: sides.into(), advice: advice.into() }])
}
