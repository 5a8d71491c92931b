/* Bad arguments give the standard's error class. Glass MPI also names the function, the argument
 * and its value, and survives what other MPIs need not: wild and stale handles. */
#include "check.h"

static void check_refusal(int error, int expected, const char *call, const char *words, int line) {
    CASE("%s", call);
    check_equal(class_of(error), expected, "the error class", __FILE__, line);
#ifdef GLASS_MPI
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(error, text, &(int){0});
    CASE("%.190s", text);
    check_equal(strncmp(text, call, strcspn(call, "(")), 0, "the function's name", __FILE__, line);
    check_equal(strstr(text, words) != NULL, 1, words, __FILE__, line);
#else
    (void)words;
#endif
}

#define REFUSED(error_class, call, words) check_refusal(call, error_class, #call, words, __LINE__)

static int number, numbers[64], ones[64], zeros[64];
static MPI_Request request;
static MPI_Status status;
static MPI_Datatype type;
static MPI_Group group;
static MPI_Comm made;

static void null_handles(void) {
    MPI_Request none = MPI_REQUEST_NULL;
    REFUSED(MPI_ERR_COMM, MPI_Comm_rank(MPI_COMM_NULL, &number), "comm is MPI_COMM_NULL");
    REFUSED(MPI_ERR_COMM, MPI_Barrier(MPI_COMM_NULL), "comm is MPI_COMM_NULL");
    REFUSED(MPI_ERR_TYPE, MPI_Send(numbers, 1, MPI_DATATYPE_NULL, 0, 0, comm),
            "datatype is MPI_DATATYPE_NULL");
    REFUSED(MPI_ERR_TYPE, MPI_Allgather(ones, 1, MPI_INT, numbers, 1, MPI_DATATYPE_NULL, comm),
            "recvtype is MPI_DATATYPE_NULL");
    REFUSED(MPI_ERR_OP, MPI_Allreduce(ones, numbers, 1, MPI_INT, MPI_OP_NULL, comm),
            "op is MPI_OP_NULL");
    REFUSED(MPI_ERR_GROUP, MPI_Group_size(MPI_GROUP_NULL, &number), "group is MPI_GROUP_NULL");
    REFUSED(MPI_ERR_REQUEST, MPI_Request_free(&none), "request is MPI_REQUEST_NULL");
    REFUSED(MPI_ERR_REQUEST, MPI_Start(&none), "request is MPI_REQUEST_NULL");
    REFUSED(MPI_ERR_INFO, MPI_Info_set(MPI_INFO_NULL, "a", "b"), "info is MPI_INFO_NULL");
    REFUSED(MPI_ERR_WIN, MPI_Win_fence(0, MPI_WIN_NULL), "win is MPI_WIN_NULL");
}

static void null_pointers(void) {
    REFUSED(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, comm), "buf is NULL");
    REFUSED(MPI_ERR_BUFFER, MPI_Irecv(NULL, 1, MPI_INT, 0, 0, comm, &request), "buf is NULL");
    REFUSED(MPI_ERR_ARG, MPI_Comm_size(comm, NULL), "size is NULL");
    REFUSED(MPI_ERR_ARG, MPI_Comm_dup(comm, NULL), "newcomm is NULL");
#ifdef GLASS_MPI
    REFUSED(MPI_ERR_BUFFER, MPI_Bcast(NULL, 1, MPI_INT, 0, comm), "buffer is NULL");
    REFUSED(MPI_ERR_BUFFER, MPI_Allreduce(ones, NULL, 1, MPI_INT, MPI_SUM, comm), "recvbuf is NULL");
    REFUSED(MPI_ERR_BUFFER, MPI_Alltoall(NULL, 1, MPI_INT, numbers, 1, MPI_INT, comm),
            "sendbuf is NULL");
    REFUSED(MPI_ERR_BUFFER, MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, comm), "buf is MPI_IN_PLACE");
    REFUSED(MPI_ERR_ARG, MPI_Allgatherv(ones, 1, MPI_INT, numbers, NULL, zeros, MPI_INT, comm),
            "recvcounts is NULL");
    REFUSED(MPI_ERR_ARG, MPI_Isend(ones, 1, MPI_INT, rank, 0, comm, NULL), "request is NULL");
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &number, &status);
    CHECK(!number); /* A refused call has done nothing. */
    REFUSED(MPI_ERR_ARG, MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &number), "status is ");
#endif
}

