/* The disk cache by itself: damage, sharing, missing homes, growth and trust. */
#include "support/children.h"

#include "base/store.h"
#include "base/system.h"
#include "base/thread.h"
#include "cache/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { NOBODY = 65534, BLOCK = KILN__CACHE_BLOCK, HOUR = 3600 };

static kiln__cache *cache;
static const char *root;

static void reopen_with(const char *variable, const char *value) {
    if (value)
        setenv(variable, value, 1);
    else
        unsetenv(variable);
    kiln__cache_close(cache);
    cache = kiln__cache_open();
    assert_made(cache);
}

static int set_up(void **state) {
    (void)state;
    root = support_temp_dir();
    unsetenv("KILN_CACHE_SIZE");
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", root, 1);
    reopen_with("KILN_CACHE_DIR", support_path(root, "a b/é"));
    return 0;
}

static kiln__digest key(int number) { return kiln__digest_of(&number, sizeof number); }

static const char *name_of(int number, const char *suffix) {
    static char name[64];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64 "%s", key(number).high, key(number).low, suffix);
    return name;
}

static const char *entry(int number) { return support_path(cache->folder, name_of(number, ".entry")); }

typedef struct blob {
    char bytes[100];
} blob;

static blob blob_of(int number) {
    blob made;
    for (size_t i = 0; i < sizeof made.bytes; i++)
        made.bytes[i] = (char)(number * i);
    return made;
}

static void put(int number) {
    blob made = blob_of(number);
    kiln__cache_put(cache, key(number), (kiln__span){made.bytes, sizeof made.bytes});
}

/* A hit with the wrong bytes ends the program, also in a child or on a thread. */
static bool hits(int number) {
    kiln__text got = {0};
    blob wanted = blob_of(number);
    bool hit = kiln__cache_get(cache, key(number), &got);
    if (hit ? got.length != sizeof wanted || memcmp(got.data, wanted.bytes, got.length) != 0 : got.length > 0)
        abort();
    kiln__text_free(&got);
    return hit;
}

static void age(const char *path, time_t seconds) {
    struct timespec then = {time(NULL) - seconds, 0};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

static void assert_rebuilt(int number) {
    assert_false(hits(number));
    put(number);
    assert_true(hits(number));
}

static void entries_come_back(void **state) {
    (void)state;
    assert_false(hits(1));
    assert_rebuilt(1);
    assert_true(hits(1));
    assert_false(hits(2));

    kiln__text empty = {0};
    kiln__cache_put(cache, key(3), (kiln__span){"", 0});
    assert_true(kiln__cache_get(cache, key(3), &empty));
    assert_int_equal(empty.length, 0);
    kiln__text_free(&empty);
}

static void damaged_entries_are_rebuilt(void **state) {
    (void)state;
    put(1);
    kiln__text sound = {0};
    assert_ok(kiln__file_read(entry(1), &sound));
    for (size_t at = 0; at < sound.length; at++) {
        support_write_bytes(cache->folder, name_of(1, ".entry"), sound.data, at);
        assert_rebuilt(1);
        sound.data[at] ^= (char)(1 << at % 8);
        support_write_bytes(cache->folder, name_of(1, ".entry"), sound.data, sound.length);
        sound.data[at] ^= (char)(1 << at % 8);
        assert_rebuilt(1);
    }
    support_write_bytes(cache->folder, name_of(2, ".entry"), sound.data, sound.length);
    assert_rebuilt(2);
    kiln__text_free(&sound);

    assert_int_equal(mkdir(entry(3), 0700), 0);
    support_write_file(entry(3), "inside", "x");
    assert_rebuilt(3);
    assert_int_equal(mkfifo(entry(4), 0600), 0);
    assert_rebuilt(4);
}

/* Builds as the runtime does, and counts each build in a file. */
static bool fetch_or_build(void *builds) {
    if (hits(1))
        return true;
    kiln__cache_claim *claim = kiln__cache_claim_take(cache, key(1));
    if (!hits(1)) {
        kiln__store_tally_add(builds, 1);
        kiln__sleep(0.05);
        put(1);
    }
    kiln__cache_claim_drop(claim);
    return hits(1);
}

static void many_processes_build_once(void **state) {
    (void)state;
    void *builds = (void *)support_path(root, "builds");
    pid_t children[32];
    for (size_t i = 0; i < 32; i++)
        children[i] = support_start_child(fetch_or_build, builds);
    for (size_t i = 0; i < 32; i++)
        assert_true(support_child_passed(children[i]));
    assert_int_equal(kiln__store_tally_add(builds, 0), 1);
}

static bool die_while_writing(void *unused) {
    (void)unused;
    if (kiln__cache_claim_take(cache, key(1)))
        free(kiln__file_stage(entry(1), 1, &(kiln__span){"half", 4}, true));
    return raise(SIGKILL) == 0;
}

static bool count_and_age(void *count, const char *path) {
    age(path, 2 * HOUR);
    return ++*(int *)count;
}

static int age_leavings(void) {
    int count = 0;
    kiln__path_glob(support_path(cache->folder, KILN__STAGED_PREFIX "*"), count_and_age, &count);
    kiln__path_glob(support_path(cache->folder, "*.lock"), count_and_age, &count);
    return count;
}

static void a_killed_writer_blocks_nobody(void **state) {
    (void)state;
    assert_false(support_child_passed(support_start_child(die_while_writing, NULL)));
    kiln__cache_prune(cache, cache->limit);
    assert_int_equal(age_leavings(), 2); /* they were too young to go */

    kiln__cache_claim *claim = kiln__cache_claim_take(cache, key(1));
    assert_non_null(claim);
    assert_rebuilt(1);
    kiln__cache_claim_drop(claim);
    kiln__cache_prune(cache, cache->limit);
    assert_int_equal(age_leavings(), 0);
    assert_true(hits(1));
}

static void a_live_holder_is_waited_for_only_so_long(void **state) {
    (void)state;
    bool contended;
    kiln__file_lock *lock = kiln__file_lock_take(support_path(root, "lock"), 0, &contended);
    assert_non_null(lock);
    assert_null(kiln__file_lock_take(support_path(root, "lock"), 0.01, &contended));
    assert_true(contended);
    kiln__file_lock_drop(lock);
}

static bool put_on_a_full_disk(void *unused) {
    (void)unused;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, 10});
    kiln__fail(KILN_ERROR_INDEX, "earlier");
    put(1);
    return !hits(1) && !strcmp(kiln_error(), "earlier");
}

