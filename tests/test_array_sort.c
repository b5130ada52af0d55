/* kiln_sort, kiln_argsort and kiln_sort_by, bit for bit against a serial sort of (value, position). */
#include "support/arrays.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct key_type {
    const char *name;
    size_t size;
    int fraction_bits; /* of a float, or 0 */
    bool is_signed;
} key_type;

static const key_type floats = {"float", 4, 23, true}, doubles = {"double", 8, 52, true},
                      ints = {"int", 4, 0, true}, longs = {"int64_t", 8, 0, true};

typedef enum spread { ANY_BITS, FEW_VALUES, SMALL, HIGH_BYTE, CLUSTERS, RISING, FALLING, CONSTANT } spread;

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state ^ state >> 29) * 0x9E3779B97F4A7C15ULL ^ state >> 32;
}

static uint64_t sign_of(const key_type *type) { return UINT64_C(1) << (8 * type->size - 1); }
static uint64_t infinity_of(const key_type *type) {
    return (sign_of(type) - 1) >> type->fraction_bits << type->fraction_bits;
}

static uint64_t make_key(const key_type *type, spread how, size_t position) {
    uint64_t random = next_random(), sign = sign_of(type), infinity = infinity_of(type);
    const uint64_t edges[] = {0, 0, 1, 2, infinity, infinity + 1, infinity + 2, sign - 1};
    if (strcmp(type->name, "bool") == 0)
        return random >> 63;
    switch (how) {
    case ANY_BITS: return random;
    case FEW_VALUES: return edges[random >> 61] ^ (random & sign >> 1 ? sign : 0);
    case SMALL: return random % 1000;
    case HIGH_BYTE: return (random >> 56) * (sign >> 7);
    case CLUSTERS: return (sign >> (random >> 32) % (8 * type->size)) + random % 3000;
    case RISING: return position / 3;
    case FALLING: return (sign >> 1) - (position < 4000 ? position : 4000 + (position - 4000) / 3);
    case CONSTANT: break;
    }
    return 7;
}

/* Sign and magnitude order floats of every width alike. */
typedef struct entry {
    bool is_nan, negative;
    uint64_t magnitude;
    int64_t position;
} entry;

static entry entry_of(const key_type *type, const char *key, int64_t position) {
    uint64_t bits = 0, sign = sign_of(type);
    memcpy(&bits, key, type->size);
    entry made = {false, type->is_signed && bits & sign, bits, position};
    if (made.negative)
        made.magnitude = type->fraction_bits ? bits - sign : 2 * sign - bits;
    if (type->fraction_bits && made.magnitude > infinity_of(type))
        return (entry){.is_nan = true, .position = position};
    made.negative &= made.magnitude != 0;
    return made;
}

static int by_key_and_position(const void *first, const void *second) {
    const entry *a = first, *b = second;
    if (a->is_nan != b->is_nan)
        return a->is_nan - b->is_nan;
    if (a->negative != b->negative)
        return b->negative - a->negative;
    if (a->magnitude != b->magnitude)
        return (a->magnitude < b->magnitude) != a->negative ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* `keys` are what `a` holds. */
static void check_array(kiln_array *a, const key_type *type, const char *keys, size_t rows, size_t length) {
    size_t count = rows * length;
    char *sorted = test_malloc(count * type->size + 1);
    int64_t *positions = test_malloc(count * sizeof *positions + 1);
    entry *entries = test_malloc(length * sizeof *entries + 1);
    kiln_array *by_value = kiln_sort(a), *by_position = kiln_argsort(a);
    assert_ok(kiln_eval(by_value, by_position));
    assert_ok(kiln_read(by_value, (void *)sorted, count * type->size));
    assert_ok(kiln_read(by_position, positions, count * sizeof *positions));
    for (size_t start = 0; start < count; start += length) {
        const char *row = keys + start * type->size;
        for (size_t i = 0; i < length; i++)
            entries[i] = entry_of(type, row + i * type->size, (int64_t)i);
        qsort(entries, length, sizeof *entries, by_key_and_position);
        for (size_t i = 0; i < length; i++) {
            const char *wanted = row + (size_t)entries[i].position * type->size;
            if (positions[start + i] != entries[i].position)
                fail_msg("argsort of %s[%zu,%zu] is wrong at %zu", type->name, rows, length, start + i);
            if (memcmp(sorted + (start + i) * type->size, wanted, type->size) != 0)
                fail_msg("sort of %s[%zu,%zu] is wrong at %zu", type->name, rows, length, start + i);
        }
    }
    kiln_release(by_value);
    kiln_release(by_position);
    test_free(sorted);
    test_free(positions);
    test_free(entries);
}

/* Each row takes the next spread. A fused producer reads the rows backwards from memory. */
static void check(kiln_device *dev, const key_type *type, spread first, size_t rows, size_t length,
                  bool fused) {
    size_t bytes = rows * length * type->size;
    char *keys = test_malloc(bytes + 1), *stored = test_malloc(bytes + 1);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < length; i++) {
            uint64_t key = make_key(type, (spread)((first + row) % (CONSTANT + 1)), i);
            memcpy(keys + (row * length + i) * type->size, &key, type->size);
            memcpy(stored + (row * length + (fused ? length - 1 - i : i)) * type->size, &key, type->size);
        }
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *a =
        kiln_upload(dev, type->name, KILN_SHAPE((int64_t)rows, (int64_t)length), (void *)stored, bytes);
    check_array(fused ? kiln_reverse(a, 1) : a, type, keys, rows, length);
    assert_ok(kiln_scope_end(scope));
    test_free(keys);
    test_free(stored);
}

