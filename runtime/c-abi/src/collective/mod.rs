//! From a collective's C arguments to the core's [`Collective`], which is in bytes.
//!
//! Each collective is translated once, for its blocking and its non-blocking form alike.
//! Invariant: an argument that the standard calls insignificant on this rank is never looked at.
//! Open MPI: the argument checks in `ompi/mpi/c/allgather.c` and its neighbours.

mod blocks;
mod moving;
mod reducing;

use std::cell::Cell;

pub use blocks::{Counts, Varied};
use glassmpi::Rank;
use glassmpi::coll::Collective;
use glassmpi::raw::RequestId;
use glassmpi::trace::Call;
pub use reducing::Operands;

use crate::abi::*;
use crate::boundary::on_comm;
use crate::comm::Comm;
use crate::datatype::{Buffer, Packed};
use crate::error::Result;
use crate::request::{Buffers, Request, Role};

/// This rank's part in one call.
pub struct Part<'a> {
    call: Call,
    comm: &'a Comm,
    /// For a non-blocking call: the communicator's handle, and where the request goes.
    request: Option<(MPI_Comm, &'a Cell<MPI_Request>)>,
}

#[inline(always)]
pub fn blocking(call: Call, comm: MPI_Comm, body: impl FnOnce(Part<'_>) -> Result<()>) -> c_int {
    on_comm(call, comm, |comm| body(Part { call, comm, request: None }))
}

#[inline(always)]
pub fn non_blocking(
    call: Call,
    handle: MPI_Comm,
    request: Out<MPI_Request>,
    body: impl FnOnce(Part<'_>) -> Result<()>,
) -> c_int {
    on_comm(call, handle, |comm| {
        body(Part { call, comm, request: Some((handle, request.place("request")?)) })
    })
}

impl Part<'_> {
    // ANCHOR: hand_over
    /// Gives the call to the core. The caller must pass the result, and the buffers, to `finish`.
    #[inline(always)]
    fn hand_over(&self, collective: Collective<'_>) -> Result<Option<RequestId>> {
        Ok(match self.request {
            None => self.comm.core.collective(self.call, collective).map(|()| None)?,
            // SAFETY: `finish` puts our copies in the request, and the program keeps its own buffers.
            Some(_) => Some(unsafe { self.comm.core.start_collective(self.call, collective) }?),
        })
    }

    #[inline(always)]
    fn finish(self, started: Option<RequestId>, buffers: Buffers) -> Result<()> {
        match started.zip(self.request) {
            None => buffers.recv.unpack(usize::MAX),
            Some((id, (comm, place))) => {
                place.set(Request::pending(comm, Role::Collective, id, buffers).into_handle())
            }
        }
        Ok(())
    }
    // ANCHOR_END: hand_over

    /// The root, and whether it is this rank.
    #[inline]
    fn root(&self, root: c_int) -> Result<(Rank, bool)> {
        let root = self.comm.member(MPI_ERR_ROOT, "root", root)?;
        Ok((root, root == self.comm.rank()))
    }
}

impl Buffers {
    #[inline(always)]
    fn new(mut send: Option<Packed>, recv: Packed) -> Result<Self> {
        if let Some(send) = &mut send {
            send.keep_apart_from(&recv)?;
        }
        Ok(Self { send, recv })
    }

    #[inline(always)]
    fn bytes(&mut self) -> (Option<&[u8]>, &mut [u8]) {
        (self.send.as_ref().map(Packed::bytes), self.recv.bytes_mut())
    }
}

/// A receive buffer holds input too if the call is in place.
#[inline(always)]
fn destination(buffer: Buffer, in_place: bool) -> Result<Packed> {
    if in_place { Packed::to_read(buffer) } else { Packed::to_write(buffer) }
}
