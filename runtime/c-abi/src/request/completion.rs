//! Waiting and testing. All eight calls take the same three steps: survey the handles, let the core
//! make progress and collect what it has finished, and then retire some of those.
//!
//! Open MPI: `ompi/request/req_wait.c` and `req_test.c`.

use std::cell::Cell;
use std::fmt::Display;

use glassmpi::raw::{RequestId, Requests};
use glassmpi::trace::Call;
use smallvec::SmallVec;

use super::{Outcome, REQUESTS, Stage, unpack};
use crate::abi::*;
use crate::error::{Element, Error, Result, fail};
use crate::state::runtime;

/// How long a call is prepared to wait.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    AllAreDone,
    OneIsDone,
    Now,
}

/// The requests of one call.
pub struct Batch<'a> {
    places: &'a [Cell<MPI_Request>],
    /// Those that are neither null nor inactive.
    pub active: usize,
    pub done: usize,
}

impl<'a> Batch<'a> {
    /// For a call whose argument is one `request`.
    #[inline(always)]
    pub fn of_one(call: Call, place: &'a Cell<MPI_Request>, until: Until) -> Result<Self> {
        Self::progress(call, std::slice::from_ref(place), until, |_| "request")
    }

    /// For a call whose argument is an array of `requests`.
    #[inline(always)]
    pub fn of_many(call: Call, places: &'a [Cell<MPI_Request>], until: Until) -> Result<Self> {
        Self::progress(call, places, until, |index| Element("requests", index))
    }

    #[inline(always)]
    fn progress<N: Display>(
        call: Call,
        places: &'a [Cell<MPI_Request>],
        until: Until,
        name: impl Fn(usize) -> N,
    ) -> Result<Self> {
        let mut batch = Self { places, active: 0, done: 0 };
        let mut pending = SmallVec::new();
        batch.survey(&mut pending, name)?;
        let collect = |requests: &mut Requests| {
            crate::check::completing(call, &pending, requests);
            batch.collect(requests)
        };
        batch.done = match until {
            _ if batch.active == 0 => 0,
            Until::AllAreDone => runtime().wait_all(call, &pending, collect),
            Until::OneIsDone if pending.len() == batch.active => {
                runtime().wait_any(call, &pending, collect)
            }
            Until::OneIsDone | Until::Now => runtime().test(collect),
        };
        Ok(batch)
    }

    #[inline]
    fn survey<N: Display>(
        &mut self,
        pending: &mut SmallVec<[RequestId; 128]>,
        name: impl Fn(usize) -> N,
    ) -> Result<()> {
        REQUESTS.with(|table| {
            for (index, place) in
                self.places.iter().enumerate().filter(|(_, place)| place.get() != MPI_REQUEST_NULL)
            {
                match table.get(name(index), place.get())?.stage {
                    Stage::Inactive => continue,
                    Stage::Pending(id) => pending.push(id),
                    Stage::Done(_) => {}
                }
                self.active += 1;
            }
            Ok(())
        })
    }

    #[inline]
    fn collect(&self, requests: &mut Requests) -> usize {
        REQUESTS.with(|table| {
            let is_done = |place: &&Cell<MPI_Request>| {
                table.find(place.get()).is_some_and(|request| {
                    request.collect(requests);
                    matches!(request.stage, Stage::Done(_))
                })
            };
            self.places.iter().filter(is_done).count()
        })
    }

