/* The Mandelbrot set over MPI ranks: mpirun -n 4 build/examples/mpi/mandelbrot
 *
 * Some bands of the picture cost far more than others. So the rows are dealt out in turn, like cards: of P
 * ranks, rank p gets rows p, p + P and so on, and every view gives each about the same work. */
#include "mandelbrot.h"

#include <kiln/mpi.h>
#include <stdlib.h>
#include <string.h>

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
    kiln_mpi_array *pixels = kiln_mpi_map(mandelbrot_pixel, rows, columns, KILN_VALUE(view));

    bool is_root = kiln_mpi_rank(world) == 0;
    size_t line = 3 * (size_t)view.width, lines = is_root ? (size_t)(ranks * turns) : 0;
    uint8_t *hands = resize(NULL, lines, line), *picture = resize(NULL, lines, line);
    kiln_status status = kiln_mpi_read_to(0, pixels, hands, lines * line);
    if (is_root) {
        check(status);
        for (int64_t row = 0; row < view.height; row++)
            memcpy(picture + row * line, hands + (row % ranks * turns + row / ranks) * line, line);
        write_png(out, picture, view.width, view.height);
        report(dev);
    }
    free(hands);
    free(picture);
    return kiln_mpi_close(world) || status;
}
