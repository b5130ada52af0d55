/* Whole runs in hosts with awkward habits, and with compilers and caches that misbehave. The test's own
 * process never opens a device: each case has a child, and a temporary folder that it must leave empty.
 *
 * Usage: faults_hosts [DEVICE] */
#include "typical.h"

#include "base/host.h"
#include "base/system.h"
#include "base/thread.h"
#include "support/children.h"
#include "support/kernels.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <time.h>

static typical_run run;

/* A child cannot use cmocka's assertions. */
#define CHECK(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
static _Noreturn void give_up(const char *condition, int line) {
    fprintf(stderr, "line %d: %s does not hold; the last failure was: %s\n", line, condition, kiln_error());
    _exit(1);
}

enum { SKIPPED = 77 };

static bool call(void *body) {
    alarm(600);
    (*(void (**)(void))body)();
    return true;
}

static bool is_cpu(void) { return strcmp(run.device, "cpu") == 0; }

static void in_child(void **state) {
    int status;
    run.novelty += 1000;
    setenv("TMPDIR", support_temp_dir(), 1);
    pid_t child = support_start_child(call, state);
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
        skip();
    assert_int_equal(status, 0);
    assert_int_equal(holdings_now().temporary_files, 0);
}

static void needs(bool condition) {
    if (!condition)
        _exit(SKIPPED);
}

static const char *new_folder(const char *name) {
    char numbered[64];
    snprintf(numbered, sizeof numbered, "%s-%d", name, run.novelty);
    const char *path = support_path(run.folder, numbered);
    CHECK(mkdir(path, 0700) == 0);
    return path;
}

/* Does a piece on a device of its own, and gives the number of compiles; or -1. */
static int compiles_for(const char *piece) {
    run.dev = kiln_open(run.device);
    bool right = typical_do(&run, typical_piece_named(piece)) && !run.is_wrong;
    int compiles = right ? (int)kiln_stats_of(run.dev).compiles : -1;
    kiln_close(run.dev);
    return compiles;
}

static void misses_once(void) {
    CHECK(compiles_for("new_kernel") == 1);
    CHECK(compiles_for("new_kernel") == 0);
}

/* ---- What the linker lets the tests change ---- */

char kiln__build_id[] = "one build"; /* in place of the library's */
static uint64_t other_features;
static _Atomic double clock_speed = 1;

const kiln__host *__real_kiln__host_get(void);
const kiln__host *__wrap_kiln__host_get(void) {
    static _Thread_local kiln__host host;
    host = *__real_kiln__host_get();
    host.features.low ^= other_features;
    return &host;
}

double __real_kiln__now(void);
double __wrap_kiln__now(void) { return __real_kiln__now() * clock_speed; }

/* ---- Habits ---- */

static void a_plain_host_works(void) { CHECK(typical_do_all(&run)); }

static volatile sig_atomic_t signals;
static void count_signal(int number) { signals = number; }

static void signals_interrupt_every_call(void) {
    const int handled[] = {SIGUSR1, SIGCHLD, SIGPIPE, SIGINT, SIGSEGV, SIGFPE, SIGBUS};
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++)
        sigaction(handled[i], &(struct sigaction){.sa_handler = count_signal}, NULL);
    timer_t timer;
    const struct timespec often = {0, 500000};
    CHECK(!timer_create(CLOCK_MONOTONIC,
                        &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){often, often}, NULL));
    CHECK(typical_do_all(&run) && signals);

    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++) {
        struct sigaction action;
        sigaction(handled[i], NULL, &action);
        CHECK(action.sa_handler == count_signal && !sigismember(&blocked, handled[i]));
    }
}

static void the_host_ignores_its_children(void) {
    signal(SIGCHLD, SIG_IGN);
    CHECK(typical_do_all(&run) && holdings_now().children == 0);
}

static void reap_all(int number) {
    int saved = errno;
    while (number && waitpid(-1, NULL, WNOHANG) > 0) {
    }
    errno = saved;
}