static void every_key_type_sorts_stably(void **state) {
    const key_type types[] = {
        {"bool", 1, 0, false},    {"int8_t", 1, 0, true},    {"uint16_t", 2, 0, false}, {"half", 2, 10, true},
        {"bfloat16", 2, 7, true}, {"unsigned", 4, 0, false}, {"uint64_t", 8, 0, false}, doubles};
    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        check(*state, &types[t], ANY_BITS, 8, 700, false);
        check(*state, &types[t], ANY_BITS, 8, 4700, false);
    }
}

static void rows_of_any_length_sort(void **state) {
    const size_t lengths[] = {0,  1,   2,   8,    9,    10,   17,   33,   64,
                              65, 100, 129, 1025, 2304, 2305, 4608, 4609, 6144};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        check(*state, &floats, ANY_BITS, 9, lengths[i], false);
    check(*state, &floats, ANY_BITS, 0, 5, false);
    check(*state, &floats, ANY_BITS, 7000, 3, false);
    check(*state, &floats, ANY_BITS, 3, 70000, false);
    check(*state, &floats, ANY_BITS, 1001, 100, false);
    check(*state, &floats, FEW_VALUES, 1, 8193, false);
}

static void a_long_row_sorts_however_its_keys_are_spread(void **state) {
    for (spread how = ANY_BITS; how <= CONSTANT; how++) {
        check(*state, &floats, how, 1, 70001, false);
        check(*state, &longs, how, 1, 66000, false);
    }
    check(*state, &floats, ANY_BITS, 1, 300007, false);
    check(*state, &longs, CLUSTERS, 1, 270001, false);
}

static void a_fused_producer_sorts(void **state) {
    check(*state, &floats, ANY_BITS, 8, 100, true);
    check(*state, &ints, ANY_BITS, 8, 4700, true);
    check(*state, &ints, SMALL, 2, 140001, true);
    check(*state, &(key_type){"uint8_t", 1, 0, false}, ANY_BITS, 1, 70001, true);
}

static void a_reshaped_result_sorts(void **state) {
    enum { LENGTH = 5000 };
    kiln_array *falling =
        kiln_scan("+", 0, kiln_full(*state, "int", KILN_SHAPE(2 * LENGTH), -1), 0, KILN_EXCLUSIVE);
    assert_elements(int, kiln_sort(kiln_reshape(falling, KILN_SHAPE(2, LENGTH))),
                    i % LENGTH + 1 - (i / LENGTH + 1) * LENGTH);
    kiln_array *sevens = kiln_full(*state, "int", KILN_SHAPE(LENGTH), 7);
    assert_elements(int64_t, kiln_argsort(sevens), i);
}

static void a_short_row_takes_one_launch(void **state) {
    kiln_array *a = kiln_upload(*state, "int", KILN_SHAPE(5), ((int[]){3, -1, 4, -1, -5}), 5 * sizeof(int));
    uint64_t before = kiln_stats_of(*state).launches;
    int sorted[5];
    assert_ok(kiln_read(kiln_sort(kiln_map("int (int x) { return -x; }", a)), sorted, sizeof sorted));
    assert_memory_equal(sorted, ((int[]){-4, -3, 1, 1, 5}), sizeof sorted);
    assert_int_equal(kiln_stats_of(*state).launches - before, 1);
}

