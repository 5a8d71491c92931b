/* What the checker's test programs share. Each runs the one case that its argument names. A test
 * finds a line by the `@name` in its comment. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define W MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CASE(name) if (strcmp(chosen, name) == 0 && ++cases_run)

/* More ints than any transport sends eagerly. */
enum { LARGE = 70000 };

static const char *chosen;
static int cases_run, rank, size, left, right, data[LARGE], more[LARGE];
static MPI_Request requests[4];

static void run_cases(void);

static inline MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second) {
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){first, second}, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Every other int of eight. */
static inline MPI_Datatype column(void) {
    MPI_Datatype type;
    MPI_Type_vector(4, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

int main(int argc, char **argv) {
    chosen = argc > 1 ? argv[1] : "";
    int level = strstr(chosen, "multiple")     ? MPI_THREAD_MULTIPLE
                : strstr(chosen, "serialized") ? MPI_THREAD_SERIALIZED
                                               : MPI_THREAD_FUNNELED;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(W, &rank);
    MPI_Comm_size(W, &size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    run_cases();
    if (cases_run != 1) MPI_Abort(W, 99);
    return MPI_Finalize(); /* @finalize */
}