    /// Whether no request is still under way.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.done == self.active
    }

    /// If this request is done, frees it or makes it inactive, and says how it ended.
    #[inline(always)]
    pub fn retire(&self, index: usize) -> Option<Outcome> {
        let place = &self.places[index];
        let (mut outcome, comm, role, copies) = REQUESTS.with(|table| {
            let request = table
                .find(place.get())
                .filter(|request| matches!(request.stage, Stage::Done(_)))?;
            let Stage::Done(outcome) = std::mem::replace(&mut request.stage, Stage::Inactive)
            else {
                return None;
            };
            let retired = (outcome, request.comm, request.role, request.copies.take());
            if request.persistent.is_none() {
                table.remove(place.replace(MPI_REQUEST_NULL));
            }
            Some(retired)
        })?;
        copies.inspect(|copies| unpack(copies, role, &outcome));
        outcome.error = outcome.error.map(|error| error.on(comm));
        Some(outcome)
    }

    /// As `retire`, but the request stays as it is.
    pub fn peek(&self, index: usize) -> Option<Outcome> {
        let (outcome, comm, role, copies) = REQUESTS.with(|table| {
            let request = table.find(self.places[index].get())?;
            let Stage::Done(outcome) = &request.stage else { return None };
            Some((outcome.clone(), request.comm, request.role, request.copies.take()))
        })?;
        copies.inspect(|copies| unpack(copies, role, &outcome));
        Some(Outcome { error: outcome.error.map(|error| error.on(comm)), ..outcome })
    }

    /// Retires the first request that is done, and gives its index.
    #[inline]
    pub fn retire_one(&self) -> (c_int, Outcome) {
        let mut indices = 0..if self.done == 0 { 0 } else { self.places.len() };
        let first = indices.find_map(|index| Some((index as c_int, self.retire(index)?)));
        first.unwrap_or((MPI_UNDEFINED, MPI_Status::EMPTY.into()))
    }

    /// Retires every request, and gives each its status.
    #[inline]
    pub fn retire_all(&self, statuses: Out<MPI_Status>) -> Result<()> {
        let mut report = Report::new(statuses.optional_array(self.places.len()));
        for index in 0..self.places.len() {
            report.add(index, self.retire(index).unwrap_or(MPI_Status::EMPTY.into()));
        }
        report.finish()
    }

    /// Retires those that are done, and lists them.
    pub fn retire_some(
        &self,
        count: &Cell<c_int>,
        indices: &[Cell<c_int>],
        statuses: Out<MPI_Status>,
    ) -> Result<()> {
        let mut report = Report::new(statuses.optional_array(self.done));
        let retired = (0..self.places.len()).filter_map(|index| Some((index, self.retire(index)?)));
        for (index, outcome) in retired.take(self.done) {
            indices[report.added].set(index as c_int);
            report.add(index, outcome);
        }
        count.set(if self.active == 0 { MPI_UNDEFINED } else { report.added as c_int });
        report.finish()
    }
}

/// An array of statuses as it is filled. Their `MPI_ERROR` fields are set only if some request fails.
struct Report<'a> {
    statuses: Option<&'a [Cell<MPI_Status>]>,
    added: usize,
    /// The position of each failed status, the index of its request, and its error.
    failures: Vec<(usize, usize, Error)>,
}

impl<'a> Report<'a> {
    #[inline]
    fn new(statuses: Option<&'a [Cell<MPI_Status>]>) -> Self {
        Self { statuses, added: 0, failures: Vec::new() }
    }

    #[inline(always)]
    fn add(&mut self, index: usize, outcome: Outcome) {
        outcome.status.store(self.statuses.map(|statuses| &statuses[self.added]));
        if let Some(error) = outcome.error {
            self.failures.push((self.added, index, error));
        }
        self.added += 1;
    }

    #[inline]
    fn finish(self) -> Result<()> {
        let Some((_, index, first)) = self.failures.first() else { return Ok(()) };
        if let Some(statuses) = self.statuses {
            let set = |at: usize, code| statuses[at].set(statuses[at].get().with_error(code));
            (0..self.added).for_each(|at| set(at, MPI_SUCCESS));
            self.failures.iter().for_each(|(at, _, error)| set(*at, error.class));
        }
        let class = describe(first.class).unwrap_or_default();
        let error =
            fail!(MPI_ERR_IN_STATUS, "requests[{index}] failed: {} ({class})", first.message);
        Err(error.on(first.comm.unwrap_or(MPI_COMM_NULL)))
    }
}
