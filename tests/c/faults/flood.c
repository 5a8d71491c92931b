/* flood COUNT BYTES [isend]: rank 0 floods rank 1, which is busy waiting for another tag. That is the
 * hard case, as a rank inside MPI keeps taking messages in. Rank 1 prints its peak memory in MiB. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { DATA, GO };

static void flood(long count, int words, int without_waiting) {
    long *message = calloc(without_waiting ? count * words : words, sizeof *message);
    MPI_Request *requests = calloc(count, sizeof *requests);
    for (long nth = 0; nth < count; nth++) {
        long *own = without_waiting ? message + nth * words : message;
        own[0] = own[words - 1] = nth;
        MPI_Isend(own, words, MPI_LONG, 1, DATA, MPI_COMM_WORLD, &requests[nth]);
        if (without_waiting) continue;
        /* A send that stays unfinished has been held back, and only then may the receiver start. */
        static int released;
        int done = 0;
        for (double since = MPI_Wtime(); !released && !done && MPI_Wtime() - since < 0.3;)
            MPI_Test(&requests[nth], &done, MPI_STATUS_IGNORE);
        if (!released && (!done || nth == count - 1)) {
            MPI_Send(NULL, 0, MPI_INT, 1, GO, MPI_COMM_WORLD);
            released = 1;
        }
        MPI_Wait(&requests[nth], MPI_STATUS_IGNORE);
    }
    if (without_waiting) MPI_Send(NULL, 0, MPI_INT, 1, GO, MPI_COMM_WORLD);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void receive(long count, int words) {
    long *message = calloc(words, sizeof *message);
    MPI_Recv(NULL, 0, MPI_INT, 0, GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (long nth = 0; nth < count; nth++) {
        MPI_Recv(message, words, MPI_LONG, 0, DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (message[0] != nth || message[words - 1] != nth) MPI_Abort(MPI_COMM_WORLD, 3);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss / 1024);
}

int main(int argc, char **argv) {
    int rank, words = atoi(argv[2]) / sizeof(long);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) flood(atol(argv[1]), words, argc > 3);
    else receive(atol(argv[1]), words);
    return MPI_Finalize();
}
