/* Every step makes a communicator, and none is freed. */
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 10; step++) {
        MPI_Comm private;
        MPI_Comm_dup(MPI_COMM_WORLD, &private);
        MPI_Barrier(private);
    }
    return MPI_Finalize();
}
