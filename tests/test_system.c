/* Files, processes and libraries, also in hosts with odd habits, and what survives a fork or an exit. */
#include "support/children.h"

#include "base/outputs.h"
#include "base/system.h"
#include "base/thread.h"
#include "base/workers.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void assert_file_is(const char *path, const char *text) {
    kiln__text contents = {0};
    assert_ok(kiln__file_read(path, &contents));
    assert_string_equal(contents.data, text);
    kiln__text_free(&contents);
}

static void file_errors_name_the_path_and_cause(void **state) {
    (void)state;
    const char *dir = support_temp_dir();
    kiln__text text = {0};
    assert_int_equal(kiln__file_read(support_path(dir, "absent"), &text), KILN_ERROR_FILE);
    assert_error_has("absent: No such file");
    assert_int_equal(kiln__file_read(dir, &text), KILN_ERROR_FILE);
    assert_error_has("Is a directory");
    assert_int_equal(kiln__file_publish(support_path(dir, "no/file"), 0, NULL, true), KILN_ERROR_FILE);
    assert_error_has("no/file");
    kiln__text_free(&text);
}

static bool count_match(void *count, const char *path) { return path && ++*(int *)count; }

static void outputs_change_together_or_not_at_all(void **state) {
    (void)state;
    const char *dir = support_temp_dir();
    const char *old = support_write_file(dir, "old", "before"), *fresh = support_path(dir, "fresh");
    char too_long[400] = "";
    memset(too_long, 'x', sizeof too_long - 1); /* can be staged, and fails only at the rename */
    kiln__output outputs[] = {
        {old, {"a", 1}, {"b", 1}}, {fresh, {"", 0}, {"c", 1}}, {.path = support_path(dir, too_long)}};
    assert_int_equal(chmod(old, 0640), 0);
    assert_int_equal(kiln__outputs_replace(3, outputs), KILN_ERROR_FILE);
    assert_file_is(old, "before");
    assert_false(kiln__file_exists(fresh));

    assert_ok(kiln__outputs_replace(2, outputs));
    assert_file_is(old, "ab");
    assert_file_is(fresh, "c");
    struct stat about;
    assert_int_equal(stat(old, &about), 0);
    assert_int_equal(about.st_mode & 0777, 0640);
    int leavings = 0;
    kiln__path_glob(support_path(dir, KILN__STAGED_PREFIX "*"), count_match, &leavings);
    assert_int_equal(leavings, 0);
}

static void outputs_follow_links(void **state) {
    (void)state;
    const char *dir = support_temp_dir();
    assert_int_equal(symlink("target", support_path(dir, "link")), 0);
    char *by_link = kiln__output_resolve(support_path(dir, "link"));
    char *direct = kiln__output_resolve(support_path(dir, "./target"));
    assert_string_equal(by_link, direct);
    free(by_link);
    free(direct);
    assert_null(kiln__output_resolve(dir));
    assert_null(kiln__output_resolve(support_path(dir, "absent/file")));
    assert_null(kiln__output_resolve(""));
}

static bool runs_a_program(void) {
    const char *argv[] = {"sh", "-c", "cat; printf \"$LC_ALL $0\"; printf ' err' >&2; exit 3", "a;$b", NULL};
    kiln__text output = {0};
    int code;
    bool right = kiln__process_run(argv, 30, &output, &code) == KILN_OK && code == 3 &&
                 !strcmp(kiln__text_string(&output), "C a;$b err");
    kiln__text_free(&output);
    return right;
}

static bool reports(const char *program, const char *script, double seconds, const char *message) {
    kiln__text output = {0};
    int code;
    kiln_status status =
        kiln__process_run((const char *[]){program, "-c", script, NULL}, seconds, &output, &code);
    kiln__text_free(&output);
    return status != KILN_OK && strstr(kiln_error(), message);
}

