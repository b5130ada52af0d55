/* Text, arenas, tables, failures, the log and embedded files. */
#include "support/children.h"

#include "base/arena.h"
#include "base/embedded.h"
#include "base/log.h"
#include "base/system.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static void text_grows_at_every_length(void **state) {
    (void)state;
    for (int width = 1; width < 600; width++) {
        kiln__text text = {0};
        kiln__text_add(&text, "<");
        kiln__text_printf(&text, "%*d", width, 7);
        kiln__text_add(&text, ">");
        assert_int_equal(text.length, width + 2);
        assert_int_equal(strlen(text.data), text.length);
        assert_string_equal(text.data + width, "7>");
        kiln__text_free(&text);
    }
    char *empty = kiln__text_take(&(kiln__text){0});
    assert_string_equal(empty, "");
    free(empty);
}

static void running_out_of_memory_sticks(void **state) {
    (void)state;
    kiln__text text = {0};
    assert_false(kiln__text_reserve(&text, SIZE_MAX));
    kiln__text_add(&text, "later");
    assert_int_equal(kiln__text_status(&text), KILN_ERROR_MEMORY);
    assert_null(kiln__text_take(&text));
    assert_error_has("out of memory");
}

static void arenas_zero_align_and_grow(void **state) {
    (void)state;
    kiln__arena arena = {0};
    size_t *items = NULL;
    for (size_t i = 0; i < 2000; i++) {
        items = kiln__arena_grow(&arena, items, i, sizeof *items);
        items[i] = i;
        char *other = KILN__NEW(&arena, char, i + 1);
        assert_int_equal((uintptr_t)other % alignof(max_align_t), 0);
        assert_int_equal(other[0] | other[i], 0);
        memset(other, 1, i + 1);
    }
    for (size_t i = 0; i < 2000; i++)
        assert_int_equal(items[i], i);
    assert_null(kiln__arena_alloc(&arena, SIZE_MAX / 2, 4));
    kiln__arena_free(&arena);
}

static void an_arena_escapes(void **state) {
    (void)state;
    static jmp_buf escape;
    static kiln__arena arena = {.escape = &escape};
    if (setjmp(escape) == 0) {
        kiln__arena_alloc(&arena, SIZE_MAX, 2);
        fail();
    }
    assert_int_equal(kiln__last_status(), KILN_ERROR_MEMORY);
}

static void digest_parts_do_not_run_together(void **state) {
    (void)state;
    kiln__digest zero = {0, 0};
    kiln__digest a_bc = kiln__digest_add(kiln__digest_add(zero, "a", 1), "bc", 2);
    assert_false(kiln__digest_equal(a_bc, kiln__digest_add(kiln__digest_add(zero, "ab", 2), "c", 1)));
    assert_false(kiln__digest_equal(a_bc, kiln__digest_add(kiln__digest_add(zero, "bc", 2), "a", 1)));
    assert_false(kiln__digest_equal(a_bc, kiln__digest_add(a_bc, "", 0)));
}

static void a_table_behaves_as_an_array(void **state) {
    (void)state;
    enum { KEYS = 300 };
    void *expected[KEYS] = {0};
    kiln__table table = {0};
    size_t count = 0;
    unsigned seed = 1;
    for (int step = 0; step < 50000; step++) {
        int number = rand_r(&seed) % KEYS;
        kiln__digest key = kiln__digest_of(&number, sizeof number);
        assert_ptr_equal(kiln__table_get(&table, key), expected[number]);
        count -= expected[number] != NULL;
        if (rand_r(&seed) % 2) {
            assert_ptr_equal(kiln__table_remove(&table, key), expected[number]);
            expected[number] = NULL;
        } else {
            expected[number] = &expected[step % KEYS];
            assert_ok(kiln__table_put(&table, key, expected[number]));
            count++;
        }
        assert_int_equal(table.count, count);
    }
    kiln__table_free(&table);
}

static void failures_keep_long_messages(void **state) {
    (void)state;
    kiln__fail(KILN_ERROR_COMPILE, "%*s", 1000000, "end");
    kiln__failure *saved = kiln__failure_save();
    kiln__fail(KILN_ERROR_FILE, "in k: %s", kiln_error());
    assert_int_equal(strlen(kiln_error()), 1000006);
    assert_int_equal(kiln__fail_null("call"), KILN_ERROR_FILE);
    assert_int_equal(kiln__failure_raise(saved), KILN_ERROR_COMPILE);
    kiln__failure_release(saved);
    assert_string_equal(kiln_error() + 999997, "end");
}

static bool log_to(void *path) {
    if (!freopen(path, "w", stderr))
        return false;
    setenv("KILN_LOG", "compile, plan,lunch", 1);
    kiln__log_configure();
    kiln__log(KILN__LOG_COMPILE, "k %d", 1);
    kiln__log(KILN__LOG_CACHE, "hidden");
    kiln__log(KILN__LOG_PLAN, "p");
    return true;
}

static void the_log_prints_chosen_topics(void **state) {
    (void)state;
    const char *path = support_path(support_temp_dir(), "log");
    assert_in_child(log_to, (void *)path);
    kiln__text log = {0};
    assert_ok(kiln__file_read(path, &log));
    assert_contains(log.data, "no topic 'lunch'");
    assert_contains(log.data, "\nkiln: compile k 1\nkiln: plan p\n");
    kiln__text_free(&log);
}

static void embedded_files_match_their_sources(void **state) {
    (void)state;
    assert_non_null(kiln__embedded_find("kiln/fault.h"));
    assert_null(kiln__embedded_find("kiln/fault"));
    for (size_t i = 0; i < kiln__embedded_count; i++) {
        const kiln__embedded *file = &kiln__embedded_files[i];
        kiln__text source = {0};
        assert_ptr_equal(kiln__embedded_find(file->path), file);
        assert_ok(kiln__file_read(support_path("kernels", file->path), &source));
        assert_int_equal(file->length, source.length);
        assert_string_equal(file->text, source.data);
        kiln__text_free(&source);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_grows_at_every_length),         cmocka_unit_test(running_out_of_memory_sticks),
        cmocka_unit_test(arenas_zero_align_and_grow),         cmocka_unit_test(an_arena_escapes),
        cmocka_unit_test(digest_parts_do_not_run_together),   cmocka_unit_test(a_table_behaves_as_an_array),
        cmocka_unit_test(failures_keep_long_messages),        cmocka_unit_test(the_log_prints_chosen_topics),
        cmocka_unit_test(embedded_files_match_their_sources),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
