/* Fails each allocation, file call and driver call in turn during each piece of a typical run: once, and from
 * there on. The result must be right or the error must name the cause; nothing may crash, hang or leak; and
 * the device must work afterwards. Each trial has a process of its own.
 *
 * Usage: faults_sweep [DEVICE [EVERY [PIECE [KIND [CALL]]]]]
 * It tries one call in EVERY; 1 is the whole sweep. A failed trial prints the arguments that repeat it. */
#include "calls.h"
#include "typical.h"

#include "backend/cuda/compiler.h"
#include "base/system.h"
#include "support/children.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const struct fault {
    const char *name;
    call_kind kind;
    int error;
    bool lasts;
    const char *cause; /* in the message; NULL where the run must succeed */
} faults[] = {
    {"memory", MEMORY_CALLS, ENOMEM, false, "memory"},
    {"no_more_memory", MEMORY_CALLS, ENOMEM, true, "memory"},
    {"file", FILE_CALLS, EIO, false, "Input/output error"},
    {"no_more_files", FILE_CALLS, ENOSPC, true, "No space left"},
    {"cache", CACHE_CALLS, ESTALE, false, NULL},
    {"no_more_cache", CACHE_CALLS, ESTALE, true, NULL},
    {"driver", DRIVER_CALLS, 999, false, "FAKE_ERROR"},
    {"driver_memory", DRIVER_CALLS, 2, true, "memory"},
    {"interrupt", INTERRUPTIBLE_CALLS, EINTR, true, NULL},
};

/* What a trial leaves behind. */
typedef struct remains {
    long calls;
    size_t blocks;
    holdings held;
} remains;

typedef struct trial {
    typical_run run;
    const typical_piece *piece; /* NULL for the opening */
    const struct fault *fault;
    long call; /* LONG_MAX for none */
    remains *left, usual;
} trial;

static bool complain(const char *problem) {
    const char *call = calls_first_failed();
    fprintf(stderr, "%s, after %s failed: %.400s\n", problem, call ? call : "no call", kiln_error());
    return false;
}

static bool is_explained(const struct fault *fault) {
    const char *call = calls_first_failed(), *message = kiln_error();
    if (!call || !fault->cause)
        return false;
    return strstr(message, fault->cause) || (fault->kind == DRIVER_CALLS && strstr(message, "FAKE_ERROR")) ||
           (fault->kind == FILE_CALLS && strstr(message, "fd/refused"));
}

/* No call can give back what the driver refuses to take. */
static bool was_a_release(const char *call) {
    return call && (strstr(call, "Free") || strstr(call, "Destroy") || strstr(call, "Unload") ||
                    strstr(call, "cuCtx"));
}

static bool do_piece(trial *t) { return t->run.dev && (!t->piece || typical_do(&t->run, t->piece)); }

static bool run_trial(void *context) {
    trial *t = context;
    typical_run *run = &t->run;
    const struct fault *fault = t->fault;
    alarm(600);
    calls_arm((call_faults){fault->kind, t->call,
                            fault->lasts || t->call == LONG_MAX ? LONG_MAX : t->call + 1, fault->error});
    calls_pause(t->piece != NULL);
    run->dev = kiln_open(run->device);
    calls_pause(false);
    bool done = do_piece(t);
    calls_pause(true);
    if (run->is_wrong || (!done && !is_explained(fault)))
        return complain(run->is_wrong ? "a wrong result" : "an unclear error");

    if (!run->dev)
        run->dev = kiln_open(run->device);
    kiln_wait(run->dev); /* a failed launch is reported once more */
    t->piece = t->piece ? t->piece : typical_pieces;
    if (!do_piece(t) || run->is_wrong)
        return complain("the device does not work");
    calls_pause(false);
    kiln_close(run->dev);
    calls_pause(true);

    bool excused = fault->kind == DRIVER_CALLS && (fault->lasts || was_a_release(calls_first_failed()));
    if (run->fake && (run->fake->misuses || (run->fake->objects && !excused)))
        return complain(run->fake->misuses ? "the driver was misused" : "the driver's objects leaked");
    kiln__fail_memory(); /* frees the last message */
    *t->left = (remains){calls_counted(), calls_live_blocks(), holdings_now()};
    const holdings *held = &t->left->held, *usual = &t->usual.held;
    if (t->call == LONG_MAX)
        return true;
    if (t->left->blocks > t->usual.blocks)
        return complain("memory leaked");
    return (held->descriptors <= usual->descriptors && held->modules <= usual->modules &&
            held->children <= usual->children && held->temporary_files <= usual->temporary_files) ||
           complain("a descriptor, a module, a child or a file leaked");
}

/* ---- The sweep ---- */

static const char *device, *only_piece, *only_fault;
static long every = 1, only_call = -1, trials, failures;

static bool passes(trial *t, long call) {
    t->call = call;
    t->run.novelty++;
    trials++;
    if (support_child_passed(support_start_child(run_trial, t)))
        return true;
    fprintf(stderr, "    FAILED: %s 1 %s %s %ld\n", device, t->piece ? t->piece->name : "open",
            t->fault->name, call);
    failures++;
    return false;
}

static void sweep(trial *t) {
    const char *name = t->piece ? t->piece->name : "open";
    if ((only_piece && strcmp(only_piece, name) != 0) ||
        (only_fault && strcmp(only_fault, t->fault->name) != 0) ||
        (t->fault->kind == DRIVER_CALLS && !t->run.fake) || !passes(t, LONG_MAX))
        return;
    t->usual = *t->left;
    /* A trial that compiles takes far longer than the others. */
    long stride = every > 1 && t->piece && t->piece->is_novel ? 4 * every : every;
    long first =
        (long)(kiln__digest_add(kiln__digest_of(name, strlen(name)), t->fault->name, strlen(t->fault->name))
                   .low %
               (uint64_t)stride);
    for (long call = first; t->fault->kind != INTERRUPTIBLE_CALLS && call < t->usual.calls; call += stride)
        if (only_call < 0 || call == only_call)
            passes(t, call);
}

static bool do_all(void *run) { return alarm(600), typical_do_all(run); }

/* Loading NVRTC here spares each trial the time. */
static void load_nvrtc(void) {
    kiln__toolkit toolkit = {0};
    if (kiln__toolkit_find(&toolkit, 13) == KILN_OK)
        kiln__nvrtc_load(&toolkit, &(kiln__nvrtc){0});
    kiln__arena_free(&toolkit.arena);
}

int main(int argc, char **argv) {
    device = argc > 1 ? argv[1] : "cpu";
    every = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    only_piece = argc > 3 ? argv[3] : NULL;
    only_fault = argc > 4 ? argv[4] : NULL;
    only_call = argc > 5 ? strtol(argv[5], NULL, 10) : -1;
    trial t = {.run = typical_prepare(device)};
    if (t.run.fake) {
        load_nvrtc();
        t.run.fake->refusal = calls_refuse_driver;
    }
    t.left = mmap(NULL, sizeof *t.left, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_in_child(do_all, &t.run); /* fills the cache */

    for (t.fault = faults; t.fault < faults + sizeof faults / sizeof *faults; t.fault++) {
        t.piece = NULL;
        sweep(&t);
        for (t.piece = typical_pieces; t.piece->name; t.piece++)
            sweep(&t);
    }
    printf("%s: %ld trials, %ld failed\n", device, trials, failures);
    return failures > 0;
}
