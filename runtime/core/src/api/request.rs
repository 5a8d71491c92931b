//! Requests, and the eight ways to finish them: wait or test, for one, any, some or all.
//!
//! Invariant: a request's buffer comes out only after the request is done. The functions for several
//! requests remove the finished ones from the `Vec`, so there are no null requests.

use std::sync::Arc;

use super::raw::{RequestId, Requests, Runtime};
use super::scope::Unfinished;
use super::{Comm, Status};
use crate::trace::Call;
use crate::{Error, Result};

// ANCHOR: request
/// A call that is under way. It holds the call's buffer `B`, owned or borrowed for `'scope`.
///
/// If it is dropped the call goes on, and nobody learns how it ended.
#[must_use = "wait for it or test it, to learn how it ended and to get the buffer back"]
pub struct Request<'scope, B> {
    runtime: Arc<Runtime>,
    /// `None` if the call was over as soon as it had started.
    id: Option<RequestId>,
    /// `None` once it has been given back.
    buffer: Option<B>,
    keeper: Keeper<'scope, B>,
}

/// What keeps the buffer alive if the request is dropped early.
enum Keeper<'scope, B> {
    /// The engine takes the buffer over, in a box that this makes.
    Engine(fn(B) -> Box<dyn Send>),
    /// The scope does not end before the call has.
    Scope(&'scope Unfinished),
}
// ANCHOR_END: request

/// A call that has finished.
#[derive(Debug)]
pub struct Done<B> {
    /// The buffer that the call was given.
    pub buffer: B,
    /// For a receive, which message it got.
    pub status: Status,
}

impl<B: Send + 'static> Request<'static, B> {
    pub(super) fn owning(comm: &Comm, id: Option<RequestId>, buffer: B) -> Self {
        let keeper = Keeper::Engine(|buffer| Box::new(buffer));
        Self { runtime: comm.0.runtime().clone(), id, buffer: Some(buffer), keeper }
    }
}

impl<'scope, B> Request<'scope, B> {
    pub(super) fn in_scope(
        comm: &Comm,
        id: Option<RequestId>,
        buffer: B,
        scope: &'scope Unfinished,
    ) -> Self {
        id.inspect(|&id| scope.add(id));
        let keeper = Keeper::Scope(scope);
        Self { runtime: comm.0.runtime().clone(), id, buffer: Some(buffer), keeper }
    }

    /// Waits until the call has finished.
    #[track_caller]
    pub fn wait(self) -> Result<Done<B>> {
        self.wait_in(Call::here("wait"))
    }

    pub(super) fn wait_in(self, call: Call) -> Result<Done<B>> {
        self.runtime.wait_all(call, self.id.as_slice(), |_| {});
        self.finish()
    }

    /// Makes progress, and says whether [`Request::wait`] would now return at once.
    pub fn test(&self) -> bool {
        self.runtime.test(|requests| self.is_done(requests))
    }

    /// Withdraws a receive that no message has matched yet. Wait for it to learn which happened.
    pub fn cancel(&self) {
        self.id.inspect(|&id| self.runtime.cancel(id));
    }

    fn is_done(&self, requests: &Requests) -> bool {
        self.id.is_none_or(|id| requests.is_done(id))
    }

    /// Takes the outcome of a request that is done.
    fn finish(mut self) -> Result<Done<B>> {
        let outcome = self.id.take().map(|id| {
            // The number is free for another request once it is taken, so the scope goes first.
            if let Keeper::Scope(scope) = self.keeper {
                scope.remove(id);
            }
            self.runtime.requests(|requests| requests.take(id)).expect("it is done")
        });
        let status = outcome.transpose()?.unwrap_or_default();
        Ok(Done { buffer: self.buffer.take().expect("it is given back once"), status })
    }
}

impl<B> Drop for Request<'_, B> {
    fn drop(&mut self) {
        if let (Some(id), Keeper::Engine(boxed)) = (self.id, &self.keeper)
            && let Some(buffer) = self.buffer.take().map(boxed)
        {
            self.runtime.requests(|requests| requests.detach(id, buffer));
        }
    }
}