static void the_host_reaps_every_child(void) {
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_all}, NULL);
    CHECK(typical_do_all(&run));
}

/* The log then writes to whatever has the number 2. */
static void the_standard_streams_are_closed(void) {
    setenv("KILN_LOG", "all", 1);
    for (int stream = 0; stream < 3; stream++)
        close(stream);
    CHECK(typical_do_all(&run) && compiles_for("new_kernel") == 0);
    for (int stream = 0; stream < 3 && (is_cpu() || run.fake); stream++)
        CHECK(fcntl(stream, F_GETFD) == -1);
}

static void write_text(const char *path, const char *format, unsigned id) {
    FILE *file = fopen(path, "w");
    needs(file && fprintf(file, format, id, id) > 0 && fclose(file) == 0);
}

/* The mount is seen by this child alone. */
static void no_folder_allows_execution(void) {
    const char *folder = new_folder("noexec");
    unsigned user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWNS) != 0) {
        needs(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
        write_text("/proc/self/setgroups", "deny", 0);
        write_text("/proc/self/uid_map", "%u %u 1", user);
        write_text("/proc/self/gid_map", "%u %u 1", group);
    }
    needs(!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
          !mount("none", folder, "tmpfs", MS_NOEXEC, NULL));
    setenv("TMPDIR", folder, 1);
    setenv("KILN_CACHE_DIR", folder, 1);
    misses_once();
}

static void there_is_no_home_and_no_temporary_folder(void) {
    const char *homes[] = {"", support_path(run.folder, "missing"), "/proc/self"};
    unsetenv("KILN_CACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++) {
        setenv("HOME", homes[i], 1);
        setenv("TMPDIR", homes[i], 1);
        CHECK(compiles_for("new_kernel") == 1);
    }
}

static void the_locale_has_a_decimal_comma(void) {
    const char *folder = new_folder("locale");
    kiln__text text = {0};
    int code;
    kiln__process_run(LIST("localedef", "-i", "de_DE", "-f", "ISO-8859-1", support_path(folder, "de")), 300,
                      &text, &code);
    setenv("LOCPATH", folder, 1);
    setenv("LC_ALL", "de", 1);
    needs(setlocale(LC_ALL, "") && *localeconv()->decimal_point == ',');
    CHECK(typical_do_all(&run));
    kiln__text_free(&text);
    CHECK(!kiln__file_read(support_path(run.folder, "trace.json"), &text));
    for (const char *at = text.data; (at = strchr(at + 1, ','));)
        CHECK(at[1] < '0' || at[1] > '9');

    float got = 0;
    kiln_device *dev = kiln_open(run.device);
    kiln_array *a = kiln_map("float (float a, float b) { return a * b + 0.25f; }",
                             kiln_full(dev, "float", KILN_SHAPE(1), 1.5), 2.5);
    CHECK(!kiln_read(a, &got, sizeof got) && (run.fake || got == 4));
    CHECK(*localeconv()->decimal_point == ',');
}

/* ---- Threads, forks and exits ---- */

