//! The table of requests. They come and go with every message, so unlike the other objects they
//! are kept in place, with no allocation of their own.
//!
//! Invariant: this table may be taken under the engine's lock, but never the other way round.

use std::fmt::Display;

use glassmpi::raw::RequestId;

use super::{Request, Stage};
use crate::abi::MPI_Request;
use crate::error::Result;
use crate::threads::CallersOnly;

pub static REQUESTS: CallersOnly<Table> =
    CallersOnly::new(Table { slots: Vec::new(), vacant: Vec::new() });

pub struct Table {
    /// Each has the handle of its request, or else of the next one that it will hold.
    slots: Vec<(MPI_Request, Option<Request>)>,
    vacant: Vec<usize>,
}

impl Table {
    #[inline(always)]
    pub fn insert(&mut self, request: Request) -> MPI_Request {
        let index = self.vacant.pop().unwrap_or_else(|| self.grow());
        let (handle, slot) = &mut self.slots[index];
        *slot = Some(request);
        *handle
    }

    /// The transfer has started by now, so there is no way to refuse it.
    #[cold]
    fn grow(&mut self) -> usize {
        let handle = MPI_Request::first(self.slots.len());
        let handle =
            handle.unwrap_or_else(|error| crate::state::abort(error.message.clone(), error.class));
        self.slots.push((handle, None));
        self.slots.len() - 1
    }

    #[inline(always)]
    pub fn find(&mut self, handle: MPI_Request) -> Option<&mut Request> {
        self.slots.get_mut(handle.index()).filter(|(own, _)| *own == handle)?.1.as_mut()
    }

    #[inline]
    pub fn get(&mut self, name: impl Display, handle: MPI_Request) -> Result<&mut Request> {
        self.find(handle).ok_or_else(|| handle.invalid(name))
    }

    /// Takes out a request that `find` has just found.
    #[inline(always)]
    pub fn remove(&mut self, handle: MPI_Request) -> Request {
        let (own, slot) = &mut self.slots[handle.index()];
        *own = handle.next();
        self.vacant.push(handle.index());
        slot.take().expect("it was found")
    }
}

/// The requests that the program has started and neither completed nor freed, with the core's
/// number for each unless it was over as soon as it started.
pub fn active() -> Vec<Option<RequestId>> {
    let active = |(_, request): &(_, Option<Request>)| match request.as_ref()?.stage {
        Stage::Inactive => None,
        Stage::Pending(id) => Some(Some(id)),
        Stage::Done(_) => Some(None),
    };
    REQUESTS.with(|table| table.slots.iter().filter_map(active).collect())
}
