/* Times functions, control flow, recordings and asynchronous transfers, each beside the plain way to do the
 * same, and checks that both give the right result. Times are medians by the host's clock, with the wait. */
#include "base/thread.h"

#include <kiln.h>
#include <stdio.h>
#include <stdlib.h>

enum { RUNS = 5, SMALL = 4096, TURNS = 960, LAUNCHES = 1000, CHUNKS = 16, SLOTS = 2 };

static kiln_device *dev;

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "failed: %s: %s\n", what, kiln_error());
    exit(1);
}
#define MUST(call) require((call) == KILN_OK, #call)

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The first two runs compile, trace and make graphs. */
static double median_seconds(void (*run)(void)) {
    double seconds[2 + RUNS];
    for (int i = 0; i < 2 + RUNS; i++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        double start = kiln__now();
        run();
        seconds[i] = kiln__now() - start;
        kiln_scope_end(scope);
    }
    qsort(seconds + 2, RUNS, sizeof *seconds, rising);
    return seconds[2 + RUNS / 2];
}

static void compare(const char *name, void (*run)(void), const char *plain_name, void (*plain)(void),
                    int count) {
    double ours = median_seconds(run) * 1e6 / count, theirs = median_seconds(plain) * 1e6 / count;
    printf("%-32s %9.2f us   %-26s %9.2f us   %5.2fx\n", name, ours, plain_name, theirs, theirs / ours);
}

static uint32_t last_of(kiln_array *a) {
    uint32_t value = 0;
    MUST(kiln_read(kiln_pick(a, 0, -1), &value, sizeof value));
    return value;
}

/* ---- Functions and control flow: a turn is a dozen array calls, two of them sums ---- */

static kiln_function *turn_function, *counted_function;
static uint32_t after_all_turns;

static void turn(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    kiln_array *x = in[0];
    for (int i = 0; i < 2; i++) {
        kiln_array *sum = kiln_fold("+", 0, kiln_map("*", x, x), KILN_ALL);
        x = kiln_map("+", kiln_map("^", kiln_map("*", x, 3), sum), kiln_map("&", x, 5));
    }
    out[0] = x;
}

static uint32_t serial_turns(void) {
    static uint32_t x[SMALL];
    for (uint32_t i = 0; i < SMALL; i++)
        x[i] = i;
    for (int half = 0; half < 2 * TURNS; half++) {
        uint32_t sum = 0;
        for (int i = 0; i < SMALL; i++)
            sum += x[i] * x[i];
        for (int i = 0; i < SMALL; i++)
            x[i] = (x[i] * 3 ^ sum) + (x[i] & 5);
    }
    return x[SMALL - 1];
}

static void counted_turn(void *user, kiln_array *const *in, kiln_array **out) {
    out[1] = kiln_map("+", in[1], 1);
    out[0] = kiln_map("bool (int count, int limit) { return count < limit; }", out[1], TURNS);
    turn(user, in + 2, out + 2);
}

static kiln_array *first_state(void) { return kiln_iota(dev, "uint32_t", KILN_SHAPE(SMALL)); }
static void check_state(kiln_array *x) {
    require(last_of(x) == after_all_turns, "the state after all turns");
}

static void build_a_turn(kiln_array **x) {
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *next;
    turn(NULL, x, &next);
    kiln_set(x, next);
    kiln_scope_end(scope);
}

static void call_each_turn(void) {
    kiln_array *x = first_state(), *next;
    for (int t = 0; t < TURNS; t++) {
        kiln_call(turn_function, &next, x);
        kiln_set(&x, next);
    }
    check_state(x);
}

static void evaluate_each_turn(void) {
    kiln_array *x = first_state();
    for (int t = 0; t < TURNS; t++) {
        build_a_turn(&x);
        kiln_eval(x);
    }
    check_state(x);
}

static void repeat_turns(void) {
    kiln_array *x = first_state();
    kiln_repeat(TURNS, turn_function, x);
    check_state(x);
}

static void build_all_turns(void) {
    kiln_array *x = first_state();
    for (int t = 0; t < TURNS; t++)
        build_a_turn(&x);
    check_state(x);
}

static void loop_with_while(void) {
    kiln_array *x = first_state();
    kiln_while(counted_function, kiln_full(dev, "bool", KILN_SHAPE(), true),
               kiln_zeros(dev, "int", KILN_SHAPE()), x);
    check_state(x);
}

static void loop_on_the_host(void) {
    kiln_array *state[] = {NULL, kiln_zeros(dev, "int", KILN_SHAPE()), first_state()}, *next[3];
    for (bool going = true; going;) {
        kiln_scope *scope = kiln_scope_begin(dev);
        counted_turn(NULL, state, next);
        kiln_set(&state[1], next[1]);
        kiln_set(&state[2], next[2]);
        MUST(kiln_eval(next[0], state[1], state[2]));
        MUST(kiln_read(next[0], &going, sizeof going));
        kiln_scope_end(scope);
    }
    check_state(state[2]);
}

/* ---- Recordings ---- */

static kiln_kernel *bump;
static kiln_recording *recording;
static kiln_array *cells;
static uint32_t bumps;

static void launch_all(void) {
    for (int i = 0; i < LAUNCHES; i++)
        kiln_launch(bump, KILN_GRID(.threads = KILN_DIM(32)), cells);
}

static void check_cells(void) {
    uint32_t values[32];
    MUST(kiln_read(cells, values, sizeof values));
    require(values[31] == bumps, "the count of launches");
}

