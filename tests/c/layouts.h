/* Buffers of pairs of ints, in three layouts that have the same type signature:
 *
 *     PLAIN    a b a b           SPACED   . a . . b . . a . . b .          SWAPPED   b . a b . a
 *
 * A buffer remembers what it should come to hold, gaps and all.
 */
#ifndef LAYOUTS_H
#define LAYOUTS_H

#include "check.h"

enum layout { PLAIN, SPACED, SWAPPED };
enum { GAP = -1 };

struct buffer {
    int *memory, *expected, length;
    enum layout layout;
    MPI_Datatype type;
    int per_pair;      /* How many of `type` make a pair. */
    int ints_per_pair; /* With the gaps. */
};

static inline struct buffer new_buffer(enum layout layout, int pairs) {
    struct buffer buffer = {.layout = layout, .type = MPI_INT, .per_pair = 2, .ints_per_pair = 2};
    if (layout == SPACED) {
        MPI_Datatype second;
        MPI_Type_create_indexed_block(1, 1, (int[]){1}, MPI_INT, &second);
        MPI_Type_create_resized(second, 0, 3 * sizeof(int), &buffer.type);
        MPI_Type_free(&second);
        buffer.ints_per_pair = 6;
    } else if (layout == SWAPPED) {
        MPI_Type_create_indexed_block(2, 1, (int[]){2, 0}, MPI_INT, &buffer.type);
        buffer.per_pair = 1;
        buffer.ints_per_pair = 3;
    }
    if (layout != PLAIN) MPI_Type_commit(&buffer.type);
    buffer.length = (pairs + 1) * buffer.ints_per_pair;
    buffer.memory = memset(malloc(buffer.length * sizeof(int)), GAP, buffer.length * sizeof(int));
    buffer.expected = memset(malloc(buffer.length * sizeof(int)), GAP, buffer.length * sizeof(int));
    return buffer;
}

static inline void write_block(enum layout layout, int *memory, int at, int pairs, int from, int to) {
    for (int i = 0; i < 2 * pairs; i++) {
        int n = 2 * at + i;
        int place = layout == PLAIN ? n : layout == SPACED ? 3 * n + 1 : n / 2 * 3 + 2 * !(n % 2);
        memory[place] = 10000 * i + 100 * from + to;
    }
}

/* The block that rank `from` has for rank `to` should end up at pair number `at`. */
static inline void expect(struct buffer buffer, int at, int pairs, int from, int to) {
    write_block(buffer.layout, buffer.expected, at, pairs, from, to);
}

/* It is there already, and should stay. */
static inline void fill(struct buffer buffer, int at, int pairs, int from, int to) {
    write_block(buffer.layout, buffer.memory, at, pairs, from, to);
    expect(buffer, at, pairs, from, to);
}

#define CHECK_AND_FREE(buffer) check_and_free(buffer, __FILE__, __LINE__)

static inline void check_and_free(struct buffer buffer, const char *file, int line) {
    if (memcmp(buffer.memory, buffer.expected, buffer.length * sizeof(int)) != 0)
        for (int i = 0; i < buffer.length; i++)
            check_equal(buffer.memory[i], buffer.expected[i], "an int of the buffer", file, line);
    if (buffer.layout != PLAIN) MPI_Type_free(&buffer.type);
    free(buffer.memory), free(buffer.expected);
}

/* A buffer, a count and a datatype, as arguments. */
#define PAIRS(buffer, pairs) (buffer).memory, (pairs) * (buffer).per_pair, (buffer).type

#endif
