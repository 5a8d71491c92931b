/* Programs that look stuck, or look wrong, and are neither. */
#include "checker.h"

/* Twice as long as the checker takes to report a deadlock. */
enum { SECONDS = 2 };

static void *send_late(void *unused) {
    sleep(SECONDS);
    MPI_Send(more, 1, MPI_INT, right, 0, W);
    return unused;
}

static void *dawdle(void *unused) {
    for (;;) pause();
    return unused;
}

/* Rank 0 starts a token round the ring, for which all the others are waiting. */
static void pass_token(void) {
    if (rank != 0) MPI_Recv(data, 1, MPI_INT, left, 0, W, IGNORE);
    MPI_Ssend(data, 1, MPI_INT, right, 0, W);
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, left, 0, W, IGNORE);
}

static void slow(void) {
    pthread_t thread;
    CASE("computing") {
        for (double end = MPI_Wtime() + SECONDS; rank == 0 && MPI_Wtime() < end;) {}
        pass_token();
    }
    CASE("sleeping") {
        if (rank == 0) sleep(SECONDS);
        MPI_Barrier(W);
    }
    CASE("reading") {
        if (rank != 0) MPI_Ssend(data, 1, MPI_INT, 0, 3, W); /* @reading */
        if (rank != 0) return;
        for (int other = 1; other < size; other++) MPI_Probe(other, 3, W, IGNORE);
        puts("reading"), fflush(stdout), getchar();
        for (int other = 1; other < size; other++) MPI_Recv(data, 1, MPI_INT, other, 3, W, IGNORE);
    }
    CASE("token") pass_token();
    CASE("multiple") {
        pthread_create(&thread, NULL, send_late, NULL);
        MPI_Recv(data, 1, MPI_INT, left, 0, W, IGNORE);
        pthread_join(thread, NULL);
    }
    CASE("wildcard") {
        if (rank == 0) MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, W, IGNORE);
        if (rank == 2) send_late(NULL);
    }
    CASE("waitany") {
        if (rank == 2) send_late(NULL);
        if (rank == 0) {
            MPI_Irecv(data, 1, MPI_INT, 1, 0, W, &requests[0]);
            MPI_Irecv(more, 1, MPI_INT, 2, 0, W, &requests[1]);
            MPI_Waitany(2, requests, data + 1, IGNORE);
            MPI_Cancel(&requests[0]);
            MPI_Wait(&requests[0], IGNORE);
        }
    }
    CASE("background") {
        /* The broadcast reaches rank 2 through rank 1, which is blocked until rank 2 has it. */
        if (rank == 0) sleep(SECONDS);
        MPI_Ibcast(data, 1, MPI_INT, 0, W, &requests[0]);
        if (rank == 1) MPI_Recv(more, 1, MPI_INT, 2, 0, W, IGNORE);
        MPI_Wait(&requests[0], IGNORE);
        if (rank == 2) MPI_Send(more, 1, MPI_INT, 1, 0, W);
    }
    CASE("window") {
        /* Rank 1 waits for a lock that rank 2 grants, and rank 2 waits for rank 1. */
        MPI_Win window;
        MPI_Win_create(data, sizeof(int), 1, MPI_INFO_NULL, W, &window);
        if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window), MPI_Win_flush(2, window);
        MPI_Barrier(W);
        if (rank == 0) sleep(SECONDS);
        if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
        if (rank != 2) MPI_Win_unlock(2, window);
        if (rank == 1) MPI_Send(more, 1, MPI_INT, 2, 0, W);
        if (rank == 2) MPI_Recv(more, 1, MPI_INT, 1, 0, W, IGNORE);
        MPI_Win_free(&window);
    }

    /* These never end, but nothing proves that. */
    CASE("stopped") {
        int pid = getpid();
        MPI_Bcast(&pid, 1, MPI_INT, 1, W);
        if (rank == 0) sleep(1), kill(pid, SIGSTOP);
        MPI_Recv(data, 1, MPI_INT, left, 0, W, IGNORE); /* @stopped */
    }
    CASE("serialized") {
        pthread_create(&thread, NULL, dawdle, NULL);
        MPI_Recv(data, 1, MPI_INT, left, 0, W, IGNORE);
    }
    CASE("polling") {
        MPI_Irecv(data, 1, MPI_INT, left, 6, W, &requests[0]);
        for (int done = 0; !done; usleep(1000)) MPI_Test(&requests[0], &done, IGNORE);
    }
}

/* All that the standard allows, though the two ends look different. */
static void unusual(void) {
    MPI_Datatype type = column(), pair = pair_of(MPI_INT, MPI_FLOAT);
    int position = 0;

    /* Other groupings of the same types, a longer receive, and packed data. */
    MPI_Sendrecv(data, 2, type, right, 0, more, 50, MPI_INT, left, 0, W, IGNORE);
    MPI_Sendrecv(data, 1, MPI_INT, right, 0, more, 1, pair, left, 0, W, IGNORE);
    MPI_Sendrecv(data, 0, MPI_INT, right, 0, more, 1, MPI_DOUBLE, left, 0, W, IGNORE);
    MPI_Sendrecv(data, 3, MPI_2INT, right, 0, more, 6, MPI_INT, left, 0, W, IGNORE);
    MPI_Pack(data, 2, MPI_INT, data + 100, 100, &position, W);
    MPI_Sendrecv(data + 100, position, MPI_PACKED, right, 0, more, 2, MPI_INT, left, 0, W, IGNORE);
    MPI_Gather(data, 1, type, more, 4, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, W);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, more, 1, MPI_INT, W);

    /* Two columns interleave without overlapping, and the gaps of a send stay the program's. */
    MPI_Irecv(more, 1, type, left, 0, W, &requests[0]);
    MPI_Irecv(more + 1, 1, type, left, 1, W, &requests[1]);
    MPI_Isend(data, 1, type, right, 0, W, &requests[2]);
    MPI_Isend(data, 1, type, right, 1, W, &requests[3]);
    data[1]++;
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);

    /* A buffered send may go first on every rank, and frees its buffer at once. */
    void *attached = malloc(1000);
    MPI_Buffer_attach(attached, 1000);
    MPI_Bsend(data, 1, MPI_INT, right, 0, W);
    data[0]++;
    MPI_Recv(data, 1, MPI_INT, left, 0, W, IGNORE);
    MPI_Buffer_detach(&attached, &position);
    free(attached);

    /* A request may be freed in place of a wait. */
    MPI_Isend(data, 1, MPI_INT, right, 0, W, &requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Recv(more, 1, MPI_INT, left, 0, W, IGNORE);

    MPI_Type_free(&type);
    MPI_Type_free(&pair);
}

static void run_cases(void) {
    slow();
    CASE("unusual") unusual();
}
