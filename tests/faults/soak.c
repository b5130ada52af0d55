/* A long job in which every round brings new source. Nothing that it holds may grow.
 *
 * Usage: faults_soak [DEVICE [SECONDS]]. Without SECONDS it runs a few rounds.
 *
 * Each round opens a device, does a typical run with real compiles, and closes it. It also gives a device
 * that stays open hundreds of new texts. Real compiles of those would take minutes just to fill kiln's
 * caches, so they differ only in an unused number, and a stand-in repeats the compiler's first answer. */
#include "calls.h"
#include "typical.h"

#include "base/integers.h"
#include "cache/cache.h"
#include "runtime/device.h"
#include "source/tokens.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_NOVELTY = 10000000, TEXTS_A_ROUND = 256, WARMING_ROUNDS = 5 };

/* ASan is slow and holds freed memory back, so it only watches the first rounds for stale pointers. */
#ifdef __SANITIZE_ADDRESS__
enum { FEW_ROUNDS = 2 };
#else
enum { FEW_ROUNDS = 8 };
#endif

/* ---- The stand-in ---- */

static kiln__backend stand_in;
static const kiln__backend *real;
static kiln__mutex lock = PTHREAD_MUTEX_INITIALIZER;
static kiln__table answers;

static kiln__digest digest_without_novelty(const char *text) {
    kiln__arena arena = {0};
    kiln__digest digest = {0};
    kiln__tokens tokens = kiln__tokenize(&arena, text);
    for (const kiln__token *t = tokens.first; t < tokens.end; t++)
        if (t->kind != KILN__TOKEN_NUMBER || strtol(t->start, NULL, 10) < FIRST_NOVELTY)
            digest = kiln__digest_add(digest, t->start, t->length);
    kiln__arena_free(&arena);
    return digest;
}

/* Its long log fills the cache of images in a thousand compiles. */
static kiln_status compile_once(kiln__context *context, const kiln__build *build, kiln__text *image,
                                kiln__text *log) {
    kiln__digest key =
        kiln__digest_add(digest_without_novelty(build->unit->text), &build->kernel_count, sizeof(size_t));
    for (size_t i = 0; i < build->kernel_count; i++)
        key = kiln__digest_add(key, build->kernels[i], strlen(build->kernels[i]));
    kiln__lock(&lock);
    kiln__text *answer = kiln__table_get(&answers, key);
    if (!answer) {
        assert_made(answer = calloc(1, sizeof *answer));
        assert_ok(real->compile(context, build, answer, log));
        assert_ok(kiln__table_put(&answers, key, answer));
    }
    kiln__unlock(&lock);
    kiln__text_append(image, answer->data, answer->length);
    kiln__text_printf(log, "%24000s\n", "padding");
    return KILN_OK;
}

/* ---- What is held ---- */

enum {
    HEAP,
    RESIDENT,
    DEVICE,
    DRIVER_OBJECTS,
    MODULES,
    MAPPINGS,
    DESCRIPTORS,
    THREADS,
    CHILDREN,
    FILES,
    CACHE,
    GAUGES
};

/* Caches empty in batches, so some gauges swing. Threads start as they are needed. */
static struct gauge {
    const char *name;
    long swing, warm, peak; /* the most while warming up, and since */
} gauges[GAUGES] = {{"heap KiB", 4096, 0, 0},     {"resident KiB", 32768, 0, 0},  {"device KiB", 0, 0, 0},
                    {"driver objects", 64, 0, 0}, {"module mappings", 320, 0, 0}, {"mappings", 448, 0, 0},
                    {"descriptors", 0, 0, 0},     {"threads", 0, 0, 0},           {"children", 0, 0, 0},
                    {"temporary files", 0, 0, 0}, {"disk cache KiB", 2048, 0, 0}};

static void read_gauges(const typical_run *run, bool warming, bool shown) {
    holdings held = holdings_now();
    kiln__cache *cache = kiln__cache_open();
    size_t device = run->fake ? run->fake->used_bytes : kiln_stats_of(run->dev).live_bytes;
    long values[GAUGES] = {(long)(calls_live_bytes() >> 10),
                           held.resident_kib,
                           (long)(device >> 10),
                           run->fake ? run->fake->objects : 0,
                           held.modules,
                           held.mappings,
                           held.descriptors,
                           held.threads,
                           held.children,
                           held.temporary_files,
                           (long)(kiln__cache_measure(cache).bytes >> 10)};
    kiln__cache_close(cache);
    for (int i = 0; i < GAUGES; i++) {
        long *most = warming ? &gauges[i].warm : &gauges[i].peak;
        *most = kiln__most(*most, values[i]);
        if (shown)
            printf("%s %ld%s", gauges[i].name, values[i], i + 1 < GAUGES ? ", " : "\n");
    }
    fflush(stdout);
}

