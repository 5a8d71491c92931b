//! A request: one of the core's, with the packed copies that it uses.
//!
//! Invariant: a request lets go of its copies only when the core has finished with them.
//! Open MPI: `ompi/request`.

pub mod completion;
mod table;

use std::cell::Cell;
use std::sync::Arc;
use std::task::Poll;

use glassmpi::check::Declared;
use glassmpi::raw::{RequestId, Status};
use glassmpi::trace::Call;
use table::REQUESTS;
pub use table::active;

use crate::abi::*;
use crate::check;
use crate::comm::Comm;
use crate::datatype::Packed;
use crate::error::{Error, Result, fail};
use crate::handle::named;
use crate::rare::Rare;
use crate::state::runtime;
use crate::transfer::{Receiving, Sending};

pub struct Request {
    /// Its errors go to this one's handler.
    comm: MPI_Comm,
    stage: Stage,
    role: Role,
    /// Absent unless some data has gaps.
    copies: Rare<Buffers>,
    persistent: Rare<Arc<Persistent>>,
}

named!(Request, "request", MPI_REQUEST_NULL, MPI_ERR_REQUEST);

enum Stage {
    /// A persistent request between two uses.
    Inactive,
    Pending(RequestId),
    /// It was over as soon as it had started, and the program has not been told yet.
    Done(&'static MPI_Status),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Send,
    Receive,
    Collective,
}

/// What a call reads and what it writes. `send: None` is `MPI_IN_PLACE`.
pub struct Buffers {
    pub send: Option<Packed>,
    pub recv: Packed,
}

/// What `MPI_Start` is to start.
pub struct Persistent {
    pub comm: Arc<Comm>,
    pub transfer: Transfer,
    /// Its type, for `mpi_check=strict`.
    declared: Option<Declared>,
}

pub enum Transfer {
    Send(Sending),
    Receive(Receiving),
}

/// How a call ended. A truncated receive has both an error and a status.
#[derive(Clone)]
pub struct Outcome {
    pub status: MPI_Status,
    pub error: Option<Error>,
}

impl From<MPI_Status> for Outcome {
    #[inline]
    fn from(status: MPI_Status) -> Self {
        Self { status, error: None }
    }
}

impl Outcome {
    #[inline(always)]
    pub fn of_receive(received: glassmpi::Result<Status>) -> Self {
        received.map_or_else(Self::failed, |status| MPI_Status::from(status).into())
    }

    #[cold]
    fn failed(error: glassmpi::Error) -> Self {
        let status = match error {
            glassmpi::Error::Truncated { sender, tag, capacity, .. } => {
                MPI_Status::new(sender as c_int, tag, capacity)
            }
            _ => MPI_Status::EMPTY,
        };
        Self { status, error: Some(error.into()) }
    }

    /// Gives the program the status, unless it ignores it, and then the error.
    #[inline]
    pub fn report(self, status: Out<MPI_Status>) -> Result<()> {
        self.status.store(status.optional());
        self.error.map_or(Ok(()), Err)
    }
}

impl Request {
    /// A call that was over as soon as it had started.
    #[inline]
    pub fn done(comm: MPI_Comm, status: &'static MPI_Status) -> Self {
        Self {
            comm,
            stage: Stage::Done(status),
            role: Role::Send,
            copies: Rare::NONE,
            persistent: Rare::NONE,
        }
    }

    #[inline(always)]
    pub fn pending(comm: MPI_Comm, role: Role, id: RequestId, buffers: Buffers) -> Self {
        check::watch(id, &buffers);
        let has_copies =
            buffers.recv.is_copy() || buffers.send.as_ref().is_some_and(Packed::is_copy);
        let copies = if has_copies { Rare::new(buffers) } else { Rare::NONE };
        Self { comm, stage: Stage::Pending(id), role, copies, persistent: Rare::NONE }
    }

    pub fn persistent(handle: MPI_Comm, comm: &Arc<Comm>, transfer: Transfer) -> Self {
        let declared = check::withdraw();
        let persistent = Rare::new(Arc::new(Persistent { comm: comm.clone(), transfer, declared }));
        Self {
            comm: handle,
            stage: Stage::Inactive,
            role: Role::Send,
            copies: Rare::NONE,
            persistent,
        }
    }