static void a_failed_write_leaves_nothing(void **state) {
    (void)state;
    assert_in_child(put_on_a_full_disk, NULL);
    assert_int_equal(age_leavings(), 0);
    assert_rebuilt(1);
}

static void the_folder_follows_the_environment(void **state) {
    (void)state;
    reopen_with("KILN_CACHE_DIR", "~/mine");
    assert_string_equal(cache->folder, support_path(root, "mine/kiln-v1"));
    reopen_with("KILN_CACHE_DIR", "relative");
    assert_int_equal(cache->folder[0], '/');
    reopen_with("KILN_CACHE_DIR", "");
    assert_string_equal(cache->folder, support_path(root, ".cache/kiln/kiln-v1"));
    assert_rebuilt(1);
    reopen_with("XDG_CACHE_HOME", "relative");
    assert_true(hits(1));
    reopen_with("XDG_CACHE_HOME", support_path(root, "xdg"));
    assert_string_equal(cache->folder, support_path(root, "xdg/kiln/kiln-v1"));
}

static void no_home_means_no_cache(void **state) {
    (void)state;
    unsetenv("KILN_CACHE_DIR");
    const char *homes[] = {NULL, "", support_path(root, "missing"), support_write_file(root, "file", "")};
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++) {
        reopen_with("HOME", homes[i]);
        assert_null(kiln__cache_claim_take(cache, key(1)));
        put(1);
        assert_false(hits(1));
        kiln__cache_prune(cache, 0);
        assert_int_equal(kiln__cache_measure(cache).entries, 0);
    }
    assert_int_not_equal(access(homes[2], F_OK), 0);
}

/* The superuser can write anywhere, so it becomes another user first. */
static bool use_read_only(void *unused) {
    (void)unused;
    if (chdir(cache->folder) != 0 || (geteuid() == 0 && setuid(NOBODY) != 0))
        return false;
    free(cache->folder);
    cache->folder = strdup(".");
    kiln__cache_claim_drop(kiln__cache_claim_take(cache, key(2)));
    put(2);
    return hits(1) && !hits(2);
}

static void a_read_only_cache_hits(void **state) {
    (void)state;
    put(1);
    assert_int_equal(chmod(entry(1), 0444) | chmod(cache->folder, 0555), 0);
    assert_in_child(use_read_only, NULL);
    chmod(cache->folder, 0700);
}

static void sizes_are_read_as_people_write_them(void **state) {
    (void)state;
    const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {
        {"", 1 << 30},    {"12345", 12345},   {"64k", 64 << 10}, {"500M", 500 << 20}, {" 1.5 GiB\r", 3 << 29},
        {"2mb", 2 << 20}, {"1T", 1ULL << 40}, {"lots", 1 << 30}, {"-1", 1 << 30},     {"1,5G", 1 << 30},
        {"0", 0}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        reopen_with("KILN_CACHE_SIZE", sizes[i].text);
        assert_int_equal(cache->limit, sizes[i].bytes);
    }
    put(1);
    assert_false(hits(1));
}

