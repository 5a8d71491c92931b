//! Non-blocking calls on borrowed buffers, made sound in the way of `std::thread::scope`.
//!
//! Invariant: the scope's own list of requests is finished before its borrows end, so it does not
//! matter what the program does with a [`Request`], `mem::forget` included.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use rustc_hash::FxHashSet;

use super::raw::{Envelope, Filter, Region, RequestId};
use super::{Comm, Data, Request};
use crate::coll::Collective;
use crate::rte::PANIC_STATUS;
use crate::trace::Call;
use crate::{Rank, Result, Tag};

/// Starts calls that borrow their buffers for `'scope`. See [`Comm::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    pub(super) comm: &'env Comm,
    unfinished: Unfinished,
    /// Neither lifetime may shrink, or a buffer could be borrowed for less than the scope.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// The requests of a scope whose outcomes nobody has taken yet.
#[derive(Default)]
pub(super) struct Unfinished(Mutex<FxHashSet<RequestId>>);

impl Unfinished {
    pub fn add(&self, id: RequestId) {
        self.ids().insert(id);
    }

    pub fn remove(&self, id: RequestId) {
        self.ids().remove(&id);
    }

    fn ids(&self) -> MutexGuard<'_, FxHashSet<RequestId>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Comm {
    // ANCHOR: scope
    /// Runs `body`, and then waits for every call that it started and did not finish.
    #[track_caller]
    pub fn scope<'env, T>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope { comm: self, unfinished: Unfinished::default(), lifetimes: PhantomData };
        let result = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        let (runtime, ids) = (self.0.runtime(), Vec::from_iter(scope.unfinished.ids().drain()));
        let result = match result {
            Ok(result) if ids.is_empty() => return result,
            Ok(result) => result,
            Err(panic) if ids.is_empty() => resume_unwind(panic),
            // Unwinding would free buffers that peers may be using, and waiting might never end.
            Err(_) => self.abort("panicked while requests were under way", PANIC_STATUS),
        };
        if result.is_err() {
            ids.iter().for_each(|&id| runtime.cancel(id));
        }
        let outcomes: Vec<_> = runtime.wait_all(Call::here("scope"), &ids, |requests| {
            ids.iter().filter_map(|&id| requests.take(id)).collect()
        });
        result.and_then(|value| outcomes.into_iter().find_map(Result::err).map_or(Ok(value), Err))
    }
    // ANCHOR_END: scope
}

impl<'scope> Scope<'scope, '_> {
    /// Starts to send `data`.
    #[track_caller]
    pub fn isend<T: Data>(
        &'scope self,
        data: &'scope [T],
        to: Rank,
        tag: Tag,
    ) -> Result<Request<'scope, ()>> {
        self.start_send(self.comm.send_of::<T>("isend"), cast_slice(data), Envelope::to(to, tag))
    }

    /// Starts a send that is done only once its receive has been posted.
    #[track_caller]
    pub fn issend<T: Data>(
        &'scope self,
        data: &'scope [T],
        to: Rank,
        tag: Tag,
    ) -> Result<Request<'scope, ()>> {
        self.start_send(
            self.comm.send_of::<T>("issend"),
            cast_slice(data),
            Envelope::to(to, tag).synchronous(),
        )
    }

    /// Starts to receive into `buffer`. The request gives it back, to be read inside the scope.
    #[track_caller]
    pub fn irecv<T: Data>(
        &'scope self,
        buffer: &'scope mut [T],
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Request<'scope, &'scope mut [T]>> {
        let (region, filter) = (Region::of_mut(cast_slice_mut(buffer)), Filter::new(from, tag));
        // SAFETY: the buffer is borrowed for the scope, and the request hides it until it is done.
        let id =
            unsafe { self.comm.0.start_recv(self.comm.receive_of::<T>("irecv"), region, filter) }?;
        Ok(Request::in_scope(self.comm, Some(id), buffer, &self.unfinished))
    }

    /// Starts a receive and a send, and gives the receive's request. The scope finishes the send.
    #[track_caller]
    pub fn isendrecv<S: Data, R: Data>(
        &'scope self,
        data: &'scope [S],
        to: Rank,
        send_tag: Tag,
        buffer: &'scope mut [R],
        from: impl Into<Option<Rank>>,
        recv_tag: impl Into<Option<Tag>>,
    ) -> Result<Request<'scope, &'scope mut [R]>> {
        drop(self.isend(data, to, send_tag)?);
        self.irecv(buffer, from, recv_tag)
    }

    fn start_send(
        &'scope self,
        call: Call,
        data: &'scope [u8],
        to: Envelope,
    ) -> Result<Request<'scope, ()>> {
        // SAFETY: the data is borrowed for the scope, which outlasts the request.
        let id = unsafe { self.comm.0.start_send(call, Region::of(data), to) }?;
        Ok(Request::in_scope(self.comm, id, (), &self.unfinished))
    }

    /// # Safety
    /// The collective's buffers must be borrowed for `'scope`. Its operation and lengths need not be.
    pub(super) unsafe fn start(
        &'scope self,
        call: Call,
        collective: Collective<'_>,
    ) -> Result<Request<'scope, ()>> {
        // SAFETY: the buffers are borrowed for the scope, which outlasts the request.
        let id = unsafe { self.comm.0.start_collective(call, collective) }?;
        Ok(Request::in_scope(self.comm, Some(id), (), &self.unfinished))
    }
}
