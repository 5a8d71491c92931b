//! Blocking sends and receives.

use crate::abi::*;
use crate::boundary::{export, on_comm, while_running};
use crate::buffered;
use crate::datatype::Typed;
use crate::error::{not_negative, require};
use crate::transfer::{Receiving, Sending, envelope, filter};

export!(
    #[also(PMPI_Send)]
    pub unsafe extern "C" fn MPI_Send(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            Sending::new(comm, Typed(buf, count, datatype), dest, tag)?.run(CALL, comm)
        })
    }

    #[also(PMPI_Ssend)]
    pub unsafe extern "C" fn MPI_Ssend(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            Sending::new(comm, Typed(buf, count, datatype), dest, tag)?
                .synchronous()
                .run(CALL, comm)
        })
    }

    /// A ready send promises that its receive is posted, which an ordinary send does not mind.
    #[also(PMPI_Rsend)]
    pub unsafe extern "C" fn MPI_Rsend(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            Sending::new(comm, Typed(buf, count, datatype), dest, tag)?.run(CALL, comm)
        })
    }

    #[also(PMPI_Bsend)]
    pub unsafe extern "C" fn MPI_Bsend(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            buffered::send(CALL, comm, Sending::new(comm, Typed(buf, count, datatype), dest, tag)?)
        })
    }

    #[also(PMPI_Buffer_attach)]
    pub unsafe extern "C" fn MPI_Buffer_attach(buffer: Address, size: c_int) -> c_int {
        while_running(CALL, || {
            if buffer == MPI_BUFFER_AUTOMATIC {
                return buffered::attach(buffer, 0);
            }
            let len = not_negative(MPI_ERR_ARG, "size", size)?;
            require!(
                len == 0 || buffer.is_plausible(),
                MPI_ERR_BUFFER,
                "buffer is NULL, but must hold {len} bytes"
            );
            buffered::attach(buffer, size)
        })
    }

    #[also(PMPI_Buffer_detach)]
    pub unsafe extern "C" fn MPI_Buffer_detach(
        buffer_addr: Out<Address>,
        size: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let places = (buffer_addr.place("buffer_addr")?, size.place("size")?);
            let (buffer, size) = buffered::detach(CALL);
            places.0.set(buffer);
            places.1.set(size);
            Ok(())
        })
    }

    #[also(PMPI_Recv)]
    pub unsafe extern "C" fn MPI_Recv(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
        status: Out<MPI_Status>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            Receiving::new(comm, Typed(buf, count, datatype), source, tag)?
                .run(CALL, comm)?
                .report(status)
        })
    }

    #[also(PMPI_Sendrecv)]
    pub unsafe extern "C" fn MPI_Sendrecv(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        dest: c_int,
        sendtag: c_int,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        source: c_int,
        recvtag: c_int,
        comm: MPI_Comm,
        status: Out<MPI_Status>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let (to, from) = (
                envelope(comm, dest, "sendtag", sendtag)?,
                filter(comm, source, "recvtag", recvtag)?,
            );
            let sending = Sending::named(Typed(sendbuf, sendcount, sendtype), Typed::SEND, to)?;
            let receiving =
                Receiving::named(Typed(recvbuf, recvcount, recvtype), Typed::RECV, from)?;
            receiving.run_with(sending, CALL, comm)?.report(status)
        })
    }

    #[also(PMPI_Sendrecv_replace)]
    pub unsafe extern "C" fn MPI_Sendrecv_replace(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        dest: c_int,
        sendtag: c_int,
        source: c_int,
        recvtag: c_int,
        comm: MPI_Comm,
        status: Out<MPI_Status>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let (to, from) = (
                envelope(comm, dest, "sendtag", sendtag)?,
                filter(comm, source, "recvtag", recvtag)?,
            );
            let data = Typed(buf, count, datatype);
            let sending = Sending::named(data, Typed::PLAIN, to)?;
            Receiving::named(data, Typed::PLAIN, from)?
                .run_with(sending, CALL, comm)?
                .report(status)
        })
    }
);
