/* The .npy reader and writer, against files spelled out from the format's description. */
#include "support/support.h"

#include "support/npy.h"

#include <stdlib.h>
#include <string.h>

#define HEADER(descr, order, shape) "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static kiln__text file_of(int version, const char *dictionary, const void *data, size_t bytes) {
    size_t length = strlen(dictionary);
    char start[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0, (char)length, (char)(length >> 8),
                    0,      0};
    kiln__text file = {0};
    kiln__text_append(&file, start, version == 1 ? 10 : 12);
    kiln__text_add(&file, dictionary);
    kiln__text_append(&file, data, bytes);
    return file;
}

static whole_npy array;

static kiln_status read_bytes(const void *bytes, size_t count) {
    static const char *dir;
    dir = dir ? dir : support_temp_dir();
    free(array.data);
    return read_whole_npy(support_write_bytes(dir, "a.npy", bytes, count), &array);
}

static kiln_status read_file(int version, const char *dictionary, const void *data, size_t bytes) {
    kiln__text file = file_of(version, dictionary, data, bytes);
    kiln_status status = read_bytes(file.data, file.length);
    kiln__text_free(&file);
    return status;
}

static void versions_and_spellings_agree(void **state) {
    (void)state;
    const char *spellings[] = {HEADER("'<i2'", "False", "(2, 1)"), HEADER("'=i2'", "False", "(2L, 1L)"),
                               "{\"shape\":(2,1,),\"fortran_order\":False,\"descr\":\"<i2\"}  \r\n"};
    for (int version = 1; version <= 3; version++) {
        for (size_t i = 0; i < 3; i++) {
            assert_ok(read_file(version, spellings[i], "\1\0\0\1", 4));
            assert_string_equal(array.type, "int16_t");
            assert_true(array.shape.rank == 2 && array.shape.dims[0] == 2 && array.shape.dims[1] == 1);
            assert_memory_equal(array.data, ((int16_t[]){1, 256}), 4);
        }
    }
}

static void big_endian_words_are_turned(void **state) {
    (void)state;
    assert_ok(read_file(1, HEADER("'>f8'", "False", "()"), "\x3f\xf8\0\0\0\0\0\0", 8));
    assert_true(array.shape.rank == 0 && *(double *)array.data == 1.5);
    assert_ok(read_file(1, HEADER("'>c8'", "False", "(1,)"), "\x3f\x80\0\0\xc0\0\0\0", 8));
    assert_string_equal(array.type, "float2");
    assert_memory_equal(array.data, ((float[]){1, -2}), 8);
}

static void fortran_order_becomes_row_major(void **state) {
    (void)state;
    int32_t by_column[4][3][2];
    for (int i = 0; i < 24; i++)
        by_column[i % 4][i / 4 % 3][i / 12] = i;
    assert_ok(read_file(1, HEADER("'<i4'", "True", "(2, 3, 4)"), by_column, sizeof by_column));
    for (int i = 0; i < 24; i++)
        assert_int_equal(((int32_t *)array.data)[i], i);
}

static void empty_arrays_and_bools_are_read(void **state) {
    (void)state;
    assert_ok(read_file(1, HEADER("'<f4'", "True", "(3, 0)"), "", 0));
    assert_true(array.bytes == 0 && array.shape.dims[0] == 3);
    assert_ok(read_file(1, HEADER("'|b1'", "False", "(3,)"), "\0\1\2", 3));
    assert_memory_equal(array.data, "\0\1\1", 3);
}

static void what_cannot_be_read_is_named(void **state) {
    (void)state;
    const char *cases[][2] = {
        {HEADER("'<U1'", "False", "(1,)"), "unsupported dtype '<U1'"},
        {HEADER("'|O'", "False", "(1,)"), "unsupported dtype '|O'"},
        {HEADER("[('a', '<f4')]", "False", "(1,)"), "structured"},
        {HEADER("'<f4'", "False", "(1,1,1,1,1,1,1,1,1)"), "9 axes"},
        {HEADER("'<f4'", "False", "(-1,)"), "damaged"},
        {HEADER("'<f4'", "False", "(4294967296, 4294967296)"), "too large"},
        {HEADER("'<f4'", "False", "(99999999999999999999,)"), "damaged"},
        {HEADER("'<f4'", "False", "(1000000000000,)"), "cut short"},
        {HEADER("'<f2'", "False", "(1,)"), "more than one array"},
        {"{'descr': '<f4', 'shape': (1,)}", "damaged"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(read_file(1, cases[i][0], "abcd", 4), KILN_ERROR_FILE);
        assert_error_has("a.npy");
        assert_error_has(cases[i][1]);
    }
    assert_int_equal(read_file(4, "", "", 0), KILN_ERROR_FILE);
    assert_error_has("version 4.0");
    assert_int_equal(read_bytes("PK\3\4....", 8), KILN_ERROR_FILE);
    assert_error_has(".npz");
    assert_int_equal(read_bytes("1,2,3\n", 6), KILN_ERROR_FILE);
    assert_error_has("not a .npy file");
}

static void every_cut_is_refused_and_no_damage_misleads(void **state) {
    (void)state;
    kiln__text file = file_of(2, HEADER("'<f4'", "True", "(2, 1)"), "abcdefgh", 8);
    for (size_t at = 0; at < file.length; at++) {
        assert_int_equal(read_bytes(file.data, at), KILN_ERROR_FILE);
        assert_error_has(at ? "cut short" : "empty");
        char kept = file.data[at];
        for (const char *other = "'9)\xff"; *other; other++) {
            file.data[at] = *other;
            assert_true(read_bytes(file.data, file.length) != KILN_OK || array.bytes == 8);
        }
        file.data[at] = kept;
    }
    kiln__text_free(&file);
}

static void written_files_come_back(void **state) {
    (void)state;
    const kiln_shape shapes[] = {KILN_SHAPE(), KILN_SHAPE(1), KILN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1)};
    const char *spelled[] = {"'shape': (), }", "'shape': (1,), }", "'shape': (1, 1, 1, 1, 1, 1, 1, 1), }"};
    for (size_t i = 0; i < 3; i++) {
        kiln__text file = {0};
        assert_ok(kiln__npy_header("half", &shapes[i], &file));
        assert_true(file.length % 64 == 0 && file.data[file.length - 1] == '\n');
        assert_contains(file.data + 10, "{'descr': '<f2', 'fortran_order': False");
        assert_contains(file.data + 10, spelled[i]);
        kiln__text_add(&file, "ab");
        assert_ok(read_bytes(file.data, file.length));
        assert_int_equal(array.shape.rank, shapes[i].rank);
        assert_memory_equal(array.data, "ab", 2);
        kiln__text_free(&file);
    }
    assert_int_equal(kiln__npy_header("bfloat16", shapes, &(kiln__text){0}), KILN_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_and_spellings_agree),
        cmocka_unit_test(big_endian_words_are_turned),
        cmocka_unit_test(fortran_order_becomes_row_major),
        cmocka_unit_test(empty_arrays_and_bools_are_read),
        cmocka_unit_test(what_cannot_be_read_is_named),
        cmocka_unit_test(every_cut_is_refused_and_no_damage_misleads),
        cmocka_unit_test(written_files_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