static void negative_counts(void) {
    int counts[64] = {0};
    counts[0] = -4;
    REFUSED(MPI_ERR_COUNT, MPI_Send(numbers, -1, MPI_INT, 0, 0, comm), "count is -1");
    REFUSED(MPI_ERR_COUNT, MPI_Recv(numbers, -2, MPI_INT, 0, 0, comm, &status), "count is -2");
    REFUSED(MPI_ERR_COUNT, MPI_Ibcast(numbers, -3, MPI_INT, 0, comm, &request), "count is -3");
    REFUSED(MPI_ERR_COUNT, MPI_Alltoallv(ones, counts, zeros, MPI_INT, numbers, zeros, zeros, MPI_INT, comm),
            "sendcounts[0] is -4");
    REFUSED(MPI_ERR_COUNT, MPI_Type_contiguous(-5, MPI_INT, &type), "count is -5");
    REFUSED(MPI_ERR_COUNT, MPI_Scan(ones, numbers, -6, MPI_INT, MPI_SUM, comm), "count is -6");
}

static void ranks_and_tags(void) {
    REFUSED(MPI_ERR_RANK, MPI_Send(numbers, 1, MPI_INT, 99, 0, comm), "dest is 99");
    REFUSED(MPI_ERR_RANK, MPI_Send(numbers, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm), "dest is ");
    REFUSED(MPI_ERR_RANK, MPI_Probe(-77, 0, comm, &status), "source is -77");
    REFUSED(MPI_ERR_TAG, MPI_Send(numbers, 1, MPI_INT, 0, -9, comm), "tag is -9");
    REFUSED(MPI_ERR_TAG, MPI_Send(numbers, 1, MPI_INT, 0, MPI_ANY_TAG, comm), "tag is ");
    REFUSED(MPI_ERR_TAG, MPI_Recv(numbers, 1, MPI_INT, 0, -9, comm, &status), "tag is -9");
    REFUSED(MPI_ERR_ROOT, MPI_Bcast(numbers, 1, MPI_INT, 99, comm), "root is 99");
    MPI_Comm_group(comm, &group);
    REFUSED(MPI_ERR_RANK, MPI_Group_incl(group, 1, (int[]){99}, &(MPI_Group){0}), "ranks[0] is 99");
    MPI_Group_free(&group);
}

static void uncommitted_type(void) {
    MPI_Type_contiguous(2, MPI_INT, &type);
    REFUSED(MPI_ERR_TYPE, MPI_Send(numbers, 1, type, 0, 0, comm), "datatype is ");
    REFUSED(MPI_ERR_TYPE, MPI_Bcast(numbers, 1, type, 0, comm), "commit");
    REFUSED(MPI_ERR_TYPE, MPI_Pack(ones, 1, type, numbers, 64, &(int){0}, comm), "commit");
    MPI_Type_free(&type);
}

static void operations_that_do_not_fit(void) {
    REFUSED(MPI_ERR_OP, MPI_Allreduce(ones, numbers, 1, MPI_DOUBLE, MPI_BAND, comm), "MPI_BAND");
    REFUSED(MPI_ERR_OP, MPI_Reduce(ones, numbers, 1, MPI_FLOAT, MPI_LOR, 0, comm), "MPI_FLOAT");
    REFUSED(MPI_ERR_OP, MPI_Scan(ones, numbers, 1, MPI_INT, MPI_MINLOC, comm), "op is MPI_MINLOC");
    REFUSED(MPI_ERR_OP, MPI_Exscan(ones, numbers, 1, MPI_2INT, MPI_SUM, comm), "MPI_2INT");
    REFUSED(MPI_ERR_OP, MPI_Reduce_local(ones, numbers, 1, MPI_C_FLOAT_COMPLEX, MPI_MAX), "MPI_MAX");
    REFUSED(MPI_ERR_OP, MPI_Allreduce(ones, numbers, 1, MPI_INT, MPI_REPLACE, comm), "MPI_REPLACE");
}

static void predefined_objects_stay(void) {
    REFUSED(MPI_ERR_COMM, MPI_Comm_free(&(MPI_Comm){MPI_COMM_WORLD}), "MPI_COMM_WORLD");
    REFUSED(MPI_ERR_TYPE, MPI_Type_free(&(MPI_Datatype){MPI_INT}), "MPI_INT");
    REFUSED(MPI_ERR_OP, MPI_Op_free(&(MPI_Op){MPI_SUM}), "MPI_SUM");
}

static void no_room(void) {
    REFUSED(MPI_ERR_TRUNCATE, MPI_Pack(ones, 3, MPI_INT, numbers, 8, &(int){0}, comm), "outsize is 8");
    REFUSED(MPI_ERR_TRUNCATE, MPI_Unpack(ones, 8, &(int){0}, numbers, 3, MPI_INT, comm), "insize is 8");
#ifdef GLASS_MPI /* Others send a small message at once, and never notice. */
    REFUSED(MPI_ERR_BUFFER, MPI_Bsend(ones, 3, MPI_INT, 0, 0, comm), "MPI_Buffer_attach");
#endif
}

static void topologies(void) {
    REFUSED(MPI_ERR_TOPOLOGY, MPI_Cart_shift(comm, 0, 1, &number, &number), "comm");
    REFUSED(MPI_ERR_DIMS, MPI_Dims_create(7, 2, ((int[]){2, 0})), "7");
    REFUSED(MPI_ERR_ARG, MPI_Comm_split(comm, -5, 0, &made), "color is -5");
}

