//! Sends and receives that return a request, now or at each `MPI_Start`.

use std::sync::Arc;

use glassmpi::trace::Call;

use crate::abi::*;
use crate::boundary::{export, on_comm, while_running};
use crate::buffered;
use crate::comm::Comm;
use crate::datatype::Typed;
use crate::error::{Element, Result, count_of};
use crate::request::{self, Request, Transfer};
use crate::transfer::{Receiving, Sending};

export!(
    #[also(PMPI_Isend)]
    pub unsafe extern "C" fn MPI_Isend(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            Sending::new(comm, Typed(buf, count, datatype), dest, tag)?.start(CALL, handle, comm)
        })
    }

    #[also(PMPI_Issend)]
    pub unsafe extern "C" fn MPI_Issend(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            Sending::new(comm, Typed(buf, count, datatype), dest, tag)?
                .synchronous()
                .start(CALL, handle, comm)
        })
    }

    /// A ready send promises that its receive is posted, which an ordinary send does not mind.
    #[also(PMPI_Irsend)]
    pub unsafe extern "C" fn MPI_Irsend(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            Sending::new(comm, Typed(buf, count, datatype), dest, tag)?.start(CALL, handle, comm)
        })
    }

    #[also(PMPI_Ibsend)]
    pub unsafe extern "C" fn MPI_Ibsend(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            buffered::send(
                CALL,
                comm,
                Sending::new(comm, Typed(buf, count, datatype), dest, tag)?,
            )?;
            Ok(Request::done(handle, &MPI_Status::EMPTY))
        })
    }

    #[also(PMPI_Irecv)]
    pub unsafe extern "C" fn MPI_Irecv(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            Receiving::new(comm, Typed(buf, count, datatype), source, tag)?
                .start(CALL, handle, comm)
        })
    }

    #[also(PMPI_Send_init)]
    pub unsafe extern "C" fn MPI_Send_init(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            let sending = Sending::new(comm, Typed(buf, count, datatype), dest, tag)?;
            Ok(Request::persistent(handle, comm, Transfer::Send(sending)))
        })
    }

    #[also(PMPI_Ssend_init)]
    pub unsafe extern "C" fn MPI_Ssend_init(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            let sending = Sending::new(comm, Typed(buf, count, datatype), dest, tag)?;
            Ok(Request::persistent(handle, comm, Transfer::Send(sending.synchronous())))
        })
    }

    #[also(PMPI_Recv_init)]
    pub unsafe extern "C" fn MPI_Recv_init(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        starting(CALL, comm, request, |handle, comm| {
            let receiving = Receiving::new(comm, Typed(buf, count, datatype), source, tag)?;
            Ok(Request::persistent(handle, comm, Transfer::Receive(receiving)))
        })
    }

    #[also(PMPI_Start)]
    pub unsafe extern "C" fn MPI_Start(request: Out<MPI_Request>) -> c_int {
        while_running(CALL, || request::start(CALL, "request", request.place("request")?.get()))
    }

    #[also(PMPI_Startall)]
    pub unsafe extern "C" fn MPI_Startall(count: c_int, requests: Out<MPI_Request>) -> c_int {
        while_running(CALL, || {
            let mut places =
                requests.array("requests", count_of("count", count)?)?.iter().enumerate();
            places.try_for_each(|(index, place)| {
                request::start(CALL, Element("requests", index), place.get())
            })
        })
    }
);

/// Runs a call that makes a request.
#[inline(always)]
fn starting(
    call: Call,
    handle: MPI_Comm,
    request: Out<MPI_Request>,
    body: impl FnOnce(MPI_Comm, &Arc<Comm>) -> Result<Request>,
) -> c_int {
    on_comm(call, handle, |comm| {
        request.place("request")?.set(body(handle, comm)?.into_handle());
        Ok(())
    })
}