static struct {
    kiln_program *program;
    kiln_kernel *kernel;
    kiln_array *a, *b;
    kiln_stream *stream;
    kiln_event *event;
    kiln_recording *recording;
    int *pinned;
} made;

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void *make_one_call(void *step) {
    kiln_device *dev = run.dev;
    int got = 0;
    switch (*(int *)step) {
    case 0: CHECK(run.dev = kiln_open(run.device)); break;
    case 1: CHECK(made.program = kiln_compile(dev, "__global__ void k(int *a) { *a = 1; }", NULL)); break;
    case 2: CHECK(made.kernel = kiln_kernel_get(made.program, "k")); break;
    case 3: CHECK(made.a = kiln_upload(dev, "int", KILN_SHAPE(1), &got, sizeof got)); break;
    case 4: CHECK(kiln_best_block(made.kernel, 0) > 0); break;
    case 5: CHECK(!kiln_prefer_shared(made.kernel, 50)); break;
    case 6: CHECK(made.stream = kiln_stream_new(dev)); break;
    case 7:
        CHECK(!kiln_launch(made.kernel, KILN_GRID(.threads = KILN_DIM(1), .stream = made.stream), made.a));
        break;
    case 8: CHECK(made.event = kiln_event_record(dev, made.stream)); break;
    case 9: CHECK(!kiln_stream_follow(made.stream, made.event)); break;
    case 10: CHECK(!kiln_event_wait(made.event)); break;
    case 11: kiln_event_release(made.event); break;
    case 12: CHECK(!kiln_stream_wait(dev, made.stream)); break;
    case 13: CHECK(made.b = kiln_map("+", made.a, 1)); break;
    case 14: CHECK(!kiln_eval(made.b)); break;
    case 15: CHECK(!kiln_read(made.b, &got, sizeof got) && (run.fake || got == 2)); break;
    case 16: CHECK(made.pinned = kiln_pinned_new(dev, sizeof got)); break;
    case 17: CHECK(!kiln_write(made.a, &got, sizeof got)); break;
    case 18: CHECK(!kiln_read_async(made.a, made.pinned, sizeof got, made.stream)); break;
    case 19: CHECK(kiln_borrow(made.a, KILN_READ, made.stream)); break;
    case 20: CHECK(!kiln_return(made.a, made.stream)); break;
    case 21: CHECK(!kiln_wait(dev) && *made.pinned == 0); break;
    case 22: CHECK(!kiln_pinned_free(dev, made.pinned)); break;
    case 23: kiln_release(made.a); break;
    case 24: kiln_stream_release(made.stream); break;
    case 25: kiln_program_release(made.program); break;
    default: kiln_close(dev); run.dev = NULL;
    }
    return NULL;
}

static void each_call_is_a_fresh_threads_first(void) {
    for (int step = 0; step == 0 || run.dev; step++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, make_one_call, &step) && !pthread_join(thread, NULL));
    }
    CHECK(!run.fake || (!run.fake->misuses && !run.fake->objects));
}

static atomic_bool forking = true;

static void *work_while_forking(void *own) {
    while (forking)
        CHECK(typical_do_all(own));
    return NULL;
}

static bool works_after_a_fork(void *unused) {
    (void)unused;
    alarm(600);
    return compiles_for("known_kernel") == 0;
}

/* ASan's own locks are not safe across such a fork. */
static void forks_catch_other_threads_anywhere(void) {
#ifdef __SANITIZE_ADDRESS__
    needs(false);
#endif
    needs(is_cpu());
    CHECK(compiles_for("known_kernel") >= 0);
    static typical_run own;
    own = run;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, work_while_forking, &own));
    for (int i = 0; i < 200; i++)
        CHECK(support_child_passed(support_start_child(works_after_a_fork, NULL)));
    forking = false;
    CHECK(!pthread_join(thread, NULL));
}

static void *leave_everything_and_exit(void *unused) {
    (void)unused;
    char sources[2][64];
    for (int i = 0; i < 2; i++)
        snprintf(sources[i], sizeof *sources, "__global__ void k(int *a) { *a = %d; }", run.novelty + i);
    kiln_device *dev = run.dev = kiln_open(run.device);
    CHECK(kiln_scope_begin(dev) && kiln_stream_new(dev) && kiln_pinned_new(dev, 64) &&
          kiln_timer_start(dev, NULL));
    kiln_kernel *k = kiln_kernel_get(kiln_compile(dev, sources[0], NULL), "k");
    CHECK(!kiln_launch(k, ONE_THREAD, kiln_zeros(dev, "int", KILN_SHAPE(1))) &&
          kiln_compile(dev, sources[1], NULL));
    exit(0);
}

static void any_thread_may_exit_with_a_compile_in_flight(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, leave_everything_and_exit, NULL));
    pthread_join(thread, NULL);
    CHECK(false);
}

