//! Error codes and error handlers.

use crate::abi::*;
use crate::boundary::{at_any_time, export, on_comm, while_running};
use crate::errhandler::{self, HandlerFunction, Held, Subject};
use crate::error::{Error, fail};

export!(
    #[also(PMPI_Error_string)]
    pub unsafe extern "C" fn MPI_Error_string(
        errorcode: c_int,
        string: Out<c_char>,
        resultlen: Out<c_int>,
    ) -> c_int {
        at_any_time(CALL, || {
            let text = errhandler::explain(errorcode).ok_or_else(|| no_such_code(errorcode))?;
            resultlen.set("resultlen", string.set_text("string", MPI_MAX_ERROR_STRING, text)?)
        })
    }

    #[also(PMPI_Error_class)]
    pub unsafe extern "C" fn MPI_Error_class(errorcode: c_int, errorclass: Out<c_int>) -> c_int {
        at_any_time(CALL, || {
            describe(errorcode).ok_or_else(|| no_such_code(errorcode))?;
            errorclass.set("errorclass", errorcode)
        })
    }

    #[also(PMPI_Comm_set_errhandler)]
    pub unsafe extern "C" fn MPI_Comm_set_errhandler(
        comm: MPI_Comm,
        errhandler: MPI_Errhandler,
    ) -> c_int {
        on_comm(CALL, comm, |comm| Held::new(errhandler).map(|held| comm.set_errhandler(held)))
    }

    #[also(PMPI_Comm_get_errhandler)]
    pub unsafe extern "C" fn MPI_Comm_get_errhandler(
        comm: MPI_Comm,
        errhandler: Out<MPI_Errhandler>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let place = errhandler.place("errhandler")?;
            place.set(comm.hold_errhandler()?.map_or(MPI_ERRORS_ARE_FATAL, Held::into_program));
            Ok(())
        })
    }

    #[also(PMPI_Comm_create_errhandler)]
    pub unsafe extern "C" fn MPI_Comm_create_errhandler(
        comm_errhandler_fn: Option<HandlerFunction>,
        errhandler: Out<MPI_Errhandler>,
    ) -> c_int {
        while_running(CALL, || {
            let function = comm_errhandler_fn
                .ok_or_else(|| fail!(MPI_ERR_ARG, "comm_errhandler_fn is NULL"))?;
            errhandler.place("errhandler")?.set(Held::create(function)?);
            Ok(())
        })
    }

    #[also(PMPI_Comm_call_errhandler)]
    pub unsafe extern "C" fn MPI_Comm_call_errhandler(comm: MPI_Comm, errorcode: c_int) -> c_int {
        on_comm(CALL, comm, |_| {
            errhandler::raise(
                CALL,
                Subject::Comm(comm),
                fail!(errorcode, "errorcode is {errorcode}"),
            );
            Ok(())
        })
    }

    /// The communicators that use the handler keep it.
    #[also(PMPI_Errhandler_free)]
    pub unsafe extern "C" fn MPI_Errhandler_free(errhandler: Out<MPI_Errhandler>) -> c_int {
        at_any_time(CALL, || {
            let place = errhandler.place("errhandler")?;
            drop(Held::from_program(place.get())?);
            place.set(MPI_ERRHANDLER_NULL);
            Ok(())
        })
    }
);

fn no_such_code(code: c_int) -> Error {
    fail!(MPI_ERR_ARG, "errorcode is {code}, which no call returns")
}
