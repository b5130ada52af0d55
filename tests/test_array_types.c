/* Every kind of element through upload, map, cast, field and fold; constants; random arrays. */
#include "support/arrays.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N = 67 };

/* ---- Numbers ---- */

typedef struct outcome {
    double mapped[N], largest;
} outcome;

/* One plan maps, folds and casts, and the result comes back as doubles. */
static outcome put_through(kiln_device *dev, const char *type, const void *values, size_t size) {
    char fn[200];
    snprintf(fn, sizeof fn, "%s (%s a, %s b) { return a / b + b; }", type, type, type);
    kiln_array *a = kiln_upload(dev, type, KILN_SHAPE(N), values, N * size);
    assert_made(a);
    assert_string_equal(kiln_type_of(a), type);
    kiln_array *mapped = kiln_cast(kiln_map(fn, a, 3), "double");
    kiln_array *largest = kiln_cast(kiln_fold("max", KILN_NONE, a, 0), "double");
    outcome got;
    assert_ok(kiln_eval(mapped, largest));
    assert_ok(kiln_read(mapped, got.mapped, sizeof got.mapped));
    assert_ok(kiln_read(largest, &got.largest, sizeof got.largest));
    return got;
}

#define CHECK_NUMBER(type, value)                                                                            \
    do {                                                                                                     \
        type values[N], largest = 0;                                                                         \
        for (int i = 0; i < N; i++) {                                                                        \
            values[i] = (type)(value);                                                                       \
            largest = i == 0 || values[i] > largest ? values[i] : largest;                                   \
        }                                                                                                    \
        outcome got = put_through(*state, #type, values, sizeof(type));                                      \
        for (int i = 0; i < N; i++)                                                                          \
            if (got.mapped[i] != (double)(type)(values[i] / 3 + 3))                                          \
                fail_msg("element %d of " #type " is %.17g", i, got.mapped[i]);                              \
        assert_true(got.largest == (double)largest);                                                         \
    } while (0)

static uint64_t any_bits(int i) { return (uint64_t)scrambled(i) << 32 | scrambled(i + N); }

static void every_c_number_keeps_its_range_and_sign(void **state) {
    CHECK_NUMBER(char, any_bits(i));
    CHECK_NUMBER(signed char, any_bits(i));
    CHECK_NUMBER(unsigned char, any_bits(i));
    CHECK_NUMBER(short, any_bits(i));
    CHECK_NUMBER(unsigned short, any_bits(i));
    CHECK_NUMBER(int, any_bits(i));
    CHECK_NUMBER(unsigned, any_bits(i));
    CHECK_NUMBER(long, any_bits(i));
    CHECK_NUMBER(unsigned long, any_bits(i));
    CHECK_NUMBER(long long, any_bits(i));
    CHECK_NUMBER(size_t, any_bits(i));
    CHECK_NUMBER(float, (int)scrambled(i));
    CHECK_NUMBER(double, (int64_t)any_bits(i));
}

static void names_of_one_type_mix(void **state) {
    const char *pairs[][2] = {{"int32_t", "signed int"},     {"uint8_t", "unsigned char"},
                              {"int64_t", "long"},           {"int64_t", "long long int"},
                              {"uint64_t", "size_t"},        {"uint16_t", "short unsigned"},
                              {"bfloat16", "__nv_bfloat16"}, {"_Bool", "bool"}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        assert_made(kiln_map("+", kiln_zeros(*state, pairs[i][0], KILN_SHAPE(2)),
                             kiln_zeros(*state, pairs[i][1], KILN_SHAPE(2))));
    kiln_array *wide = kiln_iota(*state, "int64_t", KILN_SHAPE(5));
    kiln_array *sum = kiln_map("long (long a, const long *all, kiln_view<unsigned long, 1> v) {"
                               "    return a + all[4] + v(1); }",
                               wide, wide, kiln_iota(*state, "uint64_t", KILN_SHAPE(2)));
    assert_elements(int64_t, sum, i + 5);
}

static void bools_are_zero_or_one(void **state) {
    const float values[] = {0, -0.0F, 0.25F, 256, NAN};
    kiln_array *truth = kiln_cast(kiln_upload(*state, "float", KILN_SHAPE(5), values, sizeof values), "bool");
    unsigned char bytes[5];
    assert_ok(kiln_read(kiln_map("+", truth, truth), (void *)bytes, sizeof bytes));
    assert_memory_equal(bytes, ((unsigned char[]){0, 0, 1, 1, 1}), sizeof bytes);
    assert_elements(int64_t, kiln_sum(truth, 0), 3);
    assert_elements(bool, kiln_fold("^", true, truth, 0), false);
}

static void short_floats_round_to_even(void **state) {
    const float values[] = {1, -2.5F, 1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x3p-8F, 65520, 0x1p-24F, -0.0F};
    const uint16_t halves[] = {0x3c00, 0xc100, 0x3c00, 0x3c02, 0x3c0c, 0x7c00, 0x0001, 0x8000};
    const uint16_t brains[] = {0x3f80, 0xc020, 0x3f80, 0x3f80, 0x3f82, 0x4780, 0x3380, 0x8000};
    kiln_array *a = kiln_upload(*state, "float", KILN_SHAPE(8), values, sizeof values);
    assert_elements(uint16_t, kiln_cast(a, "half"), halves[i]);
    assert_elements(uint16_t, kiln_cast(a, "bfloat16"), brains[i]);

    kiln_array *h = kiln_upload(*state, "half", KILN_SHAPE(2), halves, 2 * sizeof *halves);
    kiln_array *scaled = kiln_map("half (half x, half k) { return x * k; }", h, 1.5);
    assert_elements(int, kiln_cast(kiln_cast(scaled, "bfloat16"), "int"), i ? -3 : 1);
    assert_elements(uint16_t, kiln_fold("min", INFINITY, h, 0), 0xc100);

    /* A running total in half would stop at 2,048. */
    assert_elements(float, kiln_cast(kiln_sum(kiln_full(*state, "half", KILN_SHAPE(5000), 1), 0), "float"),
                    5000);
}

static void casts_follow_c(void **state) {
    const double values[] = {-1.9, 2.9, 300.5, 16777217};
    kiln_array *a = kiln_upload(*state, "double", KILN_SHAPE(4), values, sizeof values);
    assert_elements(uint8_t, kiln_cast(kiln_cast(a, "int"), "uint8_t"), (int)values[i]);
    assert_elements(double, kiln_cast(kiln_cast(a, "float"), "double"), (float)values[i]);
    assert_elements(uint64_t, kiln_cast(kiln_cast(kiln_cast(a, "int"), "int8_t"), "uint64_t"),
                    (int8_t)(int)values[i]);
}

/* ---- Vectors and structs ---- */

static void vector_types_work_on_each_component(void **state) {
    float values[N][4], total[4] = {0};
    for (int i = 0; i < N; i++)
        for (int k = 0; k < 4; k++)
            total[k] += 2 * (values[i][k] = (float)(scrambled(4 * i + k) % 100));
    kiln_array *a = kiln_upload(*state, "float4", KILN_SHAPE(N), &values[0][0], sizeof values);
    float got[4];
    assert_ok(kiln_read(kiln_fold("+", KILN_NONE, kiln_map("+", a, a), 0), got, sizeof got));
    assert_memory_equal(got, total, sizeof total);
    assert_elements(float, kiln_field(a, "z"), values[i][2]);

    kiln_array *pixels = kiln_map("uchar3 (float4 v) { return make_uchar3(v.x, v.y, v.w); }", a);
    unsigned char bytes[N][3];
    assert_ok(kiln_read(pixels, &bytes[0][0], sizeof bytes));
    for (int i = 0; i < 3 * N; i++)
        assert_int_equal(bytes[i / 3][i % 3], values[i / 3][i % 3 + (i % 3 == 2)]);
    kiln_array *pairs = kiln_map("double2 (uchar3 p) { return (double2){p.x, -p.z}; }", pixels);
    assert_elements(double, kiln_field(pairs, "y"), -values[i][3]);
}

KILN_SHARED(
    particle_types,
    typedef struct {
        char tag;
        double mass;
        short charge;
    } padded;
    typedef enum {SOLID, LIQUID = 5} phase; typedef struct {
        bool alive;
        padded core;
        float at[3];
        phase kind;
        int cells[2][2];
        padded twins[2];
    } particle;
    typedef struct { int words[256]; } page; typedef union {
        float real;
        unsigned bits;
    } pun;)

static particle particle_at(int i) {
    return (particle){i % 2,
                      {(char)('a' + i % 26), i + 0.5, (short)-i},
                      {(float)i, (float)(2 * i), (float)(3 * i)},
                      i % 3 ? SOLID : LIQUID,
                      {{i, i + 1}, {i + 2, i + 3}},
                      {{'x', i, 1}, {'y', -i, 2}}};
}

static kiln_array *particles(kiln_device *dev) {
    particle all[N];
    for (int i = 0; i < N; i++)
        all[i] = particle_at(i);
    assert_ok(kiln_define(dev, particle_types));
    return kiln_upload(dev, "particle", KILN_SHAPE(N), all, sizeof all);
}

static void fields_of_padded_and_nested_structs(void **state) {
    kiln_array *a = particles(*state);
    assert_elements(bool, kiln_field(a, "alive"), i % 2);
    assert_elements(double, kiln_field(a, "core.mass"), i + 0.5);
    assert_elements(short, kiln_field(kiln_field(kiln_reverse(a, 0), "core"), "charge"), i + 1 - N);
    assert_elements(int, kiln_cast(kiln_field(a, "kind"), "int"), i % 3 ? SOLID : LIQUID);
    assert_string_equal(kiln_type_of(kiln_field(a, "core")), "padded");
}

static void an_array_field_adds_one_axis(void **state) {
    kiln_array *a = particles(*state), *at = kiln_field(a, "at");
    assert_shape(at, N, 3);
    assert_elements(float, kiln_sum(at, 1), 6 * i);
    assert_shape(kiln_field(a, "cells"), N, 4);
    assert_elements(int, kiln_field(a, "cells"), i / 4 + i % 4);
    assert_elements(double, kiln_field(a, "twins.mass"), i % 2 ? -(i / 2) : i / 2);

    kiln_array *moved = kiln_map("particle (particle p) { p.at[1] += 1; return p; }", a);
    kiln_array *by_axis = kiln_cast(kiln_transpose(kiln_field(moved, "at")), "int");
    assert_elements(int, by_axis, (i / N + 1) * (i % N) + (i / N == 1));
}

static void structs_are_made_passed_and_folded(void **state) {
    kiln_array *cores = kiln_field(particles(*state), "core");
    kiln_array *shifted = kiln_map(KILN_C(padded (padded p, padded by) { return (padded){.mass = p.mass + by.mass, .charge = p.charge * by.charge, .tag = p.tag};
    }),
        cores, KILN_VALUE((padded){0, 0.5, -2}));
    const char *join = "padded (padded p, padded q) { return (padded){q.tag, p.mass + q.mass, p.charge}; }";
    padded all[N], total;
    assert_ok(
        kiln_read(kiln_fold(join, KILN_VALUE((padded){'?', 1000, 7}), shifted, 0), &total, sizeof total));
    assert_int_equal(total.tag, particle_at(N - 1).core.tag);
    assert_true(total.mass == 1000 + N * (N + 1) / 2.0);
    assert_int_equal(total.charge, 7);
    assert_ok(kiln_read(shifted, all, sizeof all));
    for (int i = 0; i < N; i++)
        assert_true(all[i].tag == 'a' + i % 26 && all[i].mass == i + 1 && all[i].charge == 2 * i);

    assert_elements(double, kiln_field(kiln_zeros(*state, "padded", KILN_SHAPE(3)), "mass"), 0);
    assert_elements(short,
                    kiln_field(kiln_full(*state, "padded", KILN_SHAPE(3), KILN_VALUE(total)), "charge"), 7);
}

static void unions_and_the_largest_elements_work(void **state) {
    assert_ok(kiln_define(*state, particle_types));
    kiln_array *puns = kiln_map("pun (int i) { pun p; p.real = 1 << i; return p; }",
                                kiln_iota(*state, "int", KILN_SHAPE(9)));
    assert_elements(unsigned, kiln_field(puns, "bits"), (127 + i) << 23);

    kiln_array *pages = kiln_generate(*state, KILN_SHAPE(N), KILN_C(page (int64_t i) {
        page p;
        for (int k = 0; k < 256; k++) p.words[k] = i * k;
        return p;
    }));
    assert_ok(kiln_eval(pages));
    kiln_array *moved = kiln_concatenate(0, kiln_reverse(pages, 0), kiln_slice(pages, 0, 1, 3, 1));
    assert_ok(kiln_eval(moved));
    assert_elements(int, kiln_field(moved, "words"),
                    i % 256 * (i / 256 < N ? N - 1 - i / 256 : i / 256 - N + 1));
    const char *add =
        "page (page p, page q) { for (int k = 0; k < 256; k++) p.words[k] += q.words[k]; return p; }";
    assert_elements(int, kiln_field(kiln_fold(add, KILN_NONE, pages, 0), "words"), i *N *(N - 1) / 2);
}

static void an_array_keeps_the_definitions_it_was_made_with(void **state) {
    const char *make = "box (int i) { return (box){scale(i)}; }";
    kiln_array *indices = kiln_iota(*state, "int", KILN_SHAPE(4));
    assert_ok(kiln_define(*state, "typedef struct { short v; } box; int scale(int i) { return 2 * i; }"));
    kiln_array *old = kiln_map(make, indices);
    assert_ok(kiln_define(*state, "typedef struct { double v; } box; int scale(int i) { return 5 * i; }"));
    kiln_array *both = kiln_map("double (short a, double b) { return 100 * a + b; }", kiln_field(old, "v"),
                                kiln_field(kiln_map(make, indices), "v"));
    assert_elements(double, both, 205 * i);
}

/* ---- Constants ---- */

static void constants_arrive_intact(void **state) {
    const float floats[] = {INFINITY, -INFINITY, NAN, -0.0F, 0.0F, FLT_TRUE_MIN, -FLT_MAX, 0.1F};
    const double doubles[] = {INFINITY, -INFINITY, NAN, -0.0, 0.0, DBL_TRUE_MIN, -DBL_MAX, 0.1};
    kiln_array *one = kiln_full(*state, "float", KILN_SHAPE(), 1);
    for (int i = 0; i < 8; i++) {
        float single;
        double wide;
        assert_ok(kiln_read(kiln_map("replace", one, floats[i]), &single, sizeof single));
        assert_memory_equal(&single, &floats[i], sizeof single);
        assert_ok(kiln_read(kiln_full(*state, "double", KILN_SHAPE(), doubles[i]), &wide, sizeof wide));
        assert_memory_equal(&wide, &doubles[i], sizeof wide);
    }
    assert_elements(float, kiln_map("*", one, FLT_TRUE_MIN), FLT_TRUE_MIN);
    assert_elements(int64_t, kiln_full(*state, "int64_t", KILN_SHAPE(2), INT64_MIN), INT64_MIN);
    assert_elements(uint64_t, kiln_full(*state, "uint64_t", KILN_SHAPE(2), UINT64_MAX), UINT64_MAX);
    assert_elements(int64_t, kiln_fold("min", INT64_MIN, kiln_iota(*state, "int64_t", KILN_SHAPE(9)), 0),
                    INT64_MIN);
}

static void equal_numbers_with_other_bits_stay_apart(void **state) {
    kiln_array *one = kiln_full(*state, "float", KILN_SHAPE(1), 1);
    kiln_array *above = kiln_map("/", one, 0.0), *below = kiln_map("/", one, -0.0);
    assert_elements(float, kiln_concatenate(0, above, below), i ? -INFINITY : INFINITY);
}

/* ---- Random arrays ---- */

static void philox(uint32_t words[4], uint64_t counter, uint64_t seed) {
    uint32_t key[2] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    uint32_t state[4] = {(uint32_t)counter, (uint32_t)(counter >> 32), 0, 0};
    for (int round = 0; round < 10; round++) {
        uint64_t even = (uint64_t)state[0] * 0xD2511F53, odd = (uint64_t)state[2] * 0xCD9E8D57;
        state[0] = (uint32_t)(odd >> 32) ^ state[1] ^ key[0];
        state[1] = (uint32_t)odd;
        state[2] = (uint32_t)(even >> 32) ^ state[3] ^ key[1];
        state[3] = (uint32_t)even;
        key[0] += 0x9E3779B9;
        key[1] += 0xBB67AE85;
    }
    memcpy(words, state, sizeof state);
}

static const uint64_t seed = 0x123456789ABCDEF0;

static uint32_t word_at(int64_t position) {
    uint32_t words[4];
    philox(words, (uint64_t)position / 4, seed);
    return words[position % 4];
}
static uint64_t long_word_at(int64_t i) { return (uint64_t)word_at(2 * i + 1) << 32 | word_at(2 * i); }

static void uniform_values_are_philox(void **state) {
    const uint32_t published[] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c,
                                  0x9b00dbd8}; /* of Random123, for zeros */
    assert_elements(uint32_t, kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(4), 0), published[i]);
    assert_elements(uint32_t, kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(3, N), seed), word_at(i));
    assert_elements(int8_t, kiln_random_uniform(*state, "int8_t", KILN_SHAPE(N), seed), word_at(i));
    assert_elements(uint64_t, kiln_random_uniform(*state, "uint64_t", KILN_SHAPE(N), seed), long_word_at(i));
    assert_elements(float, kiln_random_uniform(*state, "float", KILN_SHAPE(300001), seed),
                    (word_at(i) >> 8) * 0x1p-24);
    assert_elements(double, kiln_random_uniform(*state, "double", KILN_SHAPE(N), seed),
                    (double)(long_word_at(i) >> 11) * 0x1p-53);
    assert_elements(float, kiln_cast(kiln_random_uniform(*state, "half", KILN_SHAPE(N), seed), "float"),
                    (word_at(i) >> 21) * 0x1p-11);
}

