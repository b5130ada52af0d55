/* Compile servers, with the real NVRTC and no driver: they give what the host would, and leave it alone. */
#include "support/children.h"
#include "support/kernels.h"

#include "backend/cuda/compiler.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const char GOOD[] = "#include \"h.h\"\n__global__ void k(int *p) { int unused; *p = H; }\n";
static kiln__cuda_compiler compiler;

typedef struct outcome {
    kiln_status status;
    kiln__digest image, log;
} outcome;

static outcome compile(const char *text) {
    kiln__unit unit = {.name = "k.cu",
                       .text = text,
                       .cacheable = true,
                       .header_count = 1,
                       .headers = (kiln__source_file[]){{"h.h", "enum { H = 7 };"}}};
    kiln__build build = {.unit = &unit, .kernel_count = 1, .kernels = LIST("k")};
    kiln__text image = {0}, log = {0};
    outcome o = {.status = kiln__cuda_compile(&compiler, &build, &image, &log)};
    o.image = kiln__digest_of(kiln__text_string(&image), image.length);
    o.log = kiln__digest_of(kiln__text_string(&log), log.length);
    kiln__text_free(&image);
    kiln__text_free(&log);
    return o;
}

/* Whether a compile gives the same alone as behind `ahead` others. */
static bool same_behind(int ahead, const char *text, kiln_status status) {
    outcome alone = compile(text);
    compiler.in_flight += ahead;
    compiler.in_host++;
    outcome behind = compile(text);
    compiler.in_host--;
    compiler.in_flight -= ahead;
    return alone.status == status && behind.status == status &&
           kiln__digest_equal(alone.image, behind.image) && kiln__digest_equal(alone.log, behind.log);
}

static bool same_in_a_crowd(void) { return same_behind(KILN__CUDA_CROWD, GOOD, KILN_OK); }

static int idle_servers(void) {
    int count = 0;
    for (int i = 0; i < KILN__MOST_SERVERS; i++)
        count += compiler.servers.idle[i] != NULL;
    return count;
}

static int first_socket(void) { return atomic_load(&compiler.servers.idle[0])->socket; }

static bool has_no_child(int options) { return waitpid(-1, NULL, WNOHANG | options) == -1; }

static bool hangs_up(int file, int seconds) {
    struct pollfd watched = {file, POLLIN, 0};
    return poll(&watched, 1, seconds * 1000) == 1 && (watched.revents & POLLHUP);
}

static int open_compiler(void **state) {
    (void)state;
    compiler = (kiln__cuda_compiler){0};
    return (int)kiln__cuda_compiler_open(&compiler, 90, KILN__NEWEST_TOOLKIT,
                                         &(kiln__traits){.target = "sm_90"});
}

static int close_compiler(void **state) {
    (void)state;
    kiln__cuda_compiler_close(&compiler);
    return 0;
}

static void a_server_starts_only_in_a_crowd_and_gives_the_same(void **state) {
    (void)state;
    assert_true(same_behind(KILN__CUDA_CROWD - 1, GOOD, KILN_OK));
    assert_int_equal(idle_servers(), 0);
    assert_true(same_in_a_crowd());
    assert_true(same_behind(1, "__global__ void k() { missing(); }", KILN_ERROR_COMPILE));
    assert_true(same_in_a_crowd());
    assert_int_equal(idle_servers(), 1);
}

static void an_idle_server_ends_and_is_replaced(void **state) {
    (void)state;
    assert_true(same_in_a_crowd());
    assert_true(hangs_up(first_socket(), 20 * KILN__SERVER_IDLE_SECONDS));
    assert_true(same_behind(1, GOOD, KILN_OK));
    assert_int_equal(idle_servers(), 0);
    assert_true(same_in_a_crowd());
    assert_int_equal(idle_servers(), 1);
}

static void a_server_that_cannot_work_is_not_tried_again(void **state) {
    (void)state;
    const kiln__server_program broken = {kiln__span_of("no executable"), LIST("broken")};
    kiln__text request = {0}, reply = {0};
    assert_true(kiln__text_extend(&request, 4 << 20) != NULL); /* more than a socket holds */
    memset(request.data, 0, request.length);
    assert_false(kiln__servers_ask(&compiler.servers, &broken, &request, &reply));
    kiln__text_free(&request);
    assert_true(same_in_a_crowd());
    assert_int_equal(idle_servers(), 0);
}

static volatile sig_atomic_t signals;
static void count_signal(int number) { signals += number != 0; }

static void the_host_sees_no_child_signal_or_held_file(void **state) {
    (void)state;
    void (*const handlers[])(int) = {count_signal, SIG_IGN, SIG_DFL};
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++) {
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = handlers[i]}, NULL);
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        assert_true(same_in_a_crowd());
        close(ends[1]);
        assert_true(hangs_up(ends[0], 0));
        close(ends[0]);
        assert_true(has_no_child(0));

        int socket = first_socket();
        assert_int_equal(fcntl(socket, F_GETFD), FD_CLOEXEC);
        kiln__servers_close(&compiler.servers);
        assert_int_equal(fcntl(socket, F_GETFD), -1);
        assert_true(has_no_child(__WALL));
    }
    assert_int_equal(signals, 0);
}

/* The host stands for a first process that reaps nothing, since any orphan would come to it. */
static void no_zombie_is_left_where_nothing_reaps(void **state) {
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    if (syscall(SYS_close_range, ~0U, ~0U, 0) == 0)
        the_host_sees_no_child_signal_or_held_file(state);
    assert_true(same_in_a_crowd());
    kiln__servers_close(&compiler.servers);
    assert_true(has_no_child(__WALL));
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

static void *compile_good(void *result) {
    *(outcome *)result = compile(GOOD);
    return NULL;
}

static void many_threads_share_the_servers(void **state) {
    (void)state;
    enum { THREADS = KILN__CUDA_CROWD + 4 };
    outcome wanted = compile(GOOD), got[THREADS];
    pthread_t threads[THREADS];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < THREADS; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, compile_good, &got[i]), 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        for (int i = 0; i < THREADS; i++)
            assert_true(got[i].status == KILN_OK && kiln__digest_equal(got[i].image, wanted.image));
    }
    assert_false(compiler.servers.refused);
    assert_int_equal(compiler.in_flight + compiler.in_host, 0);
}

int main(void) {
    int missing = open_compiler(NULL);
    close_compiler(NULL);
    if (missing || getpid() == 1) {
        print_message("skipped: %s\n", missing ? kiln_error() : "the first process starts no servers");
        return 77;
    }
#define WITH_COMPILER(test) cmocka_unit_test_setup_teardown(test, open_compiler, close_compiler)
    const struct CMUnitTest tests[] = {
        WITH_COMPILER(a_server_starts_only_in_a_crowd_and_gives_the_same),
        WITH_COMPILER(an_idle_server_ends_and_is_replaced),
        WITH_COMPILER(a_server_that_cannot_work_is_not_tried_again),
        WITH_COMPILER(the_host_sees_no_child_signal_or_held_file),
        WITH_COMPILER(no_zombie_is_left_where_nothing_reaps),
        WITH_COMPILER(many_threads_share_the_servers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