static void growth_is_bounded_and_spares_hot_entries(void **state) {
    (void)state;
    reopen_with("KILN_CACHE_SIZE", "80K");
    put(0);
    const char *foreign[] = {
        support_write_file(cache->folder, "notes.entry", "mine"),
        support_write_file(cache->folder, name_of(1, ".txt"), "mine"),
        support_write_file(support_path(cache->folder, ".."), name_of(1, ".entry"), "mine")};
    for (int i = 1; i < 200; i++) {
        age(foreign[i % 3], 9 * HOUR);
        age(entry(0), 5 * HOUR);
        assert_true(hits(0));
        put(i);
        age(entry(i), HOUR - i);
        if (i % 70 == 0)
            unlink(support_path(cache->folder, "tally"));
        assert_in_range(kiln__cache_measure(cache).bytes, BLOCK, 80 << 10);
    }
    assert_true(hits(199) && hits(190) && !hits(1));

    static const char huge[81 << 10];
    kiln__cache_put(cache, key(-1), (kiln__span){huge, sizeof huge});
    assert_true(!hits(-1) && hits(0));

    kiln__cache_prune(cache, 0);
    assert_int_equal(kiln__cache_measure(cache).entries, 0);
    for (size_t i = 0; i < 3; i++)
        assert_true(kiln__file_exists(foreign[i]));
}

static void a_put_under_the_limit_lists_nothing(void **state) {
    (void)state;
    put(0);
    const char *abandoned = support_write_file(cache->folder, KILN__STAGED_PREFIX "0", "");
    age(abandoned, 2 * HOUR);
    for (int i = 1; i < 50; i++)
        put(i);
    assert_true(kiln__file_exists(abandoned)); /* a listing would have swept it */
}

static void what_others_could_write_is_not_loaded(void **state) {
    (void)state;
    mode_t mask = umask(0);
    put(1);
    umask(mask);
    struct stat folder, file;
    assert_int_equal(stat(cache->folder, &folder) | stat(entry(1), &file), 0);
    assert_int_equal((folder.st_mode | file.st_mode) & 077, 0);

    chmod(entry(1), 0620);
    assert_rebuilt(1);
    chmod(entry(1), 0602);
    assert_rebuilt(1);
    chmod(cache->folder, 0777);
    assert_rebuilt(1);

    const char *elsewhere = support_path(root, "elsewhere");
    assert_int_equal(rename(entry(1), elsewhere), 0);
    assert_int_equal(symlink(elsewhere, entry(1)), 0);
    assert_rebuilt(1);
    assert_true(kiln__file_exists(elsewhere));
}

static void what_others_own_is_not_loaded(void **state) {
    (void)state;
    put(1);
    if (chown(entry(1), NOBODY, NOBODY) != 0)
        skip();
    assert_rebuilt(1);
    assert_int_equal(chown(cache->folder, NOBODY, NOBODY), 0);
    put(2);
    assert_false(hits(1) || kiln__file_exists(entry(2)));
}

static void *churn(void *first) {
    for (int i = 0; i < 100; i++) {
        int number = (*(int *)first + i) % 60;
        kiln__cache_claim *claim = kiln__cache_claim_take(cache, key(number));
        if (!hits(number))
            put(number);
        kiln__cache_claim_drop(claim);
    }
    return NULL;
}

static void threads_share_a_small_cache(void **state) {
    (void)state;
    reopen_with("KILN_CACHE_SIZE", "80K");
    pthread_t threads[4];
    int firsts[] = {0, 0, 20, 40};
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &firsts[i]), 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    put(100);
    assert_in_range(kiln__cache_measure(cache).bytes, BLOCK, (80 << 10) + 4 * BLOCK);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(entries_come_back),
        TEST(damaged_entries_are_rebuilt),
        TEST(many_processes_build_once),
        TEST(a_killed_writer_blocks_nobody),
        TEST(a_live_holder_is_waited_for_only_so_long),
        TEST(a_failed_write_leaves_nothing),
        TEST(the_folder_follows_the_environment),
        TEST(no_home_means_no_cache),
        TEST(a_read_only_cache_hits),
        TEST(sizes_are_read_as_people_write_them),
        TEST(growth_is_bounded_and_spares_hot_entries),
        TEST(a_put_under_the_limit_lists_nothing),
        TEST(what_others_could_write_is_not_loaded),
        TEST(what_others_own_is_not_loaded),
        TEST(threads_share_a_small_cache),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    kiln__cache_close(cache);
    return failures;
}
