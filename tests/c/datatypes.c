/* Derived datatypes: which bytes each one selects, its bounds, packing, and counting. */
#include "check.h"
#include <stddef.h>

enum { ORIGIN = 32, INTS = 128, INT = sizeof(int) };

/* Checks that `count` of `type` are the ints at `places`, in that order, and frees the type. */
static void check_places(MPI_Datatype type, int count, const int *places, int length) {
    int *memory = counting_from(-ORIGIN, INTS), line[INTS], back[INTS] = {0}, bytes, position = 0;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    EQUAL(count * bytes, length * INT);

    MPI_Sendrecv(memory + ORIGIN, count, type, right, 0, line, length, MPI_INT, left, 0, comm,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < length; i++) EQUAL(line[i], places[i]);

    /* Receiving fills those places and no others. */
    for (int i = 0; i < length; i++) line[i] = i + 1;
    MPI_Sendrecv(line, length, MPI_INT, right, 0, back + ORIGIN, count, type, left, 0, comm,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < length; i++) back[ORIGIN + places[i]] -= i + 1;
    for (int i = 0; i < INTS; i++) EQUAL(back[i], 0);

    MPI_Pack(memory + ORIGIN, count, type, back, sizeof back, &position, comm);
    MPI_Unpack(back, position, &(int){0}, line, length, MPI_INT, comm);
    for (int i = 0; i < length; i++) EQUAL(line[i], places[i]);

    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
    free(memory);
}

#define SELECTS(type, count, ...)                          \
    do {                                                   \
        const int places[] = {__VA_ARGS__};                \
        CASE("line %d", __LINE__);                         \
        check_places(type, count, places, LENGTH(places)); \
    } while (0)

static int has_bounds(MPI_Datatype type, int lower, int extent, int true_lower, int true_extent) {
    MPI_Aint found[4];
    MPI_Type_get_extent(type, &found[0], &found[1]);
    MPI_Type_get_true_extent(type, &found[2], &found[3]);
    return found[0] == lower && found[1] == extent && found[2] == true_lower &&
           found[3] == true_extent;
}

static void regular(void) {
    MPI_Datatype type;
    MPI_Type_contiguous(3, MPI_INT, &type);
    SELECTS(type, 2, 0, 1, 2, 3, 4, 5);
    MPI_Type_vector(2, 2, 3, MPI_INT, &type);
    CHECK(has_bounds(type, 0, 5 * INT, 0, 5 * INT));
    SELECTS(type, 2, 0, 1, 3, 4, 5, 6, 8, 9);
    MPI_Type_vector(3, 1, -2, MPI_INT, &type);
    CHECK(has_bounds(type, -4 * INT, 5 * INT, -4 * INT, 5 * INT));
    SELECTS(type, 2, 0, -2, -4, 5, 3, 1);
    MPI_Type_create_hvector(2, 2, 5 * INT, MPI_INT, &type);
    SELECTS(type, 2, 0, 1, 5, 6, 7, 8, 12, 13);
}

static void indexed(void) {
    MPI_Datatype type;
    MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){4, 20, 1}, MPI_INT, &type);
    CHECK(has_bounds(type, INT, 5 * INT, INT, 5 * INT));
    SELECTS(type, 2, 4, 5, 1, 9, 10, 6);
    MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){-INT, 2 * INT}, MPI_INT, &type);
    SELECTS(type, 2, -1, 2, 3, 4, 7, 8);
    MPI_Type_create_indexed_block(2, 2, (int[]){5, 0}, MPI_INT, &type);
    SELECTS(type, 1, 5, 6, 0, 1);
    MPI_Type_indexed(1, (int[]){2}, (int[]){3}, MPI_INT, &type); /* No gaps, but not at 0. */
    SELECTS(type, 2, 3, 4, 5, 6);
}

static void subarray(void) {
    const int sizes[] = {3, 4, 2}, subsizes[] = {2, 2, 1}, starts[] = {1, 2, 1};
    MPI_Datatype type;
    MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type);
    CHECK(has_bounds(type, 0, 12 * INT, 6 * INT, 6 * INT));
    SELECTS(type, 2, 6, 7, 10, 11, 18, 19, 22, 23);
    MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_FORTRAN, MPI_INT, &type);
    SELECTS(type, 1, 7, 8, 10, 11);
    MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type);
    SELECTS(type, 1, 13, 15, 21, 23);
}

