//! Looking at a message before it is received, and reading a status.

use std::cell::Cell;

use crate::abi::*;
use crate::boundary::{export, on_comm, while_running};
use crate::datatype::Typed;
use crate::error::int_or_undefined;
use crate::message::Message;
use crate::request::completion::{Batch, Until};
use crate::transfer::filter;

export!(
    #[also(PMPI_Probe)]
    pub unsafe extern "C" fn MPI_Probe(
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
        status: Out<MPI_Status>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let found = filter(comm, source, "tag", tag)?
                .map(|filter| comm.core.probe(CALL, filter))
                .transpose()?;
            found.map_or(MPI_Status::FROM_NOBODY, MPI_Status::from).store(status.optional());
            Ok(())
        })
    }

    #[also(PMPI_Iprobe)]
    pub unsafe extern "C" fn MPI_Iprobe(
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
        flag: Out<c_int>,
        status: Out<MPI_Status>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let found = match filter(comm, source, "tag", tag)? {
                Some(filter) => comm.core.try_probe(filter)?.map(MPI_Status::from),
                None => Some(MPI_Status::FROM_NOBODY),
            };
            found.inspect(|found| found.store(status.optional()));
            flag.set("flag", found.is_some().into())
        })
    }

    #[also(PMPI_Mprobe)]
    pub unsafe extern "C" fn MPI_Mprobe(
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
        message: Out<MPI_Message>,
        status: Out<MPI_Status>,
    ) -> c_int {
        on_comm(CALL, comm, |on| {
            let (place, filter) = (message.place("message")?, filter(on, source, "tag", tag)?);
            let claimed = filter.map(|filter| on.core.claim(CALL, filter)).transpose()?;
            let (message, found) = Message::hand_out(comm, claimed)?;
            place.set(message);
            found.store(status.optional());
            Ok(())
        })
    }

    #[also(PMPI_Improbe)]
    pub unsafe extern "C" fn MPI_Improbe(
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
        flag: Out<c_int>,
        message: Out<MPI_Message>,
        status: Out<MPI_Status>,
    ) -> c_int {
        on_comm(CALL, comm, |on| {
            let (flag, place) = (flag.place("flag")?, message.place("message")?);
            let claimed = filter(on, source, "tag", tag)?
                .map(|filter| on.core.try_claim(filter))
                .transpose()?;
            let is_found = !matches!(claimed, Some(None));
            if is_found {
                let (message, found) = Message::hand_out(comm, claimed.flatten())?;
                place.set(message);
                found.store(status.optional());
            }
            flag.set(is_found.into());
            Ok(())
        })
    }

    #[also(PMPI_Mrecv)]
    pub unsafe extern "C" fn MPI_Mrecv(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        message: Out<MPI_Message>,
        status: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            let request =
                Message::receive(CALL, message.place("message")?, Typed(buf, count, datatype))?;
            let place = Cell::new(request.into_handle());
            Batch::of_one(CALL, &place, Until::AllAreDone, |mut batch| {
                batch.retire_one().1.report(status)
            })
        })
    }

    #[also(PMPI_Imrecv)]
    pub unsafe extern "C" fn MPI_Imrecv(
        buf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        message: Out<MPI_Message>,
        request: Out<MPI_Request>,
    ) -> c_int {
        while_running(CALL, || {
            let (place, message) = (request.place("request")?, message.place("message")?);
            place.set(Message::receive(CALL, message, Typed(buf, count, datatype))?.into_handle());
            Ok(())
        })
    }

    #[also(PMPI_Get_count)]
    pub unsafe extern "C" fn MPI_Get_count(
        status: In<MPI_Status>,
        datatype: MPI_Datatype,
        count: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let (bytes, size) = (status.one("status")?.bytes(), datatype.get("datatype")?.map.size);
            let whole = bytes.is_multiple_of(size).then(|| bytes / size.max(1));
            count.set("count", int_or_undefined(whole))
        })
    }

    #[also(PMPI_Get_elements)]
    pub unsafe extern "C" fn MPI_Get_elements(
        status: In<MPI_Status>,
        datatype: MPI_Datatype,
        count: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let (bytes, datatype) = (status.one("status")?.bytes(), datatype.get("datatype")?);
            count.set("count", int_or_undefined(datatype.map.signature.elements_in(bytes)))
        })
    }
);