static void a_view_of_a_random_array_draws_only_what_it_shows(void **state) {
    const int64_t size = INT64_C(1) << 40, step = size / 16 + 1;
    kiln_array *huge = kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(size), seed);
    assert_elements(uint32_t, kiln_slice(huge, 0, 3, KILN_END, step), word_at(3 + i * step));
}

static void normal_values_have_the_right_moments(void **state) {
    enum { DRAWS = 300000 };
    const char *types[] = {"float", "double"};
    for (int t = 0; t < 2; t++) {
        double *x = read_all(
            kiln_cast(kiln_random_normal(*state, types[t], KILN_SHAPE(DRAWS), seed), "double"), sizeof *x);
        double moments[5] = {0}, neighbours = 0;
        for (int i = 0; i < DRAWS; i++) {
            for (int power = 1; power < 5; power++)
                moments[power] += pow(x[i], power) / DRAWS;
            neighbours += x[i] * x[(i + 1) % DRAWS] / DRAWS;
        }
        free(x);
        const double error = 5 / sqrt(DRAWS); /* five standard errors, for a unit variance */
        assert_true(fabs(moments[1]) < error && fabs(neighbours) < error);
        assert_true(fabs(moments[2] - 1) < sqrt(2) * error);
        assert_true(fabs(moments[3]) < sqrt(15) * error);
        assert_true(fabs(moments[4] - 3) < sqrt(96) * error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_c_number_keeps_its_range_and_sign),
        cmocka_unit_test(names_of_one_type_mix),
        cmocka_unit_test(bools_are_zero_or_one),
        cmocka_unit_test(short_floats_round_to_even),
        cmocka_unit_test(casts_follow_c),
        cmocka_unit_test(vector_types_work_on_each_component),
        cmocka_unit_test(fields_of_padded_and_nested_structs),
        cmocka_unit_test(an_array_field_adds_one_axis),
        cmocka_unit_test(structs_are_made_passed_and_folded),
        cmocka_unit_test(unions_and_the_largest_elements_work),
        cmocka_unit_test(an_array_keeps_the_definitions_it_was_made_with),
        cmocka_unit_test(constants_arrive_intact),
        cmocka_unit_test(equal_numbers_with_other_bits_stay_apart),
        cmocka_unit_test(uniform_values_are_philox),
        cmocka_unit_test(a_view_of_a_random_array_draws_only_what_it_shows),
        cmocka_unit_test(normal_values_have_the_right_moments),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
