/* Grids and graphs of ranks. */
#include "check.h"

static int topology_of(MPI_Comm tested) {
    int kind;
    MPI_Topo_test(tested, &kind);
    return kind;
}

static void balanced_dimensions(void) {
    const struct {
        int nodes, ndims, given[3], expected[3];
    } cases[] = {
        {6, 2, {0}, {3, 2}},     {7, 2, {0}, {7, 1}},    {6, 3, {0, 3, 0}, {2, 3, 1}},
        {1, 3, {0}, {1, 1, 1}},  {16, 3, {0}, {4, 2, 2}}, {60, 3, {0}, {5, 4, 3}},
        {12, 2, {2, 6}, {2, 6}}, {36, 2, {0}, {6, 6}},
#ifdef GLASS_MPI /* Handing out prime factors, largest first, would give 12 by 6. */
        {72, 2, {0}, {9, 8}},
#endif
    };
    for (int c = 0; c < LENGTH(cases); c++) {
        int dims[3];
        CASE("%d nodes", cases[c].nodes);
        memcpy(dims, cases[c].given, sizeof dims);
        MPI_Dims_create(cases[c].nodes, cases[c].ndims, dims);
        for (int d = 0; d < 3; d++) EQUAL(dims[d], cases[c].expected[d]);
    }
}

static int rows, columns;

/* It wraps around from the last row to the first, but not from the last column. */
static MPI_Comm cylinder(void) {
    MPI_Comm grid;
    columns = size % 2 ? 1 : 2, rows = size / columns;
    MPI_Cart_create(comm, 2, (int[]){rows, columns}, (int[]){1, 0}, 0, &grid);
    return grid;
}

static void coordinates(void) {
    MPI_Comm grid = cylinder(), copy;
    int ndims, dims[2], periods[2], at[2], found;
    MPI_Comm_dup(grid, &copy);
    MPI_Comm_free(&grid);
    CHECK(topology_of(copy) == MPI_CART && topology_of(comm) == MPI_UNDEFINED);
    MPI_Cartdim_get(copy, &ndims);
    MPI_Cart_get(copy, 2, dims, periods, at);
    CHECK(ndims == 2 && dims[0] == rows && dims[1] == columns && periods[0] && !periods[1]);
    CHECK(at[0] == rank / columns && at[1] == rank % columns);
    for (int who = 0; who < size; who++) {
        MPI_Cart_coords(copy, who, 2, at);
        CHECK(at[0] == who / columns && at[1] == who % columns);
        at[0] -= 2 * rows;
        MPI_Cart_rank(copy, at, &found);
        EQUAL(found, who);
    }
    MPI_Comm_free(&copy);
}

static void shift(void) {
    MPI_Comm grid = cylinder();
    int source, dest, got = -1;
    MPI_Cart_shift(grid, 0, -3, &source, &dest);
    EQUAL(source, (rank + 3 * columns) % size);
    EQUAL(dest, (rank + 3 * (size - columns)) % size);
    MPI_Cart_shift(grid, 1, 1, &source, &dest);
    EQUAL(source, rank % columns > 0 ? rank - 1 : MPI_PROC_NULL);
    EQUAL(dest, rank % columns < columns - 1 ? rank + 1 : MPI_PROC_NULL);
    MPI_Sendrecv(&rank, 1, MPI_INT, dest, 0, &got, 1, MPI_INT, source, 0, grid, MPI_STATUS_IGNORE);
    EQUAL(got, source == MPI_PROC_NULL ? -1 : source);
    MPI_Comm_free(&grid);
}

static void subgrid(void) {
    MPI_Comm grid = cylinder(), column;
    int ndims, length, periodic, at, members[size];
    MPI_Cart_sub(grid, (int[]){1, 0}, &column);
    MPI_Cartdim_get(column, &ndims);
    MPI_Cart_get(column, 1, &length, &periodic, &at);
    CHECK(ndims == 1 && length == rows && periodic && at == rank / columns);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, column);
    for (int row = 0; row < rows; row++) EQUAL(members[row], row * columns + rank % columns);
    MPI_Comm_free(&column), MPI_Comm_free(&grid);
}

static void ranks_left_over(void) {
    MPI_Comm line;
    int length = (size + 1) / 2;
    MPI_Cart_create(comm, 1, &length, (int[]){0}, 0, &line);
    EQUAL(line == MPI_COMM_NULL, rank >= length);
    if (rank < length) MPI_Comm_free(&line);
}

static void graph(void) {
    MPI_Comm made;
    int in, out, weighted, sources[2], dests[2], in_weights[2], out_weights[2];
    MPI_Dist_graph_create_adjacent(comm, 2, (int[]){left, rank}, (int[]){left, 9}, 2,
                                   (int[]){rank, right}, (int[]){9, rank}, MPI_INFO_NULL, 0, &made);
    EQUAL(topology_of(made), MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(made, &in, &out, &weighted);
    CHECK(in == 2 && out == 2 && weighted);
    MPI_Dist_graph_neighbors(made, 2, sources, in_weights, 2, dests, out_weights);
    CHECK(sources[0] == left && sources[1] == rank && dests[0] == rank && dests[1] == right);
    CHECK(in_weights[0] == left && in_weights[1] == 9);
    CHECK(out_weights[0] == 9 && out_weights[1] == rank);
    MPI_Comm_free(&made);

    /* A line without weights. Volatile, or gcc objects to some MPIs' value for it. */
    int *volatile unweighted = MPI_UNWEIGHTED;
    MPI_Dist_graph_create_adjacent(comm, rank > 0, &left, unweighted, right > 0, &right, unweighted,
                                   MPI_INFO_NULL, 0, &made);
    MPI_Dist_graph_neighbors_count(made, &in, &out, &weighted);
    CHECK(in == (rank > 0) && out == (right > 0) && !weighted);
    MPI_Dist_graph_neighbors(made, in, sources, unweighted, out, dests, unweighted);
    CHECK((!in || sources[0] == left) && (!out || dests[0] == right));
    MPI_Comm_free(&made);
}

MAIN(TEST(balanced_dimensions), TEST(coordinates), TEST(shift), TEST(subgrid),
     TEST(ranks_left_over), TEST(graph))
