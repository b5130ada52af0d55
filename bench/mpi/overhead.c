/* What kiln-mpi adds to plain kiln on one rank. */
#include "timing.h"

static float results[2];

/* Each task is written once, for calls that start with `kiln` or with `kiln_mpi`. */
#define TASKS(kiln, x, array, owner, result)                                                                 \
    static void x##_map(data *d) {                                                                           \
        kiln##_set(&d->x, kiln##_map("float (float a, float k) { return 1 - k * a; }", d->x, 0.99f));        \
        check(kiln##_eval(d->x));                                                                            \
    }                                                                                                        \
    static void x##_dot(data *d) {                                                                           \
        kiln##_scope *scope = kiln##_scope_begin(owner);                                                     \
        check(kiln##_read(kiln##_sum(kiln##_map("*", d->x, d->x), KILN_ALL), &result, sizeof result));       \
        kiln##_scope_end(scope);                                                                             \
    }                                                                                                        \
    static void x##_scan(data *d) {                                                                          \
        array *sums = kiln##_scan("+", 0, d->x, KILN_ALL, KILN_INCLUSIVE);                                   \
        check(kiln##_eval(sums));                                                                            \
        kiln##_release(sums);                                                                                \
    }                                                                                                        \
    static void x##_histogram(data *d) {                                                                     \
        kiln##_scope *scope = kiln##_scope_begin(owner);                                                     \
        array *bins = kiln##_map("int (float a) { return (int)(a * 4096) & 255; }", d->x);                   \
        kiln_array *none = kiln_zeros(kiln_mpi_device(d->world), "int", KILN_SHAPE(256));                    \
        check(kiln##_eval(kiln##_scatter("+", none, bins, 1)));                                              \
        kiln##_scope_end(scope);                                                                             \
    }                                                                                                        \
    static void x##_diffusion(data *d) {                                                                     \
        for (int t = 0; t < 24; t++)                                                                         \
            kiln##_set(&d->x, kiln##_stencil(diffuse, KILN_CLAMP, d->x));                                    \
        check(kiln##_eval(d->x));                                                                            \
    }

TASKS(kiln, plain, kiln_array, kiln_mpi_device(d->world), results[0])
TASKS(kiln_mpi, split, kiln_mpi_array, d->world, results[1])

static times time_task(kiln_mpi *world, task *plain, task *split, int64_t side, int repeats) {
    kiln_mpi_scope *scope = kiln_mpi_scope_begin(world);
    data d = {world, kiln_random_uniform(kiln_mpi_device(world), "float", KILN_SHAPE(side, side), 1), NULL};
    check(kiln_eval(d.plain));
    d.split = kiln_mpi_split(world, d.plain);
    times t = time_both(plain, split, &d, repeats);
    plain_dot(&d);
    split_dot(&d);
    if (results[0] != results[1]) {
        fprintf(stderr, "the results differ: %g and %g\n", results[0], results[1]);
        exit(EXIT_FAILURE);
    }
    kiln_mpi_scope_end(scope);
    return t;
}

int main(void) {
    const struct {
        const char *name;
        task *plain, *split;
    } tasks[] = {{"map", plain_map, split_map},
                 {"dot product", plain_dot, split_dot},
                 {"scan", plain_scan, split_scan},
                 {"histogram", plain_histogram, split_histogram},
                 {"24 stencil steps", plain_diffusion, split_diffusion}};
    kiln_mpi *world = kiln_mpi_open(MPI_COMM_SELF, NULL);
    check(kiln_mpi_wait(world));
    printf(
        "\n| one rank, on %s | 1024² floats, µs | through kiln-mpi | 8² floats, µs | through kiln-mpi, µs |\n"
        "|---|--:|--:|--:|--:|\n",
        kiln_properties_of(kiln_mpi_device(world)).name);
    for (size_t i = 0; i < sizeof tasks / sizeof *tasks; i++) {
        times large = time_task(world, tasks[i].plain, tasks[i].split, 1024, 1);
        times small = time_task(world, tasks[i].plain, tasks[i].split, 8, 20);
        printf("| %s | %.0f | %+.1f%% | %.2f | %+.2f |\n", tasks[i].name, large.plain,
               100 * (large.split / large.plain - 1), small.plain, small.split - small.plain);
    }
    check(kiln_mpi_close(world));
}