#ifdef GLASS_MPI
static void ignore(void *in, void *inout, int *length, MPI_Datatype *datatype) {
    (void)in, (void)inout, (void)length, (void)datatype;
}

/* Each is freed through a copy of its handle, and then another object is made in its place. */
static void stale_handles(void) {
    MPI_Comm other_comm;
    MPI_Comm_dup(comm, &made);
    MPI_Comm_free(&(MPI_Comm){made});
    MPI_Comm_dup(comm, &other_comm);
    REFUSED(MPI_ERR_COMM, MPI_Barrier(made), "comm is 0x");
    REFUSED(MPI_ERR_COMM, MPI_Comm_free(&made), "freed");
    MPI_Comm_free(&other_comm);

    MPI_Datatype other_type;
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_free(&(MPI_Datatype){type});
    MPI_Type_dup(MPI_INT, &other_type);
    REFUSED(MPI_ERR_TYPE, MPI_Send(ones, 1, type, 0, 0, comm), "datatype is 0x");
    MPI_Type_free(&other_type);

    MPI_Request other_request;
    MPI_Irecv(numbers, 1, MPI_INT, rank, 0, comm, &request);
    MPI_Send(ones, 1, MPI_INT, rank, 0, comm);
    MPI_Wait(&(MPI_Request){request}, &status);
    MPI_Irecv(numbers, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &other_request);
    REFUSED(MPI_ERR_REQUEST, MPI_Wait(&request, &status), "request is 0x");
    MPI_Request both[] = {MPI_REQUEST_NULL, request};
    REFUSED(MPI_ERR_REQUEST, MPI_Waitall(2, both, MPI_STATUSES_IGNORE), "requests[1] is 0x");
    MPI_Wait(&other_request, &status);

    MPI_Op op;
    MPI_Op_create(ignore, 1, &op);
    MPI_Op_free(&(MPI_Op){op});
    REFUSED(MPI_ERR_OP, MPI_Reduce_local(ones, numbers, 1, MPI_INT, op), "op is 0x");

    MPI_Group all;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, zeros, &group);
    MPI_Group_free(&(MPI_Group){group});
    REFUSED(MPI_ERR_GROUP, MPI_Group_rank(group, &number), "group is 0x");
    MPI_Group_free(&all);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_free(&(MPI_Info){info});
    REFUSED(MPI_ERR_INFO, MPI_Info_set(info, "a", "b"), "info is 0x");

    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
    MPI_Win_free(&(MPI_Win){window});
    REFUSED(MPI_ERR_WIN, MPI_Win_fence(0, window), "win is 0x");
}

static void wild_handles(void) {
    REFUSED(MPI_ERR_COMM, MPI_Barrier(NULL), "comm is NULL");
    REFUSED(MPI_ERR_COMM, MPI_Barrier((MPI_Comm)0xdeadbeefcafe), "comm is 0xdeadbeefcafe");
    REFUSED(MPI_ERR_COMM, MPI_Barrier((MPI_Comm)MPI_INT), "comm is ");
    REFUSED(MPI_ERR_TYPE, MPI_Type_size((MPI_Datatype)-1, &number), "datatype is 0xffff");
    REFUSED(MPI_ERR_TYPE, MPI_Type_size((MPI_Datatype)numbers, &number), "datatype is 0x");
    REFUSED(MPI_ERR_REQUEST, MPI_Test(&(MPI_Request){NULL}, &number, &status), "request is NULL");
    REFUSED(MPI_ERR_KEYVAL, MPI_Comm_set_attr(comm, 12345, NULL), "12345");
}

static void sizes_beyond_64_bits(void) {
    MPI_Datatype huge;
    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &huge);
    MPI_Type_commit(&huge);
    REFUSED(MPI_ERR_COUNT, MPI_Send(ones, 0x7fffffff, huge, 0, 0, comm), "2147483647");
    CHECK(MPI_Type_contiguous(0x7fffffff, huge, &type) != MPI_SUCCESS);
    MPI_Type_free(&huge);
}
#endif

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int i = 0; i < LENGTH(ones); i++) ones[i] = 1;
    const struct test tests[] = {
        TEST(null_handles),   TEST(null_pointers),    TEST(negative_counts),
        TEST(ranks_and_tags), TEST(uncommitted_type), TEST(operations_that_do_not_fit),
        TEST(no_room),        TEST(topologies),       TEST(predefined_objects_stay),
#ifdef GLASS_MPI
        TEST(stale_handles),  TEST(wild_handles),     TEST(sizes_beyond_64_bits),
#endif
    };
    run_tests(tests, LENGTH(tests), argv + 1);
    return MPI_Finalize();
}
