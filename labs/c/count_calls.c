/* Counts a program's MPI calls, and the bytes that it hands them, without changing the program.
 *
 *     mpicc bucket_sort.c count_calls.c -o counted
 *
 * Each function here takes the place of the library's, and reaches that by its second name, PMPI_.
 * It works with any MPI, for a program that calls MPI from one thread at a time. */
#include <mpi.h>
#include <stdio.h>

enum { SEND, RECV, BARRIER, BCAST, GATHER, ALLGATHER, ALLREDUCE, ALLTOALL, FUNCTIONS };

static const char *const names[FUNCTIONS] = {
    "MPI_Send",   "MPI_Recv",      "MPI_Barrier",   "MPI_Bcast",
    "MPI_Gather", "MPI_Allgather", "MPI_Allreduce", "MPI_Alltoall",
};

static long long calls[FUNCTIONS], bytes[FUNCTIONS];

/* ANCHOR: wrapper */
static void note(int function, long long count, MPI_Datatype type) {
    int size = 0;
    if (count > 0) PMPI_Type_size(type, &size);
    calls[function]++;
    bytes[function] += count * size;
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    note(BCAST, count, type);
    return PMPI_Bcast(buffer, count, type, root, comm);
}
/* ANCHOR_END: wrapper */

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
    note(SEND, count, type);
    return PMPI_Send(buffer, count, type, dest, tag, comm);
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
    note(RECV, count, type);
    return PMPI_Recv(buffer, count, type, source, tag, comm, status);
}

int MPI_Barrier(MPI_Comm comm) {
    calls[BARRIER]++;
    return PMPI_Barrier(comm);
}

/* With MPI_IN_PLACE, the send count and type mean nothing, and the receiving side says it all. */
int MPI_Gather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
               MPI_Datatype in_type, int root, MPI_Comm comm) {
    if (out == MPI_IN_PLACE) note(GATHER, in_count, in_type);
    else note(GATHER, out_count, out_type);
    return PMPI_Gather(out, out_count, out_type, in, in_count, in_type, root, comm);
}

int MPI_Allgather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                  MPI_Datatype in_type, MPI_Comm comm) {
    note(ALLGATHER, in_count, in_type);
    return PMPI_Allgather(out, out_count, out_type, in, in_count, in_type, comm);
}

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
    note(ALLREDUCE, count, type);
    return PMPI_Allreduce(out, in, count, type, op, comm);
}

int MPI_Alltoall(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                 MPI_Datatype in_type, MPI_Comm comm) {
    int ranks;
    PMPI_Comm_size(comm, &ranks);
    note(ALLTOALL, (long long)in_count * ranks, in_type);
    return PMPI_Alltoall(out, out_count, out_type, in, in_count, in_type, comm);
}

/* The exercise: the bucket sort moves its keys with a call that is not counted yet. Add it. */

/* ANCHOR: finalize */
int MPI_Finalize(void) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Allreduce(MPI_IN_PLACE, calls, FUNCTIONS, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    PMPI_Allreduce(MPI_IN_PLACE, bytes, FUNCTIONS, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%-14s %8s %12s\n", "on all ranks", "calls", "bytes");
        for (int i = 0; i < FUNCTIONS; i++)
            if (calls[i] > 0) printf("%-14s %8lld %12lld\n", names[i], calls[i], bytes[i]);
    }
    return PMPI_Finalize();
}
/* ANCHOR_END: finalize */