/* ---- The job ---- */

static bool runs_new_texts(kiln_device *dev, const typical_run *run) {
    static int novelty = FIRST_NOVELTY;
    bool right = true;
    for (int i = 0; i < TEXTS_A_ROUND && right; i++, novelty++) {
        char text[128];
        int got[4] = {0};
        kiln_scope *scope = kiln_scope_begin(dev);
        snprintf(text, sizeof text, "__global__ void k(int *a) { (void)%d; *a = 7; }", novelty);
        kiln_program *program = i % 4 ? NULL : kiln_compile(dev, text, NULL);
        kiln_array *a = kiln_upload(dev, "int", KILN_SHAPE(4), ((int[]){7, 1, 2, 3}), sizeof got);
        right = !program || !kiln_launch(kiln_kernel_get(program, "k"), KILN_GRID(.threads = KILN_DIM(1)), a);
        kiln_program_release(program);
        snprintf(text, sizeof text, "int (int a) { (void)%d; return a + 1; }", novelty);
        right = right && !kiln_read(kiln_map(text, a), got, sizeof got) && (run->fake || got[0] == 8);
        snprintf(text, sizeof text, "unknown_%d (int a) { return a; }", novelty);
        right = right && !kiln_map(text, a) && !kiln_scope_end(scope);
    }
    return right;
}

static bool runs_a_round(typical_run *lasting) {
    typical_run brief = *lasting;
    lasting->novelty++;
    bool right = typical_do_all(&brief) && runs_new_texts(lasting->dev, lasting);
    for (const typical_piece *piece = typical_pieces; piece->name && right; piece++)
        right = piece->is_novel || (typical_do(lasting, piece) && !lasting->is_wrong);
    return right;
}

/* Arrays keep the definitions that they were made with, so those stay until the close. Each may cost only a
 * little, however many came before. */
static bool definitions_cost_little(kiln_device *dev) {
    enum { DEFINITIONS = 400, MOST_BYTES = 16 << 10 };
    size_t before = calls_live_bytes();
    for (int i = 0; i < DEFINITIONS; i++) {
        char text[128];
        snprintf(text, sizeof text, "int helper(int a) { (void)%d; return a; }", FIRST_NOVELTY + i);
        if (kiln_define(dev, text))
            return false;
    }
    long each = (long)(calls_live_bytes() - before) / DEFINITIONS;
    printf("each new definition keeps %ld bytes\n", each);
    return each <= MOST_BYTES;
}

int main(int argc, char **argv) {
    setenv("KILN_CACHE_SIZE", "8M", 1);
    typical_run run = typical_prepare(argc > 1 ? argv[1] : "cpu");
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 0, start = kiln__now();
    assert_made(run.dev = kiln_open(run.device));
    stand_in = *(real = run.dev->backend);
    stand_in.compile = compile_once;
    run.dev->backend = &stand_in;
    if (seconds == 0) /* the system's allocator has not settled after a few rounds */
        gauges[RESIDENT].swing = LONG_MAX / 2;
    gauges[THREADS].swing = 2 * kiln__core_count();

    /* It stays lazy while thousands of other functions come and go. */
    kiln_array *kept = kiln_scan_segments(
        "int (int a, int b) { return a + 2 * b - b; }", KILN_NONE, kiln_iota(run.dev, "int", KILN_SHAPE(3)),
        kiln_upload(run.dev, "int", KILN_SHAPE(2), ((int[]){0, 3}), 2 * sizeof(int)), KILN_REVERSE);
    long round = 0;
    while (round < FEW_ROUNDS || kiln__now() - start < seconds) {
        if (!runs_a_round(&run))
            return printf("round %ld failed: %s\n", round, kiln_error()), 1;
        round++;
        /* kiln's caches fill in a few rounds, but the system's allocator takes dozens to settle. */
        read_gauges(&run, round <= WARMING_ROUNDS || kiln__now() - start < seconds / 3, round % 8 == 0);
    }
    bool flat = true;
    printf("%ld rounds in %.0f s; the most while warming up, and afterwards:\n", round, kiln__now() - start);
    for (const struct gauge *g = gauges; g < gauges + GAUGES; g++) {
        printf("%16s %8ld %8ld%s\n", g->name, g->warm, g->peak, g->peak > g->warm + g->swing ? "  GREW" : "");
        flat &= g->peak <= g->warm + g->swing;
    }
    int sums[3];
    if (!run.fake) { /* whose idle kernels give the scan no length */
        assert_ok(kiln_read(kept, sums, sizeof sums));
        assert_true(sums[0] == 3 && sums[2] == 2);
    }
    flat &= round <= WARMING_ROUNDS || definitions_cost_little(run.dev);
    kiln_close(run.dev);
    return !flat || holdings_now().modules || (run.fake && (run.fake->objects || run.fake->misuses));
}