static void replay_launches(void) {
    for (int i = 0; i < 4; i++, bumps += LAUNCHES)
        kiln_replay(recording, NULL);
    check_cells();
}

static void plain_launches(void) {
    for (int i = 0; i < 4; i++, bumps += LAUNCHES)
        launch_all();
    check_cells();
}

/* ---- Transfers: each chunk goes up, through a map about as slow as a copy, and down ---- */

static int64_t chunk_length;
static int rounds;
static uint32_t *source, *sink;
static kiln_stream *up, *down;

KILN_SHARED(
    stir_source, static inline uint32_t stir(uint32_t x, int rounds) {
        for (int i = 0; i < rounds; i++)
            x = (x ^ x >> 15) * 0x2C1B3C6DU + 1;
        return x;
    })

static void check_sink(void) {
    MUST(kiln_wait(dev));
    for (int64_t i = chunk_length - 1; i < CHUNKS * chunk_length; i += chunk_length) {
        require(sink[i] == stir(source[i], rounds), "a chunk's last element");
        sink[i] = 0;
    }
}

static kiln_array *stirred(kiln_array *x) {
    return kiln_map("uint32_t (uint32_t x, int rounds) { return stir(x, rounds); }", x, rounds);
}

static void overlap_chunks(void) {
    size_t bytes = (size_t)chunk_length * sizeof *source;
    kiln_array *x[SLOTS] = {0}, *y[SLOTS] = {0};
    for (int c = -1; c < CHUNKS; c++) {
        int next = (c + 1) % SLOTS;
        if (c + 1 < CHUNKS)
            kiln_set(&x[next], kiln_upload_async(dev, "uint32_t", KILN_SHAPE(chunk_length),
                                                 source + (c + 1) * chunk_length, bytes, up));
        if (c >= 0) {
            kiln_set(&y[c % SLOTS], stirred(x[c % SLOTS]));
            MUST(kiln_read_async(y[c % SLOTS], sink + c * chunk_length, bytes, down));
        }
    }
    check_sink();
}

static void chunks_in_turn(void) {
    size_t bytes = (size_t)chunk_length * sizeof *source;
    kiln_array *x = NULL, *y = NULL;
    for (int c = 0; c < CHUNKS; c++) {
        kiln_set(&x,
                 kiln_upload(dev, "uint32_t", KILN_SHAPE(chunk_length), source + c * chunk_length, bytes));
        kiln_set(&y, stirred(x));
        MUST(kiln_read(y, sink + c * chunk_length, bytes));
    }
    check_sink();
}

/* What the bus allows: both directions at once, with no work and no order between them. */
static void only_copy_chunks(void) {
    size_t bytes = (size_t)chunk_length * sizeof *source;
    kiln_array *x = kiln_zeros(dev, "uint32_t", KILN_SHAPE(2, chunk_length));
    uint32_t *memory = kiln_borrow(x, KILN_WRITE, NULL);
    require(memory != NULL, "kiln_borrow");
    MUST(kiln_wait(dev));
    for (int c = 0; c < CHUNKS; c++) {
        MUST(kiln_copy_async(dev, memory, source + c * chunk_length, bytes, up));
        MUST(kiln_copy_async(dev, sink + c * chunk_length, memory + chunk_length, bytes, down));
    }
    MUST(kiln_wait(dev));
    MUST(kiln_return(x, NULL));
}

int main(void) {
    require((dev = kiln_open(NULL)) != NULL, "kiln_open");
    kiln_properties properties = kiln_properties_of(dev);
    printf("%s\n", properties.model);

    after_all_turns = serial_turns();
    turn_function = kiln_function_new(dev, turn, NULL, 1, 1);
    counted_function = kiln_function_new(dev, counted_turn, NULL, 3, 3);
    compare("kiln_call, a turn", call_each_turn, "build and kiln_eval", evaluate_each_turn, TURNS);
    compare("kiln_repeat, a turn", repeat_turns, "a loop with kiln_set", build_all_turns, TURNS);
    compare("kiln_while, a turn", loop_with_while, "a loop that reads", loop_on_the_host, TURNS);

    bump =
        kiln_kernel_get(kiln_compile(dev, "__global__ void k(unsigned *c) { c[threadIdx.x]++; }", NULL), "k");
    cells = kiln_zeros(dev, "uint32_t", KILN_SHAPE(32));
    recording = kiln_record_begin(dev);
    launch_all();
    MUST(kiln_record_end(recording));
    compare("kiln_replay, a kernel", replay_launches, "kiln_launch", plain_launches, 4 * LAUNCHES);

    chunk_length = properties.host_memory ? 1 << 16 : 1 << 22;
    rounds = properties.host_memory ? 4 : 400;
    source = kiln_pinned_new(dev, CHUNKS * (size_t)chunk_length * sizeof *source);
    sink = kiln_pinned_new(dev, CHUNKS * (size_t)chunk_length * sizeof *sink);
    require(source && sink, "kiln_pinned_new");
    for (int64_t i = 0; i < CHUNKS * chunk_length; i++)
        source[i] = (uint32_t)i;
    up = kiln_stream_new(dev);
    down = kiln_stream_new(dev);
    MUST(kiln_define(dev, stir_source));
    compare("asynchronous transfers, a chunk", overlap_chunks, "kiln_upload and kiln_read", chunks_in_turn,
            CHUNKS);
    compare("asynchronous transfers, a chunk", overlap_chunks, "the copies alone", only_copy_chunks, CHUNKS);
    kiln_close(dev);
    return 0;
}
