/* What a halo exchange and a fold cost between ranks, and the model of docs/mpi.md from that. Each cost is
 * the time through kiln-mpi, less that of the same work on one part through plain kiln. */
#include "timing.h"

enum { ROWS = 4, STEPS = 8 };

static void plain_steps(data *d) {
    for (int t = 0; t < STEPS; t++) {
        kiln_set(&d->plain, kiln_stencil(diffuse, KILN_WRAP, d->plain));
        check(kiln_eval(d->plain));
    }
}

/* The last evaluation's own meeting is in the figure, spread over the steps. */
static void split_steps(data *d) {
    for (int t = 0; t < STEPS; t++)
        kiln_mpi_set(&d->split, kiln_mpi_stencil(diffuse, KILN_WRAP, d->split));
    check(kiln_mpi_eval(d->split));
}

static void plain_fold(data *d) {
    float total;
    kiln_array *sum = kiln_fold("+", 0, d->plain, KILN_ALL);
    check(kiln_read(sum, &total, sizeof total));
    kiln_release(sum);
}

static void split_fold(data *d) {
    float total;
    kiln_mpi_array *sum = kiln_mpi_fold("+", 0, d->split, KILN_ALL);
    check(kiln_mpi_read(sum, &total, sizeof total));
    kiln_mpi_release(sum);
}

static double cost_of(kiln_mpi *world, task *plain, task *split, int64_t columns, int repeats) {
    kiln_mpi_scope *scope = kiln_mpi_scope_begin(world);
    kiln_device *dev = kiln_mpi_device(world);
    data d = {
        world, kiln_full(dev, "float", KILN_SHAPE(ROWS + 2, columns), 1),
        kiln_mpi_split(world, kiln_full(dev, "float", KILN_SHAPE(ROWS * kiln_mpi_ranks(world), columns), 1))};
    check(kiln_mpi_eval(d.plain, d.split));
    times t = time_both(plain, split, &d, repeats);
    kiln_mpi_scope_end(scope);
    return t.split - t.plain;
}

static const int64_t halo_bytes[] = {256, 32 << 10, 768 << 10};

typedef struct costs {
    double fold, halo[sizeof halo_bytes / sizeof *halo_bytes];
} costs;

static costs measure(const char *staged) {
    setenv("KILN_MPI_STAGED", staged, 1);
    kiln_mpi *world = kiln_mpi_open(MPI_COMM_WORLD, NULL);
    kiln_mpi_set_halo_steps(world, 1);
    costs c = {.fold = cost_of(world, plain_fold, split_fold, 64, 10)};
    for (size_t i = 0; i < sizeof c.halo / sizeof *c.halo; i++)
        c.halo[i] =
            cost_of(world, plain_steps, split_steps, halo_bytes[i] / (int64_t)sizeof(float), 1) / STEPS;
    check(kiln_mpi_close(world));
    return c;
}

/* ---- The model. Times are in µs and rates in bytes a µs; docs/mpi.md says where each number is from. ----
 */

static const double latency = 3, network = 25e3, bus = 50e3, gpu_wait = 30;
static const double step_per_cell = 27 / (8192.0 * 8192), local_fold = 183;

static double exchange_time(const costs *c, int gpus, double bytes, bool staged) {
    double meeting = 2 * log2(gpus) * latency;
    return c->halo[0] + gpu_wait + meeting + latency + 2 * bytes / network + (staged ? 4 * bytes / bus : 0);
}

static double stencil_efficiency(const costs *c, int gpus, double rows, double columns, bool staged) {
    double depth = fmin(24, floor(rows / 8)), useful = depth * rows * columns * step_per_cell;
    return 100 * useful /
           (useful * (1 + 2 * depth / rows) +
            exchange_time(c, gpus, depth * columns * sizeof(float), staged));
}

static void print_model(const costs *c) {
    puts("\n| GPUs | exchange, µs | diffusion, 8192² on each | the same, staged | diffusion, 65536² in all | "
         "fold, µs "
         "| sum, 2^27 on each |\n|--:|--:|--:|--:|--:|--:|--:|");
    for (int gpus = 8; gpus <= 512; gpus *= 2) {
        double fold = c->fold + gpu_wait + 5 * log2(gpus) * latency;
        printf("| %d | %.0f | %.0f%% | %.0f%% | %.0f%% | %.0f | %.0f%% |\n", gpus,
               exchange_time(c, gpus, 24 * 8192 * sizeof(float), false),
               stencil_efficiency(c, gpus, 8192, 8192, false), stencil_efficiency(c, gpus, 8192, 8192, true),
               stencil_efficiency(c, gpus, 65536.0 / gpus, 65536, false), fold,
               100 * local_fold / (local_fold + fold));
    }
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    costs direct = measure("0"), staged = measure("1");
    if (rank == 0) {
        printf("\n| between %d ranks | µs | staged, µs |\n|---|--:|--:|\n", ranks);
        printf("| fold to a float, read on each | %.1f | %.1f |\n", direct.fold, staged.fold);
        for (size_t i = 0; i < sizeof direct.halo / sizeof *direct.halo; i++)
            printf("| halo exchange, %g KiB to each side | %.1f | %.1f |\n", (double)halo_bytes[i] / 1024,
                   direct.halo[i], staged.halo[i]);
        print_model(&direct);
    }
    MPI_Finalize();
}
