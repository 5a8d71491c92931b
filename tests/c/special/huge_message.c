/* Rank 0 sends 3 GiB to rank 1: count times size does not fit in 32 bits. */
#include "../check.h"
#include <stdint.h>

static const int WORDS = 3 << 27;

static uint64_t word(int i) { return (i + 1) * UINT64_C(0x9e3779b97f4a7c15); }

int main(int argc, char **argv) {
    uint64_t *words = malloc(WORDS * sizeof *words);
    MPI_Init(&argc, &argv);
    use_communicator(MPI_COMM_WORLD);
    CHECK(words && size == 2);
    if (rank == 0) {
        for (int i = 0; i < WORDS; i++) words[i] = word(i);
        MPI_Send(words, WORDS, MPI_UINT64_T, 1, 0, comm);
    } else {
        MPI_Status status;
        MPI_Recv(words, WORDS, MPI_UINT64_T, 0, 0, comm, &status);
        EQUAL(count_of(&status, MPI_UINT64_T), WORDS);
        EQUAL(count_of(&status, MPI_BYTE), MPI_UNDEFINED);
        for (int i = 0; i < WORDS; i++) EQUAL(words[i], word(i));
        puts("ok huge_message");
    }
    return MPI_Finalize();
}
