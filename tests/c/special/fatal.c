/* Each argument picks a call that must end the job. The other ranks wait, and must be ended too. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define ON(name) if (rank == 0 && strcmp(argv[1], name) == 0)

int main(int argc, char **argv) {
    int rank = 0, numbers[4] = {0};
    MPI_Win window;
    ON("before-init") MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ON("second-init") MPI_Init(&argc, &argv);
    ON("negative-count") MPI_Send(numbers, -3, MPI_INT, 0, 0, MPI_COMM_WORLD);
    ON("null-comm") MPI_Barrier(MPI_COMM_NULL);
    ON("call-errhandler") MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
    ON("abort") {
        printf("last words\n");
        MPI_Abort(MPI_COMM_WORLD, 7);
    }

    MPI_Win_create(numbers, sizeof numbers, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    ON("no-epoch") MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    ON("outside-window") MPI_Put(&rank, 1, MPI_INT, 1, 4, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_Finalize();
    ON("after-finalize") MPI_Barrier(MPI_COMM_WORLD);
    ON("second-finalize") MPI_Finalize();
    return 0;
}
