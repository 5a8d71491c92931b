/* Waiting for, testing, freeing, cancelling and restarting requests. */
#include "check.h"

enum { SLOTS = 4, HOLE = 2 };
static int got[SLOTS];
static MPI_Request requests[SLOTS];
static MPI_Status statuses[SLOTS];

/* A receive for each tag, but a null request in the hole. */
static void post_receives(void) {
    for (int tag = 0; tag < SLOTS; tag++) {
        got[tag] = -1;
        requests[tag] = MPI_REQUEST_NULL;
        if (tag != HOLE) MPI_Irecv(&got[tag], 1, MPI_INT, left, tag, comm, &requests[tag]);
    }
}

/* After a barrier, so that no rank sees a message before it expects it. */
static void send_tag(int tag) {
    int value = 10 * rank + tag;
    MPI_Barrier(comm);
    MPI_Send(&value, 1, MPI_INT, right, tag, comm);
}

static int arrived(int tag, const MPI_Status *status) {
    return got[tag] == 10 * left + tag && status->MPI_SOURCE == left && status->MPI_TAG == tag;
}

static int is_empty(const MPI_Status *status) {
    return status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG &&
           count_of(status, MPI_INT) == 0;
}

static void null_requests(void) {
    MPI_Request nulls[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int flag = 0, index = 0, indices[2];
    memset(statuses, 1, sizeof statuses);
    MPI_Wait(&nulls[0], &statuses[0]);
    CHECK(is_empty(&statuses[0]));
    MPI_Test(&nulls[0], &flag, &statuses[1]);
    CHECK(flag && is_empty(&statuses[1]));
    MPI_Request_get_status(nulls[0], &flag, &statuses[2]);
    CHECK(flag && is_empty(&statuses[2]));
    MPI_Waitany(2, nulls, &index, &statuses[3]);
    CHECK(index == MPI_UNDEFINED && is_empty(&statuses[3]));
    MPI_Testany(2, nulls, &index, &flag, MPI_STATUS_IGNORE);
    CHECK(flag && index == MPI_UNDEFINED);
    MPI_Waitsome(2, nulls, &index, indices, MPI_STATUSES_IGNORE);
    EQUAL(index, MPI_UNDEFINED);
    MPI_Testsome(2, nulls, &index, indices, MPI_STATUSES_IGNORE);
    EQUAL(index, MPI_UNDEFINED);
    MPI_Testall(0, nulls, &flag, MPI_STATUSES_IGNORE);
    CHECK(flag);
    EQUAL(MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE), MPI_SUCCESS);
}

static void one(void) {
    int done;
    post_receives();
    MPI_Test(&requests[0], &done, statuses);
    CHECK(!done);
    MPI_Request_get_status(requests[1], &done, statuses);
    CHECK(!done);
    send_tag(0), send_tag(1), send_tag(3);
    while (!done) MPI_Test(&requests[0], &done, statuses);
    CHECK(arrived(0, statuses) && requests[0] == MPI_REQUEST_NULL);
    for (done = 0; !done;) MPI_Request_get_status(requests[1], &done, statuses);
    CHECK(arrived(1, statuses));
    MPI_Wait(&requests[3], statuses);
    CHECK(arrived(3, statuses) && requests[3] == MPI_REQUEST_NULL);
    MPI_Wait(&requests[1], statuses); /* Asking for its status left it as it was. */
    CHECK(arrived(1, statuses));
}

static void all(void) {
    for (int polling = 0, done; polling < 2; polling++) {
        post_receives();
        send_tag(1);
        for (done = 0; !done;) MPI_Request_get_status(requests[1], &done, MPI_STATUS_IGNORE);
        MPI_Testall(SLOTS, requests, &done, statuses);
        CHECK(!done && requests[1] != MPI_REQUEST_NULL);
        send_tag(3), send_tag(0);
        while (polling && !done) MPI_Testall(SLOTS, requests, &done, statuses);
        if (!polling) MPI_Waitall(SLOTS, requests, statuses);
        for (int tag = 0; tag < SLOTS; tag++) {
            CHECK(tag == HOLE ? is_empty(&statuses[tag]) : arrived(tag, &statuses[tag]));
            CHECK(requests[tag] == MPI_REQUEST_NULL);
        }
    }
}

static void any(void) {
    int index, done;
    post_receives();
    MPI_Testany(SLOTS, requests, &index, &done, statuses);
    CHECK(!done && index == MPI_UNDEFINED);
    send_tag(3);
    MPI_Waitany(SLOTS, requests, &index, statuses);
    CHECK(index == 3 && arrived(3, statuses) && requests[3] == MPI_REQUEST_NULL);
    send_tag(1);
    while (!done) MPI_Testany(SLOTS, requests, &index, &done, statuses);
    CHECK(index == 1 && arrived(1, statuses) && requests[1] == MPI_REQUEST_NULL);
    send_tag(0);
    MPI_Waitany(SLOTS, requests, &index, MPI_STATUS_IGNORE);
    EQUAL(index, 0);
}