static void resized_and_nested(void) {
    MPI_Datatype column, narrow, type;
    MPI_Type_vector(2, 1, 3, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, INT, &narrow);
    MPI_Type_free(&column); /* What was made from it stays. */
    CHECK(has_bounds(narrow, 0, INT, 0, 4 * INT));
    MPI_Type_dup(narrow, &type);
    SELECTS(type, 3, 0, 3, 1, 4, 2, 5);
    MPI_Type_vector(2, 2, 10, narrow, &type);
    CHECK(has_bounds(type, 0, 12 * INT, 0, 15 * INT));
    SELECTS(type, 1, 0, 3, 1, 4, 10, 13, 11, 14);
    MPI_Type_free(&narrow);

    MPI_Type_create_resized(MPI_INT, -INT, 3 * INT, &column);
    MPI_Type_contiguous(2, column, &type);
    CHECK(has_bounds(type, -INT, 6 * INT, 0, 4 * INT));
    SELECTS(type, 2, 0, 3, 6, 9);
    MPI_Type_free(&column);
}

struct particle {
    char kind;
    double position[2];
    short charge;
};

static void structure(void) {
    struct particle out[2] = {{'e', {rank, 0.5}, -1}, {'p', {1.5, 2.5}, 1}}, in[2] = {{0}};
    MPI_Aint base, places[3];
    MPI_Datatype type;
    MPI_Status status;
    int bytes, elements;
    MPI_Get_address(out, &base);
    MPI_Get_address(&out->kind, &places[0]);
    MPI_Get_address(out->position, &places[1]);
    MPI_Get_address(&out->charge, &places[2]);
    CHECK(MPI_Aint_add(base, offsetof(struct particle, charge)) == places[2]);
    for (int i = 0; i < 3; i++) places[i] = MPI_Aint_diff(places[i], base);
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, places,
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &type);
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    EQUAL(bytes, 19);
    CHECK(has_bounds(type, 0, sizeof *out, 0, places[2] + sizeof(short))); /* Padded as in C. */

    MPI_Sendrecv(out, 2, type, right, 0, in, 2, type, left, 0, comm, &status);
    CHECK(in[0].kind == 'e' && in[0].position[0] == left && in[0].charge == -1);
    CHECK(in[1].kind == 'p' && in[1].position[1] == 2.5 && in[1].charge == 1);
    MPI_Get_elements(&status, type, &elements);
    CHECK(count_of(&status, type) == 2 && elements == 8);
    MPI_Type_free(&type);
}

static MPI_Datatype at_addresses(int *number, double *fraction) {
    MPI_Aint addresses[2];
    MPI_Datatype type;
    MPI_Get_address(number, &addresses[0]);
    MPI_Get_address(fraction, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    return committed(type);
}

static void bottom(void) {
    static int number[2];
    double fraction[2] = {rank + 0.25, 0};
    MPI_Datatype out = at_addresses(number, fraction), in = at_addresses(number + 1, fraction + 1);
    number[0] = rank + 1;
    MPI_Sendrecv(MPI_BOTTOM, 1, out, right, 0, MPI_BOTTOM, 1, in, left, 0, comm, MPI_STATUS_IGNORE);
    CHECK(number[1] == left + 1 && fraction[1] == left + 0.25);
    MPI_Bcast(MPI_BOTTOM, 1, out, size - 1, comm);
    CHECK(number[0] == size && fraction[0] == size - 0.75);
    MPI_Type_free(&out), MPI_Type_free(&in);
}

static void short_messages(void) {
    int out[3] = {1, 2, 3}, in[6] = {0}, elements;
    MPI_Datatype ends, empty;
    MPI_Status status;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Sendrecv(out, 3, MPI_INT, right, 0, in, 2, ends, left, 0, comm, &status);
    CHECK(memcmp(in, (int[]){1, 0, 2, 3, 0, 0}, sizeof in) == 0);
    EQUAL(count_of(&status, ends), MPI_UNDEFINED);
    MPI_Get_elements(&status, ends, &elements);
    EQUAL(elements, 3);

    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Sendrecv(out, 5, empty, right, 0, in, 5, empty, left, 0, comm, &status);
    EQUAL(count_of(&status, empty), 0);
    MPI_Type_free(&ends), MPI_Type_free(&empty);
}

/* Large enough to travel in pieces, which then end in the middle of blocks. */
static void large_with_gaps_at_both_ends(void) {
    enum { BLOCKS = LARGE / 35, SENT = 35 * BLOCKS };
    int *out = counting_from(rank, 2 * SENT), *in = calloc(2 * SENT, INT);
    MPI_Datatype fives, sevens;
    MPI_Request requests[2];
    MPI_Type_vector(7 * BLOCKS, 5, 6, MPI_INT, &fives);
    MPI_Type_vector(5 * BLOCKS, 7, 9, MPI_INT, &sevens);
    MPI_Type_commit(&fives), MPI_Type_commit(&sevens);
    MPI_Isend(out, 1, fives, right, 0, comm, &requests[0]);
    MPI_Irecv(in, 1, sevens, left, 0, comm, &requests[1]);
    MPI_Type_free(&fives), MPI_Type_free(&sevens); /* The requests still need them. */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < SENT; i++) EQUAL(in[i / 7 * 9 + i % 7], left + i / 5 * 6 + i % 5);
    for (int i = 0; i < 5 * BLOCKS; i++) CHECK(in[9 * i + 7] == 0 && in[9 * i + 8] == 0);
    free(out), free(in);
}