static void after_a_fatal_fault_each_call_gives_the_first_error(void) {
    needs(run.fake);
    CHECK((run.dev = kiln_open(run.device)) && typical_do(&run, typical_piece_named("known_kernel")));
    run.fake->fault = 700;
    CHECK(kiln_wait(run.dev) == KILN_ERROR_DEVICE && strstr(kiln_error(), "illegal memory access"));
    const char *first = support_path(kiln_error(), "");
    for (const typical_piece *piece = typical_pieces; piece->name; piece++) {
        kiln__fail(KILN_ERROR_INDEX, "another");
        CHECK(!typical_do(&run, piece) && (strncmp(kiln_error(), first, strlen(first) - 1) == 0 ||
                                           strstr(kiln_error(), "illegal memory access")));
    }
    kiln__fail(KILN_ERROR_INDEX, "another");
    kiln_close(run.dev);
    CHECK(strcmp(kiln_error(), "another") == 0);
}

/* ---- Compilers ---- */

/* Makes the compiler a script that first runs the file whose path it returns, which starts empty. */
static const char *use_script(void) {
    needs(is_cpu());
    const char *folder = new_folder("script");
    const char *script =
        support_write_file(folder, "g++", "#!/bin/sh\n. \"${0%/*}/mood\"\nexec c++ \"$@\"\n");
    CHECK(chmod(script, 0700) == 0);
    setenv("KILN_CXX", script, 1);
    support_write_file(folder, "mood", "");
    return folder;
}

static void a_compiler_that_breaks_is_named_and_tried_again(void) {
    static const char *const moods[][2] = {
        {"mktemp; kill -SEGV $$", "killed by signal 11"},
        {"echo 'c++: internal compiler error: oops'; exit 4", "internal compiler error: oops"},
        {"echo 'c++: fatal error: Killed signal terminated program cc1plus'; exit 1", "Killed signal"},
        {"echo 'unit.cpp:1: fatal error: No space left on device'; exit 1", "No space left"},
        {"exit 1", "exit status 1"},
        {"exit 0", "unit.so"},
        {"for word; do [ \"$last\" = -o ] && echo rubbish >\"$word\"; last=$word; done; exit 0",
         "no library"},
        {"sleep 1000 & sleep 1000", "stopped after 900 seconds"},
    };
    const char *folder = use_script();
    CHECK(run.dev = kiln_open(run.device));
    kiln_program *program = kiln_compile(run.dev, "template <int N> __global__ void k() {}", NULL);
    kiln_array *a = kiln_map("+", kiln_zeros(run.dev, "int", KILN_SHAPE(1)), 1);
    CHECK(kiln_kernel_get(program, "k<0>"));
    for (size_t i = 0; i < sizeof moods / sizeof *moods; i++) {
        support_write_file(folder, "mood", moods[i][0]);
        clock_speed = strstr(moods[i][0], "sleep") ? 1e4 : 1;
        CHECK(!kiln_kernel_get(program, "k<1>") && strstr(kiln_error(), moods[i][1]));
        CHECK(kiln_eval(a) && strstr(kiln_error(), moods[i][1]));
        CHECK(!holdings_now().children && !holdings_now().temporary_files);
    }
    clock_speed = 1;
    support_write_file(folder, "mood", "");
    int got = 0;
    CHECK(kiln_kernel_get(program, "k<1>") && !kiln_read(a, &got, sizeof got) && got == 1);
}

/* The child's alarm would go off before the compiler's time runs out. */
static void a_compiler_that_hangs_does_not_hold_up_an_exit(void) {
    support_write_file(use_script(), "mood", "mktemp; sleep 1000");
    CHECK((run.dev = kiln_open(run.device)) && kiln_compile(run.dev, "__global__ void k() {}", NULL));
    exit(0);
}

