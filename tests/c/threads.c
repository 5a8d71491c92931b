/* MPI_THREAD_MULTIPLE: several threads of each rank are inside the library at once. */
#include "check.h"
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 8 };
static MPI_Comm own_comm[THREADS];

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        EQUAL(pthread_create(&threads[i], NULL, work, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void *exchange(void *number) {
    int tag = *(int *)number, is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        int count = round % 4 ? 1 : LARGE;
        int *out = counting_from(rank + tag + round, count), *in = counting_from(-9, count);
        MPI_Datatype all;
        MPI_Request send;
        MPI_Type_contiguous(count, MPI_INT, &all);
        MPI_Type_commit(&all);
        MPI_Isend(out, 1, all, right, tag, comm, &send);
        MPI_Type_free(&all);
        MPI_Recv(in, count, MPI_INT, left, tag, comm, MPI_STATUS_IGNORE);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        CHECK(counts_from(in, left + tag + round, count));
        free(in), free(out);
    }
    return NULL;
}

static void messages(void) { in_threads(exchange); }

/* Each thread blocks until the one before it, in the same process, sends. */
static void *relay(void *number) {
    int me = *(int *)number, baton = 0;
    if (me > 0) MPI_Recv(&baton, 1, MPI_INT, rank, me, comm, MPI_STATUS_IGNORE);
    EQUAL(baton, me);
    baton++;
    if (me < THREADS - 1) MPI_Ssend(&baton, 1, MPI_INT, rank, me + 1, comm);
    return NULL;
}

static void a_blocked_thread_blocks_no_other(void) { in_threads(relay); }

static void *split_and_reduce(void *number) {
    int me = *(int *)number, sum;
    for (int round = 0; round < 3; round++) {
        MPI_Comm made;
        MPI_Comm_split(own_comm[me], 0, -rank, &made);
        MPI_Allreduce(&(int){me + round}, &sum, 1, MPI_INT, MPI_SUM, made);
        EQUAL(sum, size * (me + round));
        MPI_Comm_free(&made);
    }
    return NULL;
}

static void collectives(void) {
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(comm, &own_comm[i]);
    in_threads(split_and_reduce);
    for (int i = 0; i < THREADS; i++) MPI_Comm_free(&own_comm[i]);
}

int main(int argc, char **argv) {
    int provided, queried, is_main;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Query_thread(&queried);
    MPI_Is_thread_main(&is_main);
    CHECK(provided == MPI_THREAD_MULTIPLE && queried == provided && is_main);
    RUN_TESTS(TEST(messages), TEST(a_blocked_thread_blocks_no_other), TEST(collectives));
    return MPI_Finalize();
}
