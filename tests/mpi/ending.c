/* ending HOW: the last rank ends without closing its world, by "finalize" or by "exit". The others must not
 * hang, and print what they were told. It is valid C++ too, and uses each kind of argument. */
#include <kiln/mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    kiln_mpi *world = kiln_mpi_open(MPI_COMM_WORLD, "cpu");
    if (kiln_mpi_rank(world) == kiln_mpi_ranks(world) - 1)
        return argc > 1 && strcmp(argv[1], "finalize") == 0 ? MPI_Finalize() : 3;
    kiln_mpi_array *x = kiln_mpi_generate(world, KILN_SHAPE(20), "int (int i) { return i; }");
    kiln_array *plain = kiln_zeros(kiln_mpi_device(world), "int", KILN_SHAPE(20));
    x = kiln_mpi_stencil("int (const int w[3], int a, int b, int c) { return w[0]; }", KILN_CLAMP,
                         KILN_MPI_BOUNDED(x, KILN_WRAP), x, plain, 2);
    int total;
    if (kiln_mpi_read(kiln_mpi_fold("+", KILN_NONE, x, 0), &total, sizeof total) != KILN_OK)
        puts(kiln_error());
    return kiln_mpi_close(world);
}
