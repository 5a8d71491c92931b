/* Windows, the three ways to synchronise them, and the calls that reach into them. */
#include "layouts.h"
#include <sched.h>

static MPI_Win window;

/* A window of ints that count up from `first`. */
static int *allocate(int first, int count) {
    int *memory;
    MPI_Win_allocate(count * sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &memory, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    for (int i = 0; i < count; i++) memory[i] = first + i;
    MPI_Win_unlock(rank, window);
    MPI_Barrier(comm);
    return memory;
}

static void fence(void) {
    int *memory = allocate(rank, 2 * LARGE + 1);
    int *out = counting_from(-rank, LARGE), *in = counting_from(-9, LARGE);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(out, LARGE, MPI_INT, right, LARGE, LARGE, MPI_INT, window);
    MPI_Get(in, LARGE, MPI_INT, left, 0, LARGE, MPI_INT, window);
    MPI_Put(out, 0, MPI_INT, right, 0, 0, MPI_INT, window);
    MPI_Put(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(counts_from(memory, rank, LARGE) && counts_from(memory + LARGE, -left, LARGE));
    CHECK(counts_from(in, left, LARGE) && memory[2 * LARGE] == rank + 2 * LARGE);
    MPI_Win_fence(0, window);
    for (int to = 0; to < size; to++) MPI_Put(&rank, 1, MPI_INT, to, rank, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK(counts_from(memory, 0, size));
    MPI_Win_free(&window);
    CHECK(window == MPI_WIN_NULL);
    free(in), free(out);
}

/* The target's unit counts, and a window may be empty. */
static void displacement_units(void) {
    int memory[8] = {0}, unit = rank == 0 ? 2 * sizeof(int) : 1, seven = 7;
    MPI_Win_create(rank ? NULL : memory, rank ? 0 : sizeof memory, unit, MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    if (right == 0) MPI_Put(&seven, 1, MPI_INT, 0, 3, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    EQUAL(memory[6], rank == 0 ? 7 : 0);
    MPI_Win_free(&window);
}

static void different_layouts(void) {
    enum { N = 50 };
    struct buffer out = new_buffer(SWAPPED, N), target = new_buffer(SPACED, 2 * N);
    struct buffer in = new_buffer(SWAPPED, N);
    fill(out, 0, N, rank, right);
    expect(target, 0, N, left, rank), expect(target, N, N, left, rank), expect(in, 0, N, rank, right);
    MPI_Win_create(target.memory, target.length * sizeof(int), target.ints_per_pair * sizeof(int),
                   MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    MPI_Put(PAIRS(out, N), right, 0, 2 * N, target.type, window);
    MPI_Accumulate(PAIRS(out, N), right, N, 2 * N, target.type, MPI_MAX, window);
    MPI_Win_fence(0, window);
    MPI_Get(PAIRS(in, N), right, N, 2 * N, target.type, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    CHECK_AND_FREE(out), CHECK_AND_FREE(target), CHECK_AND_FREE(in);
}

static void accumulate(void) {
    int *memory = allocate(0, LARGE + 1), *out = counting_from(rank, LARGE);
    MPI_Win_fence(0, window);
    MPI_Accumulate(out, LARGE, MPI_INT, 0, 0, LARGE, MPI_INT, MPI_SUM, window);
    /* Those from one origin to one place keep their order. */
    MPI_Accumulate(&out[5], 1, MPI_INT, right, LARGE, 1, MPI_INT, MPI_REPLACE, window);
    MPI_Accumulate(&out[2], 1, MPI_INT, right, LARGE, 1, MPI_INT, MPI_PROD, window);
    MPI_Win_fence(0, window);
    for (int i = 0; rank == 0 && i < LARGE; i++)
        EQUAL(memory[i], (size + 1) * i + size * (size - 1) / 2);
    EQUAL(memory[LARGE], (left + 5) * (left + 2));
    MPI_Win_free(&window);
    free(out);
}

static void post_start_complete_wait(void) {
    int *memory = allocate(100 * rank, 2), got;
    MPI_Group all, origin, target;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &left, &origin);
    MPI_Group_incl(all, 1, &right, &target);
    for (int round = 0; round < 3; round++) {
        int out = 10 * rank + round;
        memory[1] = out;
        MPI_Win_post(origin, 0, window);
        MPI_Win_start(target, 0, window);
        MPI_Put(&out, 1, MPI_INT, right, 0, 1, MPI_INT, window);
        MPI_Get(&got, 1, MPI_INT, right, 1, 1, MPI_INT, window);
        MPI_Win_complete(window);
        EQUAL(got, 10 * right + round);
        MPI_Win_wait(window);
        EQUAL(memory[0], 10 * left + round);
    }
    MPI_Group_free(&all), MPI_Group_free(&origin), MPI_Group_free(&target);
    MPI_Win_free(&window);
}

static int read_from(int target, int place) {
    int value;
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
    MPI_Get(&value, 1, MPI_INT, target, place, 1, MPI_INT, window);
    MPI_Win_unlock(target, window);
    return value;
}

static void an_exclusive_lock_loses_no_update(void) {
    allocate(0, 1);
    for (int round = 0, value; round < 10; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        value++;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(comm);
    EQUAL(read_from(0, 0), 10 * size);
    MPI_Win_free(&window);
}

static void atomics(void) {
    int one = 1, ticket, tickets, now, unclaimed = 1, claim = 100 + rank, found, winners;
    allocate(0, 2);
    MPI_Win_lock_all(0, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Compare_and_swap(&claim, &unclaimed, &found, MPI_INT, 0, 1, window);
    MPI_Win_flush(0, window);
    /* Everybody holds the lock during these. */
    MPI_Allreduce(&(int){1 << ticket}, &tickets, 1, MPI_INT, MPI_BOR, comm);
    MPI_Allreduce(&(int){found == unclaimed}, &winners, 1, MPI_INT, MPI_SUM, comm);
    MPI_Fetch_and_op(NULL, &now, MPI_INT, 0, 1, MPI_NO_OP, window);
    MPI_Win_unlock_all(window);
    CHECK(tickets == (1 << size) - 1 && winners == 1);
    EQUAL(now, found == unclaimed ? claim : found);
    MPI_Win_free(&window);
}

static void dynamic_window(void) {
    int memory[2] = {0, rank}, got;
    MPI_Aint mine, theirs;
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
    MPI_Win_attach(window, memory, sizeof memory);
    MPI_Get_address(memory, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, left, 0, &theirs, 1, MPI_AINT, right, 0, comm,
                 MPI_STATUS_IGNORE);
    MPI_Win_fence(0, window);
    MPI_Put(&size, 1, MPI_INT, right, theirs, 1, MPI_INT, window);
    MPI_Get(&got, 1, MPI_INT, right, MPI_Aint_add(theirs, sizeof(int)), 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(memory[0] == size && got == right);
    MPI_Win_detach(window, memory);
    MPI_Win_free(&window);
}

/* Rank 0 makes no MPI call until the others have locked, changed and unlocked its window. */
static void a_target_answers_while_it_computes(void) {
    volatile int *memory = allocate(0, 1);
    if (rank == 0) {
        while (*memory < size - 1) sched_yield();
    } else {
        int one = 1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(comm);
    EQUAL(read_from(0, 0), size - 1);
    MPI_Win_free(&window);
}

MAIN(TEST(fence), TEST(displacement_units), TEST(different_layouts), TEST(accumulate),
     TEST(post_start_complete_wait), TEST(an_exclusive_lock_loses_no_update), TEST(atomics),
     TEST(dynamic_window), TEST(a_target_answers_while_it_computes))
