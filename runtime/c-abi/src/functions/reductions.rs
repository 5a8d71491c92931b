//! The collectives that combine data, blocking and non-blocking.

use crate::abi::*;
use crate::boundary::export;
use crate::collective::{Counts, Operands, blocking, non_blocking};

export!(
    #[also(PMPI_Reduce)]
    pub unsafe extern "C" fn MPI_Reduce(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        root: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        blocking(CALL, comm, |part| part.reduce(operands, count, root))
    }

    #[also(PMPI_Ireduce)]
    pub unsafe extern "C" fn MPI_Ireduce(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        root: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        non_blocking(CALL, comm, request, |part| part.reduce(operands, count, root))
    }

    #[also(PMPI_Allreduce)]
    pub unsafe extern "C" fn MPI_Allreduce(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        blocking(CALL, comm, |part| part.allreduce(operands, count))
    }

    #[also(PMPI_Iallreduce)]
    pub unsafe extern "C" fn MPI_Iallreduce(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        non_blocking(CALL, comm, request, |part| part.allreduce(operands, count))
    }

    #[also(PMPI_Reduce_scatter)]
    pub unsafe extern "C" fn MPI_Reduce_scatter(
        sendbuf: Address,
        recvbuf: Address,
        recvcounts: In<c_int>,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        blocking(CALL, comm, |part| part.reduce_scatter(operands, Counts::Each(recvcounts)))
    }

    #[also(PMPI_Ireduce_scatter)]
    pub unsafe extern "C" fn MPI_Ireduce_scatter(
        sendbuf: Address,
        recvbuf: Address,
        recvcounts: In<c_int>,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        non_blocking(CALL, comm, request, |part| {
            part.reduce_scatter(operands, Counts::Each(recvcounts))
        })
    }

    #[also(PMPI_Reduce_scatter_block)]
    pub unsafe extern "C" fn MPI_Reduce_scatter_block(
        sendbuf: Address,
        recvbuf: Address,
        recvcount: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        blocking(CALL, comm, |part| part.reduce_scatter(operands, Counts::Same(recvcount)))
    }

    #[also(PMPI_Ireduce_scatter_block)]
    pub unsafe extern "C" fn MPI_Ireduce_scatter_block(
        sendbuf: Address,
        recvbuf: Address,
        recvcount: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        non_blocking(CALL, comm, request, |part| {
            part.reduce_scatter(operands, Counts::Same(recvcount))
        })
    }

    #[also(PMPI_Scan)]
    pub unsafe extern "C" fn MPI_Scan(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        blocking(CALL, comm, |part| part.scan(operands, count))
    }

    #[also(PMPI_Iscan)]
    pub unsafe extern "C" fn MPI_Iscan(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        non_blocking(CALL, comm, request, |part| part.scan(operands, count))
    }

    #[also(PMPI_Exscan)]
    pub unsafe extern "C" fn MPI_Exscan(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        blocking(CALL, comm, |part| part.exscan(operands, count))
    }

    #[also(PMPI_Iexscan)]
    pub unsafe extern "C" fn MPI_Iexscan(
        sendbuf: Address,
        recvbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let operands = Operands(sendbuf, recvbuf, datatype, op);
        non_blocking(CALL, comm, request, |part| part.exscan(operands, count))
    }
);
