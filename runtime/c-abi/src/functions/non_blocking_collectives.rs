//! The non-blocking collectives that move data.

use crate::abi::*;
use crate::boundary::export;
use crate::collective::{Varied, non_blocking};
use crate::datatype::Typed;

export!(
    #[also(PMPI_Ibarrier)]
    pub unsafe extern "C" fn MPI_Ibarrier(comm: MPI_Comm, request: Out<MPI_Request>) -> c_int {
        non_blocking(CALL, comm, request, |part| part.barrier())
    }

    #[also(PMPI_Ibcast)]
    pub unsafe extern "C" fn MPI_Ibcast(
        buffer: Address,
        count: c_int,
        datatype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let data = Typed(buffer, count, datatype);
        non_blocking(CALL, comm, request, |part| part.bcast(data, root))
    }

    #[also(PMPI_Igather)]
    pub unsafe extern "C" fn MPI_Igather(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        non_blocking(CALL, comm, request, |part| part.gather(send, recv, root))
    }

    #[also(PMPI_Igatherv)]
    pub unsafe extern "C" fn MPI_Igatherv(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcounts: In<c_int>,
        displs: In<c_int>,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Varied::V(recvbuf, recvcounts, displs, recvtype);
        non_blocking(CALL, comm, request, |part| part.gatherv(send, recv, root))
    }

    #[also(PMPI_Iscatter)]
    pub unsafe extern "C" fn MPI_Iscatter(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        non_blocking(CALL, comm, request, |part| part.scatter(send, recv, root))
    }

    #[also(PMPI_Iscatterv)]
    pub unsafe extern "C" fn MPI_Iscatterv(
        sendbuf: Address,
        sendcounts: In<c_int>,
        displs: In<c_int>,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Varied::V(sendbuf, sendcounts, displs, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        non_blocking(CALL, comm, request, |part| part.scatterv(send, recv, root))
    }

    #[also(PMPI_Iallgather)]
    pub unsafe extern "C" fn MPI_Iallgather(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        non_blocking(CALL, comm, request, |part| part.allgather(send, recv))
    }

    #[also(PMPI_Iallgatherv)]
    pub unsafe extern "C" fn MPI_Iallgatherv(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcounts: In<c_int>,
        displs: In<c_int>,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Varied::V(recvbuf, recvcounts, displs, recvtype);
        non_blocking(CALL, comm, request, |part| part.allgatherv(send, recv))
    }

    #[also(PMPI_Ialltoall)]
    pub unsafe extern "C" fn MPI_Ialltoall(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        non_blocking(CALL, comm, request, |part| part.alltoall(send, recv))
    }

    #[also(PMPI_Ialltoallv)]
    pub unsafe extern "C" fn MPI_Ialltoallv(
        sendbuf: Address,
        sendcounts: In<c_int>,
        sdispls: In<c_int>,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcounts: In<c_int>,
        rdispls: In<c_int>,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Varied::V(sendbuf, sendcounts, sdispls, sendtype);
        let recv = Varied::V(recvbuf, recvcounts, rdispls, recvtype);
        non_blocking(CALL, comm, request, |part| part.alltoallv(send, recv))
    }

    #[also(PMPI_Ialltoallw)]
    pub unsafe extern "C" fn MPI_Ialltoallw(
        sendbuf: Address,
        sendcounts: In<c_int>,
        sdispls: In<c_int>,
        sendtypes: In<MPI_Datatype>,
        recvbuf: Address,
        recvcounts: In<c_int>,
        rdispls: In<c_int>,
        recvtypes: In<MPI_Datatype>,
        comm: MPI_Comm,
        request: Out<MPI_Request>,
    ) -> c_int {
        let send = Varied::W(sendbuf, sendcounts, sdispls, sendtypes);
        let recv = Varied::W(recvbuf, recvcounts, rdispls, recvtypes);
        non_blocking(CALL, comm, request, |part| part.alltoallv(send, recv))
    }
);