    #[inline(always)]
    pub fn into_handle(self) -> MPI_Request {
        let is_persistent = self.persistent.get().is_some();
        let handle = REQUESTS.with(
            #[inline(always)]
            |table| table.insert(self),
        );
        if is_persistent {
            check::made(handle.number(), "persistent request");
        }
        handle
    }

    fn refuse_if_collective(&self, handle: MPI_Request, what: &str) -> Result<()> {
        if self.role == Role::Collective {
            let error = fail!(
                MPI_ERR_REQUEST,
                "request is {handle:?}, a collective, which cannot be {what}; wait for it"
            );
            return Err(error.on(self.comm));
        }
        Ok(())
    }

    /// The outcome, given how the core's request has ended.
    #[inline(always)]
    fn conclude(&mut self, ended: glassmpi::Result<Status>) -> Outcome {
        let mut outcome = match ended {
            Ok(_) if self.role != Role::Receive => MPI_Status::EMPTY.into(),
            _ => Outcome::of_receive(ended),
        };
        if let Some(copies) = self.copies.take() {
            unpack(*copies, self.role, outcome.status);
        }
        outcome.error = outcome.error.map(|error| error.on(self.comm));
        outcome
    }
}

/// Makes what a finished request received appear in the program's memory. This runs under the
/// engine's lock, as the copy of an eager message does.
#[cold]
fn unpack(copies: Buffers, role: Role, status: MPI_Status) {
    copies.recv.unpack(if role == Role::Receive { status.bytes() } else { usize::MAX });
}

/// Starts a persistent request.
pub fn start(call: Call, name: impl std::fmt::Display, handle: MPI_Request) -> Result<()> {
    let (comm, persistent) = REQUESTS.with(|table| {
        let Request { comm, stage, persistent, .. } = table.get(&name, handle)?;
        let which = match (persistent.get(), stage) {
            (Some(persistent), Stage::Inactive) => return Ok((*comm, persistent.clone())),
            (Some(_), _) => "is still active; wait for it first",
            (None, _) => "is not a persistent request",
        };
        Err(fail!(MPI_ERR_REQUEST, "{name} is {handle:?}, which {which}").on(*comm))
    })?;
    check::declare_again(&persistent.declared);
    let started = match &persistent.transfer {
        Transfer::Send(sending) => sending.clone().start(call, comm, &persistent.comm),
        Transfer::Receive(receiving) => receiving.clone().start(call, comm, &persistent.comm),
    };
    let started =
        Request { persistent: Rare::new(persistent), ..started.map_err(|error| error.on(comm))? };
    REQUESTS.with(|table| table.get(&name, handle).map(|request| *request = started))
}

/// Withdraws a receive that nothing has matched. A send goes on, as MPI 4.0 deprecates the rest.
pub fn cancel(handle: MPI_Request) -> Result<()> {
    REQUESTS
        .with(|table| table.get("request", handle)?.refuse_if_collective(handle, "cancelled"))?;
    runtime().cancel_chosen(|| {
        REQUESTS.with(|table| match table.find(handle)?.stage {
            Stage::Pending(id) => Some(id),
            Stage::Inactive | Stage::Done(_) => None,
        })
    });
    Ok(())
}

/// Gives up the handle. What is under way goes on.
pub fn free(place: &Cell<MPI_Request>) -> Result<()> {
    let handle = place.get();
    let Request { stage, role, mut copies, .. } = REQUESTS.with(|table| {
        table.get("request", handle)?.refuse_if_collective(handle, "freed")?;
        Ok::<_, Error>(table.remove(handle))
    })?;
    place.set(MPI_REQUEST_NULL);
    check::freed(handle.number());
    if let Stage::Pending(id) = stage {
        check::forget(id);
    }
    let (id, kept) = match (stage, copies.take()) {
        (Stage::Pending(id), Some(copies)) if role == Role::Receive => {
            let unpack_later = async move {
                unpack(*copies, role, Outcome::of_receive(ending(id).await).status);
                Ok(())
            };
            (runtime().spawn(unpack_later)?, None)
        }
        (Stage::Pending(id), copies) => (id, copies),
        _ => return Ok(()),
    };
    runtime().requests(|requests| requests.detach(id, Box::new(kept)));
    Ok(())
}

/// How a task of the engine waits for one of the core's requests.
pub fn ending(id: RequestId) -> impl Future<Output = glassmpi::Result<Status>> {
    let look = move || runtime().requests(|requests| requests.take(id));
    std::future::poll_fn(move |_| look().map_or(Poll::Pending, Poll::Ready))
}