/* The calls that copy a message for themselves. */
static void replace_and_buffer_with_gaps(void) {
    int numbers[3] = {rank, 50 + rank, 100 + rank}, room = 2 * INT + MPI_BSEND_OVERHEAD;
    void *space = malloc(room);
    MPI_Datatype ends;
    MPI_Message message;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Sendrecv_replace(numbers, 1, ends, right, 0, left, 0, comm, MPI_STATUS_IGNORE);
    CHECK(numbers[0] == left && numbers[1] == 50 + rank && numbers[2] == 100 + left);
    MPI_Buffer_attach(space, room);
    MPI_Bsend(numbers, 1, ends, left, 0, comm);
    MPI_Mprobe(right, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(numbers, 1, ends, &message, MPI_STATUS_IGNORE);
    CHECK(numbers[0] == rank && numbers[1] == 50 + rank && numbers[2] == 100 + rank);
    MPI_Buffer_detach(&space, &room);
    MPI_Type_free(&ends);
    free(space);
}

static void pack(void) {
    char out[100], in[100], word[4];
    double fraction;
    int position = 0, word_room, fraction_room;
    MPI_Status status;
    MPI_Pack_size(4, MPI_CHAR, comm, &word_room);
    MPI_Pack_size(1, MPI_DOUBLE, comm, &fraction_room);
    MPI_Pack("abc", 4, MPI_CHAR, out, sizeof out, &position, comm);
    MPI_Pack(&(double){rank + 0.5}, 1, MPI_DOUBLE, out, sizeof out, &position, comm);
    CHECK(position >= 12 && position <= word_room + fraction_room);
    MPI_Sendrecv(out, position, MPI_PACKED, right, 0, in, sizeof in, MPI_PACKED, left, 0, comm,
                 &status);
    int length = count_of(&status, MPI_PACKED);
    position = 0;
    MPI_Unpack(in, length, &position, word, 4, MPI_CHAR, comm);
    MPI_Unpack(in, length, &position, &fraction, 1, MPI_DOUBLE, comm);
    CHECK(strcmp(word, "abc") == 0 && fraction == left + 0.5 && position == length);
}

static void names(void) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Datatype type;
    MPI_Type_get_name(MPI_UNSIGNED_LONG, name, &length);
    CHECK(strcmp(name, "MPI_UNSIGNED_LONG") == 0 && length == 17);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_get_name(type, name, &length);
    CHECK(name[0] == '\0' && length == 0);
    MPI_Type_set_name(type, "a pair");
    MPI_Type_get_name(type, name, &length);
    CHECK(strcmp(name, "a pair") == 0 && length == 6);
    MPI_Type_free(&type);
}

static void sizes_beyond_an_int(void) {
    MPI_Datatype huge;
    MPI_Aint lower_bound, extent;
    int bytes;
    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &huge);
    MPI_Type_size(huge, &bytes);
    EQUAL(bytes, MPI_UNDEFINED);
    MPI_Type_get_extent(huge, &lower_bound, &extent);
    EQUAL(extent, 1LL << 33);
    MPI_Type_free(&huge);
}

MAIN(TEST(regular), TEST(indexed), TEST(subarray), TEST(resized_and_nested), TEST(structure),
     TEST(bottom), TEST(short_messages), TEST(large_with_gaps_at_both_ends),
     TEST(replace_and_buffer_with_gaps), TEST(pack), TEST(names), TEST(sizes_beyond_an_int))
