//! Completing, cancelling and freeing requests.

use std::cell::Cell;

use glassmpi::trace::Call;

use crate::abi::*;
use crate::boundary::{export, while_running};
use crate::error::{Result, count_of};
use crate::request;
use crate::request::completion::{Batch, Until};

export!(
    #[also(PMPI_Wait)]
    pub unsafe extern "C" fn MPI_Wait(request: Out<MPI_Request>, status: Out<MPI_Status>) -> c_int {
        while_running(CALL, || {
            Batch::of_one(CALL, request.place("request")?, Until::AllAreDone, |mut batch| {
                batch.retire_one().1.report(status)
            })
        })
    }

    #[also(PMPI_Waitall)]
    pub unsafe extern "C" fn MPI_Waitall(
        count: c_int,
        requests: Out<MPI_Request>,
        statuses: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            let places = requests.array("requests", count_of("count", count)?)?;
            Batch::of_many(CALL, places, Until::AllAreDone, |mut batch| batch.retire_all(statuses))
        })
    }

    #[also(PMPI_Waitany)]
    pub unsafe extern "C" fn MPI_Waitany(
        count: c_int,
        requests: Out<MPI_Request>,
        index: Out<c_int>,
        status: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            let (places, index) =
                (requests.array("requests", count_of("count", count)?)?, index.place("index")?);
            Batch::of_many(CALL, places, Until::OneIsDone, |mut batch| {
                let (which, outcome) = batch.retire_one();
                index.set(which);
                outcome.report(status)
            })
        })
    }

    #[also(PMPI_Waitsome)]
    pub unsafe extern "C" fn MPI_Waitsome(
        incount: c_int,
        requests: Out<MPI_Request>,
        outcount: Out<c_int>,
        indices: Out<c_int>,
        statuses: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            some(CALL, Until::OneIsDone, (incount, requests), (outcount, indices), statuses)
        })
    }

    #[also(PMPI_Test)]
    pub unsafe extern "C" fn MPI_Test(
        request: Out<MPI_Request>,
        flag: Out<c_int>,
        status: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            let flag = flag.place("flag")?;
            Batch::of_one(CALL, request.place("request")?, Until::Now, |mut batch| {
                if batch.is_complete(flag) { batch.retire_one().1.report(status) } else { Ok(()) }
            })
        })
    }

    #[also(PMPI_Testall)]
    pub unsafe extern "C" fn MPI_Testall(
        count: c_int,
        requests: Out<MPI_Request>,
        flag: Out<c_int>,
        statuses: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            let (places, flag) =
                (requests.array("requests", count_of("count", count)?)?, flag.place("flag")?);
            Batch::of_many(CALL, places, Until::Now, |mut batch| {
                if batch.is_complete(flag) { batch.retire_all(statuses) } else { Ok(()) }
            })
        })
    }

    #[also(PMPI_Testany)]
    pub unsafe extern "C" fn MPI_Testany(
        count: c_int,
        requests: Out<MPI_Request>,
        index: Out<c_int>,
        flag: Out<c_int>,
        status: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            let (index, flag) = (index.place("index")?, flag.place("flag")?);
            let places = requests.array("requests", count_of("count", count)?)?;
            Batch::of_many(CALL, places, Until::Now, |mut batch| {
                let (which, outcome) = batch.retire_one();
                let has_answer = which != MPI_UNDEFINED || batch.active == 0;
                index.set(which);
                flag.set(has_answer.into());
                if has_answer { outcome.report(status) } else { Ok(()) }
            })
        })
    }

    #[also(PMPI_Testsome)]
    pub unsafe extern "C" fn MPI_Testsome(
        incount: c_int,
        requests: Out<MPI_Request>,
        outcount: Out<c_int>,
        indices: Out<c_int>,
        statuses: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            some(CALL, Until::Now, (incount, requests), (outcount, indices), statuses)
        })
    }

    #[also(PMPI_Request_get_status)]
    pub unsafe extern "C" fn MPI_Request_get_status(
        request: MPI_Request,
        flag: Out<c_int>,
        status: Out<MPI_Status>,
    ) -> c_int {
        while_running(CALL, || {
            let (place, flag) = (Cell::new(request), flag.place("flag")?);
            Batch::of_one(CALL, &place, Until::Now, |mut batch| {
                if !batch.is_complete(flag) {
                    return Ok(());
                }
                batch.peek(0).unwrap_or(MPI_Status::EMPTY.into()).report(status)
            })
        })
    }

    #[also(PMPI_Request_free)]
    pub unsafe extern "C" fn MPI_Request_free(request: Out<MPI_Request>) -> c_int {
        while_running(CALL, || request::free(request.place("request")?))
    }

    #[also(PMPI_Cancel)]
    pub unsafe extern "C" fn MPI_Cancel(request: Out<MPI_Request>) -> c_int {
        while_running(CALL, || request::cancel(request.place("request")?.get()))
    }

    #[also(PMPI_Test_cancelled)]
    pub unsafe extern "C" fn MPI_Test_cancelled(status: In<MPI_Status>, flag: Out<c_int>) -> c_int {
        while_running(CALL, || flag.set("flag", status.one("status")?.is_cancelled().into()))
    }
);

fn some(
    call: Call,
    until: Until,
    (incount, requests): (c_int, Out<MPI_Request>),
    (outcount, indices): (Out<c_int>, Out<c_int>),
    statuses: Out<MPI_Status>,
) -> Result<()> {
    let count = count_of("incount", incount)?;
    let (outcount, indices) = (outcount.place("outcount")?, indices.array("indices", count)?);
    Batch::of_many(call, requests.array("requests", count)?, until, |mut batch| {
        batch.retire_some(outcount, indices, statuses)
    })
}
