/* The profiling interface: a program's own MPI_ function replaces the library's. */
#include "check.h"

static int allgathers, sends;

int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm among) {
    allgathers++;
    return PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, among);
}

int MPI_Send(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm among) {
    sends++;
    return PMPI_Send(buf, count, type, dest, tag, among);
}

static void only_the_programs_own_calls_are_seen(void) {
    int ranks[size];
    MPI_Comm made;
    allgathers = sends = 0;
    MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, comm);
    CHECK(counts_from(ranks, 0, size));
    PMPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, comm);
    MPI_Comm_split(comm, 0, 0, &made); /* It gathers the colours, and sends to do so. */
    MPI_Comm_free(&made);
    MPI_Send(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
    CHECK(allgathers == 1 && sends == 1);
}

MAIN(TEST(only_the_programs_own_calls_are_seen))
