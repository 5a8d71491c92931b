//! Waiting and testing. All eight calls take the same three steps: survey the handles, let the core
//! make progress, and then retire some of those that are done, while the engine is still locked.
//!
//! Open MPI: `ompi/request/req_wait.c` and `req_test.c`.

use std::cell::Cell;
use std::fmt::Display;

use glassmpi::raw::{RequestId, Requests};
use glassmpi::trace::Call;
use smallvec::SmallVec;

use super::table::Table;
use super::{Outcome, REQUESTS, Stage};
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

/// The requests of one call, once it has waited.
pub struct Batch<'a> {
    places: &'a [Cell<MPI_Request>],
    /// How many are neither null nor inactive.
    pub active: usize,
    table: &'a mut Table,
    core: &'a mut Requests,
}

/// The core's requests that a call waits for.
type Pending = SmallVec<[RequestId; 128]>;

impl Batch<'_> {
    /// For a call whose argument is one `request`.
    #[inline(always)]
    pub fn of_one(
        call: Call,
        place: &Cell<MPI_Request>,
        until: Until,
        finish: impl FnOnce(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        Self::progress(call, std::slice::from_ref(place), until, |_| "request", finish)
    }

    /// For a call whose argument is an array of `requests`.
    #[inline(always)]
    pub fn of_many(
        call: Call,
        places: &[Cell<MPI_Request>],
        until: Until,
        finish: impl FnOnce(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        Self::progress(call, places, until, |index| Element("requests", index), finish)
    }

    #[inline(always)]
    fn progress<N: Display>(
        call: Call,
        places: &[Cell<MPI_Request>],
        until: Until,
        name: impl Fn(usize) -> N,
        finish: impl FnOnce(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut pending = Pending::new();
        let active = REQUESTS.with(|table| survey(table, places, name, &mut pending))?;
        let finish = |core: &mut Requests| {
            crate::check::completing(call, &pending, core);
            REQUESTS.with(|table| finish(Batch { places, active, table, core }))
        };
        match until {
            _ if active == 0 => runtime().requests(finish),
            Until::AllAreDone => runtime().wait_all(call, &pending, finish),
            Until::OneIsDone if pending.len() == active => {
                runtime().wait_any(call, &pending, finish)
            }
            Until::OneIsDone | Until::Now => runtime().test(finish),
        }
    }

    /// How many requests are done.
    pub fn done(&mut self) -> usize {
        let is_done = |place: &&Cell<MPI_Request>| {
            self.table.find(place.get()).is_some_and(|request| match request.stage {
                Stage::Inactive => false,
                Stage::Pending(id) => self.core.is_done(id),
                Stage::Done(_) => true,
            })
        };
        self.places.iter().filter(is_done).count()
    }

    /// Sets `flag` to whether no request is still under way, and gives the same.
    pub fn is_complete(&mut self, flag: &Cell<c_int>) -> bool {
        let is_complete = self.done() == self.active;
        flag.set(is_complete.into());
        is_complete
    }

    /// If this request is done, frees it or makes it inactive, and says how it ended.
    #[inline(always)]
    fn retire(&mut self, index: usize) -> Option<Outcome> {
        let place = &self.places[index];
        let request = self.table.find(place.get())?;
        let outcome = match request.stage {
            Stage::Inactive => return None,
            Stage::Pending(id) => request.conclude(self.core.take(id)?),
            Stage::Done(status) => (*status).into(),
        };
        match request.persistent.get() {
            Some(_) => request.stage = Stage::Inactive,
            None => drop(self.table.remove(place.replace(MPI_REQUEST_NULL))),
        }
        Some(outcome)
    }

    /// As `retire`, but the request stays.
    pub fn peek(&mut self, index: usize) -> Option<Outcome> {
        let request = self.table.find(self.places[index].get())?;
        match request.stage {
            Stage::Inactive => None,
            Stage::Pending(id) => Some(request.conclude(self.core.outcome(id)?)),
            Stage::Done(status) => Some((*status).into()),
        }
    }

    /// Retires the first request that is done, and gives its index.
    #[inline(always)]
    pub fn retire_one(&mut self) -> (c_int, Outcome) {
        for index in 0..self.places.len() {
            if let Some(outcome) = self.retire(index) {
                return (index as c_int, outcome);
            }
        }
        (MPI_UNDEFINED, MPI_Status::EMPTY.into())
    }

    /// Retires every request, and gives each its status.
    pub fn retire_all(&mut self, statuses: Out<MPI_Status>) -> Result<()> {
        let mut report = Report::new(statuses.optional_array(self.places.len()));
        for index in 0..self.places.len() {
            report.add(index, self.retire(index).unwrap_or(MPI_Status::EMPTY.into()));
        }
        report.finish()
    }

    /// Retires those that are done, and lists them.
    pub fn retire_some(
        &mut self,
        count: &Cell<c_int>,
        indices: &[Cell<c_int>],
        statuses: Out<MPI_Status>,
    ) -> Result<()> {
        let mut report = Report::new(statuses.optional_array(self.done()));
        for index in 0..self.places.len() {
            if let Some(outcome) = self.retire(index) {
                indices[report.added].set(index as c_int);
                report.add(index, outcome);
            }
        }
        count.set(if self.active == 0 { MPI_UNDEFINED } else { report.added as c_int });
        report.finish()
    }
}

/// Checks the handles, lists those that the core has, and counts the active ones.
#[inline(always)]
fn survey<N: Display>(
    table: &mut Table,
    places: &[Cell<MPI_Request>],
    name: impl Fn(usize) -> N,
    pending: &mut Pending,
) -> Result<usize> {
    let mut active = 0;
    for (index, handle) in places.iter().map(Cell::get).enumerate() {
        match table.find(handle).map(|request| &request.stage) {
            None if handle != MPI_REQUEST_NULL => return Err(handle.invalid(name(index))),
            None | Some(Stage::Inactive) => continue,
            Some(&Stage::Pending(id)) => pending.push(id),
            Some(Stage::Done(_)) => {}
        }
        active += 1;
    }
    Ok(active)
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
