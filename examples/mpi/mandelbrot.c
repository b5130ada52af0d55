/* The Mandelbrot set over MPI ranks: mpirun -n 4 build/examples/mpi/mandelbrot
 *
 * Some bands of the picture cost far more than others. So the rows are dealt out in turn, like cards: of P
 * ranks, rank p gets rows p, p + P and so on, and every view gives each about the same work. */
#include "mandelbrot.h"

#include <kiln/mpi.h>

int main(int argc, char **argv) {
    const char *out;
    mandelbrot_view view = mandelbrot_options(argc, argv, &out);

    pause_clock(); /* MPI's own start is left out of the time */
    kiln_mpi *world = kiln_mpi_open(MPI_COMM_WORLD, NULL);
    resume_clock();
    kiln_device *dev = kiln_mpi_device(world);
    if (!world || kiln_define(dev, mandelbrot_types) != KILN_OK)
        die("%s", kiln_error());

    int64_t ranks = kiln_mpi_ranks(world), turns = (view.height + ranks - 1) / ranks;
    kiln_array *dealt = kiln_transpose(kiln_iota(dev, "int64_t", KILN_SHAPE(1, turns, ranks)));
    kiln_mpi_array *rows = kiln_mpi_split(world, dealt);
    kiln_array *columns = kiln_iota(dev, "int64_t", KILN_SHAPE(view.width));
    kiln_array *pixels = kiln_mpi_whole(kiln_mpi_map(mandelbrot_pixel, rows, columns, KILN_VALUE(view)));

    if (kiln_mpi_rank(world) == 0) {
        kiln_array *in_order =
            kiln_reshape(kiln_permute(pixels, KILN_AXES(1, 0, 2)), KILN_SHAPE(-1, view.width));
        save_png(out, kiln_slice(in_order, 0, 0, view.height, 1));
        report(dev);
    }
    check(kiln_mpi_close(world));
}
