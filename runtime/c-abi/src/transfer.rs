//! One send or one receive: its checked arguments, and the calls of the core that carry it out.
//!
//! Invariant: `MPI_PROC_NULL` ends here, and the core never sees it.
//! Open MPI: `ompi/mpi/c/send.c`, `recv.c` and their neighbours.

use glassmpi::raw::{Envelope, Filter, Region};
use glassmpi::trace::Call;

use crate::abi::*;
use crate::check;
use crate::comm::Comm;
use crate::datatype::{Buffer, Names, Packed, Typed};
use crate::error::{Result, not_negative};
use crate::request::{Buffers, Outcome, Request, Role};

/// The arguments `dest` and a tag, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
pub fn envelope(comm: &Comm, dest: c_int, tag_name: &str, tag: c_int) -> Result<Option<Envelope>> {
    not_negative(MPI_ERR_TAG, tag_name, tag)?;
    match dest {
        MPI_PROC_NULL => Ok(None),
        _ => Ok(Some(Envelope::to(comm.member(MPI_ERR_RANK, "dest", dest)?, tag))),
    }
}

/// The arguments `source` and a tag, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
pub fn filter(comm: &Comm, source: c_int, tag_name: &str, tag: c_int) -> Result<Option<Filter>> {
    let tag = match tag {
        MPI_ANY_TAG => None,
        _ => Some(not_negative(MPI_ERR_TAG, tag_name, tag).map(|_| tag)?),
    };
    match source {
        MPI_PROC_NULL => Ok(None),
        MPI_ANY_SOURCE => Ok(Some(Filter { from: None, tag })),
        _ => Ok(Some(Filter::new(comm.member(MPI_ERR_RANK, "source", source)?, tag))),
    }
}

/// Nothing moves to or from `MPI_PROC_NULL`, so a rank on the edge of a grid needs no buffer for it.
#[inline(always)]
fn buffer(Typed(address, count, datatype): Typed, names: Names, moves: bool) -> Result<Buffer> {
    Typed(address, if moves { count } else { count.min(0) }, datatype).check(names)
}

#[derive(Clone)]
pub struct Sending {
    pub data: Buffer,
    pub envelope: Option<Envelope>,
}

impl Sending {
    #[inline(always)]
    pub fn new(comm: &Comm, data: Typed, dest: c_int, tag: c_int) -> Result<Self> {
        Self::named(data, Typed::PLAIN, envelope(comm, dest, "tag", tag)?)
    }

    #[inline(always)]
    pub fn named(data: Typed, names: Names, envelope: Option<Envelope>) -> Result<Self> {
        envelope.inspect(|_| check::sends(data.2));
        Ok(Self { data: buffer(data, names, envelope.is_some())?, envelope })
    }

    #[inline]
    pub fn synchronous(self) -> Self {
        Self { envelope: self.envelope.map(Envelope::synchronous), ..self }
    }

    // ANCHOR: send
    #[inline(always)]
    pub fn run(self, call: Call, comm: &Comm) -> Result<()> {
        let Some(envelope) = self.envelope else { return Ok(()) };
        Ok(comm.core.send(call, Packed::to_read(self.data)?.bytes(), envelope)?)
    }
    // ANCHOR_END: send

    #[inline(always)]
    pub fn start(self, call: Call, handle: MPI_Comm, comm: &Comm) -> Result<Request> {
        let over = || Ok(Request::done(handle, &MPI_Status::EMPTY));
        let Some(envelope) = self.envelope else { return over() };
        let data = Packed::to_read(self.data)?;
        // SAFETY: the request keeps a copy, and the program keeps its own buffer, until it is done.
        let started = unsafe { comm.core.start_send(call, Region::of(data.bytes()), envelope) }?;
        let Some(id) = started else { return over() };
        Ok(Request::pending(
            handle,
            Role::Send,
            id,
            Buffers { send: Some(data), recv: Packed::EMPTY },
        ))
    }
}

#[derive(Clone)]
pub struct Receiving {
    buffer: Buffer,
    filter: Option<Filter>,
}

impl Receiving {
    #[inline(always)]
    pub fn new(comm: &Comm, data: Typed, source: c_int, tag: c_int) -> Result<Self> {
        Self::named(data, Typed::PLAIN, filter(comm, source, "tag", tag)?)
    }

    #[inline(always)]
    pub fn named(data: Typed, names: Names, filter: Option<Filter>) -> Result<Self> {
        filter.inspect(|_| check::receives(data.2));
        Ok(Self { buffer: buffer(data, names, filter.is_some())?, filter })
    }

    #[inline(always)]
    pub fn run(self, call: Call, comm: &Comm) -> Result<Outcome> {
        let Some(filter) = self.filter else { return Ok(MPI_Status::FROM_NOBODY.into()) };
        check::about_to_receive(call, &self.buffer);
        let mut buffer = Packed::to_write(self.buffer)?;
        let outcome = Outcome::of_receive(comm.core.recv(call, buffer.bytes_mut(), filter));
        buffer.unpack(outcome.status.bytes());
        Ok(outcome)
    }

    #[inline(always)]
    pub fn start(self, call: Call, handle: MPI_Comm, comm: &Comm) -> Result<Request> {
        let Some(filter) = self.filter else {
            return Ok(Request::done(handle, &MPI_Status::FROM_NOBODY));
        };
        let mut recv = Packed::to_write(self.buffer)?;
        // SAFETY: the request keeps a copy, and the program keeps its own buffer, until it is done.
        let id = unsafe { comm.core.start_recv(call, Region::of_mut(recv.bytes_mut()), filter) }?;
        Ok(Request::pending(handle, Role::Receive, id, Buffers { send: None, recv }))
    }

    /// Receives while `sending` goes out. The two may use the same memory.
    #[inline]
    pub fn run_with(self, sending: Sending, call: Call, comm: &Comm) -> Result<Outcome> {
        let (Some(envelope), Some(filter)) = (sending.envelope, self.filter) else {
            return sending.run(call, comm).and_then(|()| self.run(call, comm));
        };
        check::about_to_receive(call, &self.buffer);
        let (mut data, mut buffer) =
            (Packed::to_read(sending.data)?, Packed::to_write(self.buffer)?);
        data.keep_apart_from(&buffer)?;
        let received = comm.core.sendrecv(call, data.bytes(), envelope, buffer.bytes_mut(), filter);
        let outcome = Outcome::of_receive(received);
        buffer.unpack(outcome.status.bytes());
        Ok(outcome)
    }
}