/// Waits for every request, and gives their results in the same order, or the first error.
#[track_caller]
pub fn wait_all<'scope, B>(
    requests: impl IntoIterator<Item = Request<'scope, B>>,
) -> Result<Vec<Done<B>>> {
    let requests: Vec<_> = requests.into_iter().collect();
    if let Some(runtime) = runtime_of(&requests)? {
        let ids: Vec<_> = requests.iter().filter_map(|request| request.id).collect();
        runtime.wait_all(Call::here("wait_all"), &ids, |_| {});
    }
    requests.into_iter().map(Request::finish).collect()
}

/// Waits for one request and removes it. Gives the index that it had, or `None` if there are none.
#[track_caller]
pub fn wait_any<B>(requests: &mut Vec<Request<'_, B>>) -> Result<Option<(usize, Done<B>)>> {
    let done = await_one(Call::here("wait_any"), requests)?;
    remove_first(requests, &done)
}

/// Waits for at least one request, and removes all that are done, each with the index that it had.
#[track_caller]
pub fn wait_some<B>(requests: &mut Vec<Request<'_, B>>) -> Result<Vec<(usize, Done<B>)>> {
    let done = await_one(Call::here("wait_some"), requests)?;
    remove_all(requests, &done)
}

/// If every request is done, removes them all and gives their results. It does not wait.
pub fn test_all<B>(requests: &mut Vec<Request<'_, B>>) -> Result<Option<Vec<Done<B>>>> {
    let all_done = !look(requests)?.contains(&false);
    all_done.then(|| requests.drain(..).map(Request::finish).collect()).transpose()
}

/// As [`wait_any`], without waiting.
pub fn test_any<B>(requests: &mut Vec<Request<'_, B>>) -> Result<Option<(usize, Done<B>)>> {
    let done = look(requests)?;
    remove_first(requests, &done)
}

/// As [`wait_some`], without waiting.
pub fn test_some<B>(requests: &mut Vec<Request<'_, B>>) -> Result<Vec<(usize, Done<B>)>> {
    let done = look(requests)?;
    remove_all(requests, &done)
}

/// Makes progress, and says of each request whether it is done.
fn look<B>(requests: &[Request<'_, B>]) -> Result<Vec<bool>> {
    let test = |runtime: &Runtime| runtime.test(|table| which_are_done(requests, table));
    Ok(runtime_of(requests)?.map(test).unwrap_or_default())
}

/// Waits until one request is done, and says of each whether it is.
fn await_one<B>(call: Call, requests: &[Request<'_, B>]) -> Result<Vec<bool>> {
    let ids: Option<Vec<RequestId>> = requests.iter().map(|request| request.id).collect();
    match runtime_of(requests)?.zip(ids) {
        Some((runtime, ids)) => {
            Ok(runtime.wait_any(call, &ids, |table| which_are_done(requests, table)))
        }
        None => look(requests),
    }
}

fn which_are_done<B>(requests: &[Request<'_, B>], table: &Requests) -> Vec<bool> {
    requests.iter().map(|request| request.is_done(table)).collect()
}

fn remove_first<B>(
    requests: &mut Vec<Request<'_, B>>,
    done: &[bool],
) -> Result<Option<(usize, Done<B>)>> {
    let first = done.iter().position(|&done| done);
    first.map(|index| Ok((index, requests.remove(index).finish()?))).transpose()
}

fn remove_all<B>(
    requests: &mut Vec<Request<'_, B>>,
    done: &[bool],
) -> Result<Vec<(usize, Done<B>)>> {
    let mut is_done = done.iter();
    let finished: Vec<_> = requests.extract_if(.., |_| is_done.next() == Some(&true)).collect();
    let indices = (0..done.len()).filter(|&index| done[index]);
    indices.zip(finished).map(|(index, request)| Ok((index, request.finish()?))).collect()
}

/// Ranks can be threads of one process, so requests of two runtimes could get into one list.
fn runtime_of<'a, B>(requests: &'a [Request<'_, B>]) -> Result<Option<&'a Runtime>> {
    if requests.windows(2).any(|pair| !Arc::ptr_eq(&pair[0].runtime, &pair[1].runtime)) {
        return Err(Error::Misuse("these requests belong to different ranks".into()));
    }
    Ok(requests.first().map(|request| &*request.runtime))
}