static void no_shell_reads_a_path_or_a_flag(void) {
    const char *folder = new_folder("a 'b\" $(touch made); `touch made`");
    CHECK(chdir(folder) == 0);
    setenv("TMPDIR", folder, 1);
    kiln_options options = {.name = "$(touch made).cu", .defines = LIST("A=\"$(touch made)\"")};
    kiln_device *dev = kiln_open(run.device);
    CHECK(kiln_kernel_get(
        kiln_compile(dev, "static_assert(sizeof A == 14, \"\"); __global__ void k() {}", &options), "k"));
    CHECK(chdir("..") == 0);
    CHECK(kiln_kernel_get(
        kiln_compile_file(dev, support_write_file(folder, "k.cu", "__global__ void k() {}"), NULL), "k"));
    CHECK(chdir(folder) == 0);
    options.flags = LIST("-w; touch made");
    CHECK(!kiln_kernel_get(kiln_compile(dev, "__global__ void k() {}", &options), "k"));
    CHECK(access("made", F_OK) != 0);
}

/* ---- The cache ---- */

static void another_kiln_processor_or_compiler_misses(void) {
    misses_once();
    kiln__build_id[0] = 'O';
    misses_once();
    if (run.fake) {
        run.fake->arch = 80;
        misses_once();
    }
    if (!is_cpu())
        return;
    other_features = 1;
    misses_once();
    const char *script = support_path(use_script(), "g++");
    misses_once();
    CHECK(utimensat(AT_FDCWD, script, (struct timespec[]){{1, 0}, {1, 0}}, 0) == 0);
    misses_once();
}

static bool flip_a_bit(void *unused, const char *path) {
    char byte = 0;
    int file = open(path, O_RDWR);
    CHECK(!unused && pread(file, &byte, 1, 3) == 1 && pwrite(file, &(char){byte ^ 1}, 1, 3) == 1);
    return close(file) == 0;
}

static void a_damaged_entry_is_compiled_again(void) {
    const char *folder = new_folder("cache");
    setenv("KILN_CACHE_DIR", folder, 1);
    misses_once();
    kiln__path_glob(support_path(folder, "*/*.entry"), flip_a_bit, NULL);
    misses_once();
}

static bool count_own_compiles(void *unused) {
    (void)unused;
    alarm(600);
    _exit(compiles_for("new_kernel") & 0xFF);
}

/* The clock stands still, so that no waiter loses patience on a busy machine. */
static void many_processes_compile_once_on_a_cold_cache(void) {
    enum { PROCESSES = 32 };
    needs(is_cpu());
    setenv("KILN_CACHE_DIR", new_folder("cache"), 1);
    clock_speed = 0;
    for (int i = 0; i < PROCESSES; i++)
        support_start_child(count_own_compiles, NULL);
    int compiles = 0, status;
    for (int i = 0; i < PROCESSES; i++) {
        CHECK(wait(&status) > 0 && WIFEXITED(status));
        compiles += WEXITSTATUS(status);
    }
    CHECK(compiles == 1);
}

#define CASE(body)                                                                                           \
    { #body, in_child, NULL, NULL, (void *)body }

int main(int argc, char **argv) {
    run = typical_prepare(argc > 1 ? argv[1] : "cpu");
    const struct CMUnitTest tests[] = {
        CASE(a_plain_host_works),
        CASE(signals_interrupt_every_call),
        CASE(the_host_ignores_its_children),
        CASE(the_host_reaps_every_child),
        CASE(the_standard_streams_are_closed),
        CASE(no_folder_allows_execution),
        CASE(there_is_no_home_and_no_temporary_folder),
        CASE(the_locale_has_a_decimal_comma),
        CASE(each_call_is_a_fresh_threads_first),
        CASE(forks_catch_other_threads_anywhere),
        CASE(any_thread_may_exit_with_a_compile_in_flight),
        CASE(after_a_fatal_fault_each_call_gives_the_first_error),
        CASE(a_compiler_that_breaks_is_named_and_tried_again),
        CASE(a_compiler_that_hangs_does_not_hold_up_an_exit),
        CASE(no_shell_reads_a_path_or_a_flag),
        CASE(another_kiln_processor_or_compiler_misses),
        CASE(a_damaged_entry_is_compiled_again),
        CASE(many_processes_compile_once_on_a_cold_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
