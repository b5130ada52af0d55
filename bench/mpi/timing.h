/* Times a task through kiln-mpi beside one through plain kiln. */
#ifndef KILN_BENCH_MPI_TIMING_H
#define KILN_BENCH_MPI_TIMING_H

#include <kiln/mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(kiln_status status) {
    if (status == KILN_OK)
        return;
    fprintf(stderr, "%s\n", kiln_error());
    exit(EXIT_FAILURE);
}

/* The same data for both. */
typedef struct data {
    kiln_mpi *world;
    kiln_array *plain;
    kiln_mpi_array *split;
} data;

typedef void task(data *d);

typedef struct times {
    double plain, split; /* in µs */
} times;

static inline double time_once(task *run, data *d, int repeats) {
    check(kiln_mpi_wait(d->world));
    double start = MPI_Wtime();
    for (int i = 0; i < repeats; i++)
        run(d);
    check(kiln_wait(kiln_mpi_device(d->world)));
    return 1e6 * (MPI_Wtime() - start) / repeats;
}

static inline int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The two take turns to go first. The times are the plain median, and that times the median of the ratios,
 * which a machine that drifts does not move. */
static inline times time_both(task *plain, task *split, data *d, int repeats) {
    enum { ROUNDS = 101 };
    double own[ROUNDS], ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double before = round % 2 ? time_once(split, d, repeats) : 0;
        own[round] = time_once(plain, d, repeats);
        ratios[round] = (round % 2 ? before : time_once(split, d, repeats)) / own[round];
    }
    qsort(own, ROUNDS, sizeof *own, by_value);
    qsort(ratios, ROUNDS, sizeof *ratios, by_value);
    return (times){own[ROUNDS / 2], own[ROUNDS / 2] * ratios[ROUNDS / 2]};
}

static const char diffuse[] = KILN_C(float (const float w[3][3]) { return w[1][1] + 0.1f * (w[0][1] + w[2][1] + w[1][0] + w[1][2] - 4 * w[1][1]);
});

#endif