static void reap_all(int number) {
    (void)number;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

static bool run_programs_in(void *habit) {
    setenv("LC_ALL", "de_DE.UTF-8", 1);
    if (!strcmp(habit, "ignores children"))
        signal(SIGCHLD, SIG_IGN);
    if (!strcmp(habit, "reaps children"))
        signal(SIGCHLD, reap_all);
    for (int stream = 0; stream < 3 && !strcmp(habit, "has no streams"); stream++)
        close(stream);
    return runs_a_program() && reports("kiln-no-such-program", "", 30, "cannot run kiln-no-such-program") &&
           reports("sh", "kill -9 $$", 30, "killed by signal 9") &&
           reports("sh", "sleep 100", 0.1, "stopped after");
}

static void programs_run_in_any_host(void **state) {
    (void)state;
    assert_in_child(run_programs_in, "is plain");
    assert_in_child(run_programs_in, "ignores children");
    assert_in_child(run_programs_in, "reaps children");
    assert_in_child(run_programs_in, "has no streams");
}

static void long_output_is_kept_whole(void **state) {
    (void)state;
    kiln__text output = {0};
    int code;
    assert_ok(
        kiln__process_run((const char *[]){"head", "-c", "1000000", "/dev/zero", NULL}, 30, &output, &code));
    assert_int_equal(output.length, 1000000);
    kiln__text_free(&output);
}

static void each_load_is_a_library_of_its_own(void **state) {
    (void)state;
    const char *dir = support_temp_dir(), *object = support_path(dir, "a.so");
    const char *argv[] = {
        "cc", "-shared", "-fPIC", "-o", object, support_write_file(dir, "a.c", "int n = 7;"), NULL};
    kiln__text output = {0}, image = {0};
    int code;
    assert_ok(kiln__process_run(argv, 60, &output, &code));
    assert_ok(kiln__file_read(object, &image));

    kiln__library *libraries[20];
    for (size_t i = 0; i < 20; i++) {
        libraries[i] = kiln__library_load(image.data, image.length, NULL);
        assert_made(libraries[i]);
        int *n = kiln__library_symbol(libraries[i], "n");
        assert_int_equal((*n)++, 7);
    }
    for (size_t i = 0; i < 20; i++)
        kiln__library_close(libraries[i]);
    assert_null(kiln__library_load("rubbish", 7, NULL));
    assert_error_has("cannot load");
    kiln__text_free(&output);
    kiln__text_free(&image);
}

static atomic_int finished;

static void slow_job(void *unused) {
    (void)unused;
    kiln__sleep(0.05);
    finished++;
}

static void member(void *context, int rank) { ((int *)context)[rank] = 1; }

static bool work_after_fork(void *workers) {
    int ran[2] = {0, 0};
    kiln__team_run(2, member, ran);
    finished = 0;
    kiln_status status = kiln__workers_submit(workers, slow_job, NULL);
    kiln__workers_free(workers);
    return status == KILN_OK && finished == 1 && ran[0] && ran[1];
}

static void a_forked_child_can_work(void **state) {
    (void)state;
    int ran[2];
    kiln__team_run(2, member, ran);
    kiln__workers *workers = kiln__workers_new();
    assert_ok(kiln__workers_submit(workers, slow_job, NULL));
    kiln__sleep(0.02); /* a sanitizer cannot fork safely while a thread is starting */
    assert_in_child(work_after_fork, workers);
    kiln__workers_free(workers);
}

/* Stands for a compiler's destructor, registered after kiln's own handler. */
static void end_by_whether_finished(void) { _exit(finished == 1 ? 0 : 1); }

static bool exit_during_job(void *unused) {
    (void)unused;
    finished = 0;
    kiln__workers_submit(kiln__workers_new(), slow_job, NULL);
    atexit(end_by_whether_finished);
    exit(1);
}

static void *submit_for_ever(void *workers) {
    while (kiln__workers_submit(workers, slow_job, NULL) == KILN_OK)
        kiln__sleep(0.01);
    return NULL;
}

static void end_well(void) { _exit(0); }

static bool exit_beside_a_busy_thread(void *unused) {
    (void)unused;
    pthread_t thread;
    pthread_create(&thread, NULL, submit_for_ever, kiln__workers_new());
    kiln__sleep(0.05);
    atexit(end_well);
    exit(1);
}

static void exit_waits_for_jobs_before_any_handler(void **state) {
    (void)state;
    assert_in_child(exit_during_job, NULL);
    assert_in_child(exit_beside_a_busy_thread, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_errors_name_the_path_and_cause),
        cmocka_unit_test(outputs_change_together_or_not_at_all),
        cmocka_unit_test(outputs_follow_links),
        cmocka_unit_test(programs_run_in_any_host),
        cmocka_unit_test(long_output_is_kept_whole),
        cmocka_unit_test(each_load_is_a_library_of_its_own),
        cmocka_unit_test(exit_waits_for_jobs_before_any_handler),
        cmocka_unit_test(a_forked_child_can_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
