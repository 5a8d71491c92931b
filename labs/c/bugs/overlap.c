/* The second half of the array starts at element 4, not 3. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, array[8] = {0};
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Irecv(&array[0], 4, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&array[3], 4, MPI_INT, 1, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1) {
        for (int half = 0; half < 2; half++) MPI_Send(array, 4, MPI_INT, 0, half, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
