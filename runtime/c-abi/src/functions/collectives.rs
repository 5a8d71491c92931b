//! The blocking collectives that move data.

use crate::abi::*;
use crate::boundary::export;
use crate::collective::{Varied, blocking};
use crate::datatype::Typed;

export!(
    #[also(PMPI_Barrier)]
    pub unsafe extern "C" fn MPI_Barrier(comm: MPI_Comm) -> c_int {
        blocking(CALL, comm, |part| part.barrier())
    }

    #[also(PMPI_Bcast)]
    pub unsafe extern "C" fn MPI_Bcast(
        buffer: Address,
        count: c_int,
        datatype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        let data = Typed(buffer, count, datatype);
        blocking(CALL, comm, |part| part.bcast(data, root))
    }

    #[also(PMPI_Gather)]
    pub unsafe extern "C" fn MPI_Gather(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        blocking(CALL, comm, |part| part.gather(send, recv, root))
    }

    #[also(PMPI_Gatherv)]
    pub unsafe extern "C" fn MPI_Gatherv(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcounts: In<c_int>,
        displs: In<c_int>,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Varied::V(recvbuf, recvcounts, displs, recvtype);
        blocking(CALL, comm, |part| part.gatherv(send, recv, root))
    }

    #[also(PMPI_Scatter)]
    pub unsafe extern "C" fn MPI_Scatter(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        blocking(CALL, comm, |part| part.scatter(send, recv, root))
    }

    #[also(PMPI_Scatterv)]
    pub unsafe extern "C" fn MPI_Scatterv(
        sendbuf: Address,
        sendcounts: In<c_int>,
        displs: In<c_int>,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        root: c_int,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Varied::V(sendbuf, sendcounts, displs, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        blocking(CALL, comm, |part| part.scatterv(send, recv, root))
    }

    // ANCHOR: allgather
    #[also(PMPI_Allgather)]
    pub unsafe extern "C" fn MPI_Allgather(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        blocking(CALL, comm, |part| part.allgather(send, recv))
    }
    // ANCHOR_END: allgather

    #[also(PMPI_Allgatherv)]
    pub unsafe extern "C" fn MPI_Allgatherv(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcounts: In<c_int>,
        displs: In<c_int>,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Varied::V(recvbuf, recvcounts, displs, recvtype);
        blocking(CALL, comm, |part| part.allgatherv(send, recv))
    }

    #[also(PMPI_Alltoall)]
    pub unsafe extern "C" fn MPI_Alltoall(
        sendbuf: Address,
        sendcount: c_int,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcount: c_int,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Typed(sendbuf, sendcount, sendtype);
        let recv = Typed(recvbuf, recvcount, recvtype);
        blocking(CALL, comm, |part| part.alltoall(send, recv))
    }

    #[also(PMPI_Alltoallv)]
    pub unsafe extern "C" fn MPI_Alltoallv(
        sendbuf: Address,
        sendcounts: In<c_int>,
        sdispls: In<c_int>,
        sendtype: MPI_Datatype,
        recvbuf: Address,
        recvcounts: In<c_int>,
        rdispls: In<c_int>,
        recvtype: MPI_Datatype,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Varied::V(sendbuf, sendcounts, sdispls, sendtype);
        let recv = Varied::V(recvbuf, recvcounts, rdispls, recvtype);
        blocking(CALL, comm, |part| part.alltoallv(send, recv))
    }

    #[also(PMPI_Alltoallw)]
    pub unsafe extern "C" fn MPI_Alltoallw(
        sendbuf: Address,
        sendcounts: In<c_int>,
        sdispls: In<c_int>,
        sendtypes: In<MPI_Datatype>,
        recvbuf: Address,
        recvcounts: In<c_int>,
        rdispls: In<c_int>,
        recvtypes: In<MPI_Datatype>,
        comm: MPI_Comm,
    ) -> c_int {
        let send = Varied::W(sendbuf, sendcounts, sdispls, sendtypes);
        let recv = Varied::W(recvbuf, recvcounts, rdispls, recvtypes);
        blocking(CALL, comm, |part| part.alltoallv(send, recv))
    }
);