static void some(void) {
    int count, indices[SLOTS];
    post_receives();
    MPI_Testsome(SLOTS, requests, &count, indices, statuses);
    EQUAL(count, 0);
    send_tag(1);
    while (count == 0) MPI_Testsome(SLOTS, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 1 && arrived(1, statuses));
    send_tag(3), send_tag(0);
    for (int missing = 2; missing > 0; missing -= count) {
        MPI_Waitsome(SLOTS, requests, &count, indices, statuses);
        CHECK(count >= 1 && count <= missing);
        for (int i = 0; i < count; i++) CHECK(arrived(indices[i], &statuses[i]));
    }
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[3] == MPI_REQUEST_NULL);
}

static void a_freed_send_still_arrives(void) {
    int *out = counting_from(rank, LARGE), *in = counting_from(-9, LARGE);
    MPI_Isend(out, LARGE, MPI_INT, right, 0, comm, requests);
    MPI_Request_free(requests);
    CHECK(requests[0] == MPI_REQUEST_NULL);
    MPI_Recv(in, LARGE, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
    CHECK(counts_from(in, left, LARGE));
    MPI_Barrier(comm);
    free(in), free(out);
}

static void cancel(void) {
    int cancelled, done = 0;
    post_receives();
    MPI_Cancel(&requests[0]);
    MPI_Cancel(&requests[3]);
    send_tag(1);
    while (!done) MPI_Request_get_status(requests[1], &done, MPI_STATUS_IGNORE);
    MPI_Cancel(&requests[1]); /* Too late. */
    MPI_Waitall(SLOTS, requests, statuses);
    for (int tag = 0; tag < SLOTS; tag++) {
        MPI_Test_cancelled(&statuses[tag], &cancelled);
        EQUAL(cancelled, tag == 0 || tag == 3);
    }
    CHECK(arrived(1, &statuses[1]) && got[0] == -1);
    MPI_Irecv(&got[0], 1, MPI_INT, left, 0, comm, &requests[0]);
    send_tag(0); /* The cancelled receive must not take it. */
    MPI_Wait(&requests[0], statuses);
    CHECK(arrived(0, statuses));
}

static void persistent(void) {
    int out[2], in[3] = {0}, index, done;
    MPI_Datatype ends;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Recv_init(in, 1, ends, left, 0, comm, &requests[0]);
    MPI_Type_free(&ends);
    MPI_Send_init(out, 2, MPI_INT, right, 0, comm, &requests[1]);
    MPI_Send_init(out, 2, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[2]);
    MPI_Ssend_init(out, 2, MPI_INT, right, 0, comm, &requests[3]);

    /* One that is not started counts as null, but stays. */
    MPI_Wait(&requests[0], statuses);
    CHECK(is_empty(statuses) && requests[0] != MPI_REQUEST_NULL);
    MPI_Waitany(SLOTS, requests, &index, MPI_STATUS_IGNORE);
    EQUAL(index, MPI_UNDEFINED);

    for (int round = 0; round < 3; round++) {
        out[0] = rank, out[1] = round;
        MPI_Startall(3, requests);
        MPI_Waitall(SLOTS, requests, statuses);
        CHECK(in[0] == left && in[1] == 0 && in[2] == round && statuses[0].MPI_SOURCE == left);
    }
    out[1] = 99;
    MPI_Start(&requests[3]);
    MPI_Test(&requests[3], &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(comm);
    MPI_Start(&requests[0]);
    MPI_Waitall(SLOTS, requests, MPI_STATUSES_IGNORE);
    EQUAL(in[2], 99);
    for (int i = 0; i < SLOTS; i++) MPI_Request_free(&requests[i]);
}

static void errors_are_in_the_statuses(void) {
    int out[2] = {1, 2};
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(&got[0], 1, MPI_INT, left, 0, comm, &requests[0]);
    MPI_Irecv(&got[1], 1, MPI_INT, left, 1, comm, &requests[1]);
    MPI_Send(out, 1, MPI_INT, right, 0, comm);
    MPI_Send(out, 2, MPI_INT, right, 1, comm);
    memset(statuses, 1, sizeof statuses);
    EQUAL(class_of(MPI_Waitall(2, requests, statuses)), MPI_ERR_IN_STATUS);
    EQUAL(statuses[0].MPI_ERROR, MPI_SUCCESS);
    EQUAL(class_of(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
}

MAIN(TEST(null_requests), TEST(one), TEST(all), TEST(any), TEST(some),
     TEST(a_freed_send_still_arrives), TEST(cancel), TEST(persistent),
     TEST(errors_are_in_the_statuses))
