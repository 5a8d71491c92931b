//! The algorithms' sends and receives, carried out by the PML.
//!
//! In a blocking collective an `await` waits on the spot, so the future is ready when first polled.
//! In a non-blocking one it only looks, and the engine polls the future again later.
//! Invariant: no transfer outlives the future that borrows its buffer.
//! Open MPI: `ompi_coll_base_sendrecv_actual` in `coll_base_util.c`.

use std::fmt::Arguments;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use smallvec::SmallVec;

use super::PointToPoint;
use crate::btl::Region;
use crate::pml::{Incoming, Lane, Manner, Members, Outgoing, Pml, RequestId, SendMode};
use crate::progress::{Awaited, Engine};
use crate::trace::{Call, Cause, Tracer};
use crate::{Error, Rank, Result, site};

/// One rank's end of one collective call.
pub(super) struct Endpoint<'a> {
    pub engine: &'a Engine,
    pub members: &'a Members,
    pub call: Call,
    pub tag: i32,
    pub manner: Manner,
    /// The number of the trace record that the next step follows from.
    pub record: AtomicU32,
}

impl PointToPoint for Endpoint<'_> {
    #[inline]
    fn rank(&self) -> Rank {
        self.members.rank
    }

    #[inline]
    fn size(&self) -> usize {
        self.members.size()
    }

    #[inline]
    fn send(&self, data: &[u8], to: Rank) -> impl Future<Output = Result<()>> + Send {
        let cause = self.step("send", to, data.len());
        self.start(Some((data, to)), None, cause)
    }

    #[inline]
    fn recv(&self, buffer: &mut [u8], from: Rank) -> impl Future<Output = Result<()>> + Send {
        let cause = self.step("recv", from, buffer.len());
        self.start(None, Some((buffer, from)), cause)
    }

    // ANCHOR: sendrecv
    #[inline]
    fn sendrecv(
        &self,
        data: &[u8],
        to: Rank,
        buffer: &mut [u8],
        from: Rank,
    ) -> impl Future<Output = Result<()>> + Send {
        let cause = self.step("sendrecv", to, data.len());
        self.start(Some((data, to)), Some((buffer, from)), cause)
    }
    // ANCHOR_END: sendrecv

    #[inline(always)]
    fn decided(&self, algorithm: &'static str, why: Arguments<'_>) {
        let decision = site!(self.tracer(), self.cause(), Coll, algorithm, why(why));
        self.record.store(decision.id, Relaxed);
    }

    fn notice(&self, text: Arguments<'_>) {
        if self.rank() == 0 {
            self.engine.job.notice(text.to_string());
        }
    }
}

impl Endpoint<'_> {
    #[inline]
    pub fn tracer(&self) -> &Tracer {
        &self.engine.job.tracer
    }

    #[inline]
    pub fn cause(&self) -> Cause {
        Cause::on(self.engine.job.rank, self.record.load(Relaxed))
    }

    #[inline]
    #[track_caller]
    fn step(&self, name: &'static str, rank: Rank, len: usize) -> Cause {
        site!(self.tracer(), self.cause(), Coll, name, peer(self.members.peer(rank)), bytes(len))
    }

    // ANCHOR: start
    #[inline]
    fn start<'a, 's, 'r>(
        &'a self,
        send: Option<(&'s [u8], Rank)>,
        recv: Option<(&'r mut [u8], Rank)>,
        cause: Cause,
    ) -> Transfers<'a, 's, 'r> {
        let Self { members, tag, manner, .. } = *self;
        let mut requests = SmallVec::new();
        let started = self.engine.start_with(|pml| {
            if let Some((data, to)) = send {
                let (data, to) = (Region::of(data), members.destination(Lane::Collective, to, tag));
                let outgoing = Outgoing { data, to, mode: SendMode::Standard, manner, cause };
                // SAFETY: `Transfers` borrows the data, and is not gone before the request is done.
                requests.extend(unsafe { pml.send(outgoing) }?);
            }
            if let Some((buffer, from)) = recv {
                let incoming = Incoming { buffer: Region::of_mut(buffer), manner, cause };
                let wanted = members.wanted(Lane::Collective, Some(from), Some(tag));
                // SAFETY: likewise.
                requests.push(unsafe { pml.receive(incoming, wanted) }?);
            }
            Ok(())
        });
        Transfers { endpoint: self, requests, refusal: started.err(), buffers: PhantomData }
    }
    // ANCHOR_END: start
}

/// A send, a receive, or both. Only this crate's algorithms hold one, and none forgets it.
struct Transfers<'a, 's, 'r> {
    endpoint: &'a Endpoint<'a>,
    requests: SmallVec<[RequestId; 2]>,
    refusal: Option<Error>,
    buffers: PhantomData<(&'s [u8], &'r mut [u8])>,
}

impl Future for Transfers<'_, '_, '_> {
    type Output = Result<()>;

    // ANCHOR: poll
    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
        let (Endpoint { engine, call, manner, .. }, ids) = (self.endpoint, &self.requests[..]);
        let outcome = match manner {
            _ if ids.is_empty() => Some(Ok(())),
            Manner::Blocking => engine.wait(*call, Awaited::All(ids), |pml| take_all(pml, ids)),
            Manner::NonBlocking => engine.with(|pml| take_all(pml, ids)),
        };
        let Some(outcome) = outcome else { return Poll::Pending };
        self.requests.clear();
        Poll::Ready(self.refusal.take().map_or(outcome, Err))
    }
    // ANCHOR_END: poll
}

impl Drop for Transfers<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            abandon(self.endpoint, &self.requests);
        }
    }
}

#[inline]
fn take_all(pml: &mut Pml, ids: &[RequestId]) -> Option<Result<()>> {
    let requests = pml.requests();
    let all_done = ids.iter().all(|&id| requests.is_done(id));
    let take = |first: Result<()>, &id| first.and(requests.take(id).transpose().map(drop));
    all_done.then(|| ids.iter().fold(Ok(()), take))
}

/// The algorithm has failed, but a peer may still be using its buffers.
#[cold]
fn abandon(Endpoint { engine, call, .. }: &Endpoint<'_>, ids: &[RequestId]) {
    if std::thread::panicking() {
        engine.job.abort(format!("panicked inside {}", call.name), crate::rte::PANIC_STATUS);
    }
    engine.with(|pml| ids.iter().for_each(|&id| pml.cancel(id)));
    engine.wait(*call, Awaited::All(ids), |pml| take_all(pml, ids));
}
