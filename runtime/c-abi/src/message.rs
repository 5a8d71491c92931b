//! A message that `MPI_Mprobe` has taken out of the queue, and that waits for its `MPI_Mrecv`.
//!
//! Open MPI: `ompi/message`.

use std::cell::Cell;
use std::sync::Mutex;

use glassmpi::raw::{self, Region};
use glassmpi::trace::Call;

use crate::abi::*;
use crate::datatype::{Packed, Typed};
use crate::error::Result;
use crate::handle::object;
use crate::request::{Buffers, Request, Role};
use crate::state::runtime;
use crate::threads::lock;

pub struct Message {
    comm: MPI_Comm,
    claimed: Mutex<Option<raw::Message>>,
}

object!(Message, "message", MPI_MESSAGE_NULL, MPI_ERR_REQUEST);

impl Message {
    /// A handle to a message, and its status. `None` is what comes from `MPI_PROC_NULL`.
    pub fn hand_out(
        comm: MPI_Comm,
        claimed: Option<raw::Message>,
    ) -> Result<(MPI_Message, MPI_Status)> {
        let Some(status) = claimed.as_ref().map(raw::Message::status) else {
            return Ok((MPI_MESSAGE_NO_PROC, MPI_Status::FROM_NOBODY));
        };
        Ok((MPI_Message::new(Self { comm, claimed: Mutex::new(claimed) })?, status.into()))
    }

    /// Starts to receive the message, and uses its handle up.
    pub fn receive(call: Call, place: &Cell<MPI_Message>, data: Typed) -> Result<Request> {
        let handle = place.get();
        if handle == MPI_MESSAGE_NO_PROC {
            place.set(MPI_MESSAGE_NULL);
            return Ok(Request::done(MPI_COMM_SELF, &MPI_Status::FROM_NOBODY));
        }
        let comm = handle.get("message")?.comm;
        crate::check::receives(data.2);
        let mut recv =
            data.check(Typed::PLAIN).and_then(Packed::to_write).map_err(|error| error.on(comm))?;
        let claimed =
            lock(&handle.free("message")?.claimed).take().expect("only one caller frees it");
        place.set(MPI_MESSAGE_NULL);
        // SAFETY: the request keeps a copy, and the program keeps its own buffer, until it is done.
        let id = unsafe {
            runtime().start_recv_claimed(call, Region::of_mut(recv.bytes_mut()), claimed)
        }?;
        Ok(Request::pending(comm, Role::Receive, id, Buffers { send: None, recv }))
    }
}