static void values_follow_their_keys_in_each_row(void **state) {
    typedef struct {
        char tag;
        double weight;
    } parcel;
    assert_ok(kiln_define(*state, "typedef struct { char tag; double weight; } parcel;"));
    const float keys[2][4] = {{NAN, 0.0F, -0.0F, -1}, {2, 1, 2, 1}};
    parcel parcels[8];
    for (int i = 0; i < 8; i++)
        parcels[i] = (parcel){(char)('a' + i), i};
    kiln_array *k = kiln_upload(*state, "float", KILN_SHAPE(2, 4), &keys[0][0], sizeof keys);
    kiln_array *v = kiln_upload(*state, "parcel", KILN_SHAPE(2, 4), parcels, sizeof parcels);
    assert_ok(kiln_read(kiln_sort_by(k, v), parcels, sizeof parcels));
    for (int i = 0; i < 8; i++) {
        assert_int_equal(parcels[i].tag, "dbcafheg"[i]);
        assert_true(parcels[i].weight == parcels[i].tag - 'a');
    }
    char tags[4];
    kiln_array *row = kiln_sort_by(kiln_pick(k, 0, 1), kiln_field(kiln_pick(v, 0, 0), "tag"));
    assert_ok(kiln_read(row, tags, sizeof tags));
    assert_memory_equal(tags, "bdac", sizeof tags);

    kiln_array *none = kiln_zeros(*state, "float", KILN_SHAPE(3, 0));
    assert_int_equal(kiln_shape_of(kiln_sort_by(none, none)).dims[0], 3);
}

static void a_filter_s_result_sorts(void **state) {
    kiln_array *odd = kiln_filter("bool (int x) { return x % 2; }",
                                  kiln_reverse(kiln_iota(*state, "int", KILN_SHAPE(8)), 0));
    int sorted[4];
    assert_ok(kiln_read(kiln_sort(odd), sorted, sizeof sorted));
    assert_memory_equal(sorted, ((int[]){1, 3, 5, 7}), sizeof sorted);
}

static void bad_keys_are_refused(void **state) {
    assert_null(kiln_sort(kiln_zeros(*state, "float2", KILN_SHAPE(4))));
    assert_error_has("float2[4]");
    kiln_array *four = kiln_zeros(*state, "int", KILN_SHAPE(4));
    assert_null(kiln_argsort(kiln_pick(four, 0, 0)));
    assert_error_has("along an axis");
    assert_null(kiln_sort_by(four, kiln_zeros(*state, "float", KILN_SHAPE(5))));
    assert_error_has("int[4]");
    assert_error_has("float[5]");
}

static int64_t count_true(kiln_array *a) {
    int64_t count = -1;
    assert_ok(kiln_read(kiln_sum(a, KILN_ALL), &count, sizeof count));
    return count;
}

/* An odd factor permutes the numbers below a power of two. The last size takes 64-bit indices. */
static void huge_rows_sort(void **state) {
    kiln_device *dev = *state;
    kiln_properties device = kiln_properties_of(dev);
    if (device.host_memory || device.memory_bytes < (size_t)70 << 30)
        skip();
    const int64_t shapes[][2] = {{1, 1 << 27}, {5, 1 << 22}, {1 << 12, 1 << 13}, {1, INT64_C(1) << 31}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        int64_t rows = shapes[i][0], length = shapes[i][1];
        kiln_array *columns = kiln_iota(dev, "int64_t", KILN_SHAPE(length));
        kiln_array *keys = kiln_map("unsigned (int64_t i, int64_t n) { return i * 2654435761u & (n - 1); }",
                                    kiln_iota(dev, "int64_t", KILN_SHAPE(rows, length)), length);
        kiln_array *sorted = i < 3 ? kiln_sort_by(keys, keys) : kiln_sort(keys);
        const char *same = "bool (unsigned key, int64_t column) { return key == column; }";
        assert_int_equal(count_true(kiln_map(same, sorted, columns)), rows * length);
        assert_int_equal(count_true(kiln_map(same, kiln_sort(keys), columns)), rows * length);
        assert_ok(kiln_scope_end(scope));
    }
    check(dev, &floats, ANY_BITS, 2, 1000003, false);
    check(dev, &doubles, ANY_BITS, 70000, 3, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_type_sorts_stably),
        cmocka_unit_test(rows_of_any_length_sort),
        cmocka_unit_test(a_long_row_sorts_however_its_keys_are_spread),
        cmocka_unit_test(a_fused_producer_sorts),
        cmocka_unit_test(a_reshaped_result_sorts),
        cmocka_unit_test(a_short_row_takes_one_launch),
        cmocka_unit_test(values_follow_their_keys_in_each_row),
        cmocka_unit_test(a_filter_s_result_sorts),
        cmocka_unit_test(bad_keys_are_refused),
        cmocka_unit_test(huge_rows_sort),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
