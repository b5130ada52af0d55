/* The built-in types, and numbers converted to them. */
#include "support/support.h"

#include "kiln/half_bits.h"
#include "runtime/types.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const kiln__type *type(const char *name) {
    const kiln__type *found = kiln__type_find(NULL, name);
    assert_made(found);
    return found;
}

static void finds_every_spelling(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"int", "int32_t"},
        {" signed ", "int32_t"},
        {"long unsigned int", "uint64_t"},
        {"size_t", "uint64_t"},
        {"int long long", "int64_t"},
        {"unsigned\tchar", "uint8_t"},
        {"const float", "float"},
        {"short int const", "int16_t"},
        {"std::uint16_t", "uint16_t"},
        {"_Bool", "bool"},
        {"__half", "half"},
        {"__nv_bfloat16", "bfloat16"},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        const kiln__type *found = type(pairs[i][0]);
        assert_string_equal(found->same->name, pairs[i][1]);
        assert_ptr_equal(kiln__type_arithmetic(found->kind, found->size), found->same);
    }
    static const char *const wrong[] = {"",        "flaot",       "long long long", "signed unsigned",
                                        "float *", "long double", "short char"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        assert_null(kiln__type_find(NULL, wrong[i]));
        assert_error_has("unknown type");
    }
}

static uint64_t bits(const char *name, const kiln_arg *arg) {
    uint64_t out = 0;
    assert_ok(kiln__type_convert(type(name), arg, &out));
    return out;
}
#define BITS(name, value) bits(name, KILN__ARG(value))

static void keeps_special_numbers(void **state) {
    (void)state;
    assert_int_equal(BITS("float", -0.0), 0x80000000U);
    assert_int_equal(BITS("float", -INFINITY), 0xFF800000U);
    assert_int_equal(BITS("float", FLT_TRUE_MIN), 1);
    assert_int_equal(BITS("double", DBL_TRUE_MIN), 1);
    assert_true(isnan(kiln__float_of(BITS("float", NAN))));
    assert_true(isnan(kiln__half_to_float(BITS("half", NAN))));
    assert_true(isnan(kiln__float_of(BITS("bfloat16", NAN) << 16)));
    assert_int_equal(BITS("half", -0.0), 0x8000);
    assert_int_equal(BITS("half", 1e300), 0x7C00);
    assert_int_equal(BITS("bfloat16", -INFINITY), 0xFF80);
    assert_int_equal(BITS("int64_t", INT64_MIN), 1ULL << 63);
    assert_int_equal(BITS("int64_t", -0x1p63), 1ULL << 63);
    assert_int_equal(BITS("uint64_t", UINT64_MAX), UINT64_MAX);
    assert_int_equal(BITS("int8_t", -128.0), 0x80);
    assert_int_equal(BITS("unsigned", -0.0), 0);
    assert_int_equal(BITS("double", INT64_MIN), 0xC3E0000000000000U);
}

static void refuses_what_does_not_fit(void **state) {
    (void)state;
    const struct {
        const char *type;
        const kiln_arg *arg;
    } cases[] = {
        {"int8_t", KILN__ARG(128)},      {"uint64_t", KILN__ARG(-1)}, {"int64_t", KILN__ARG(0x1p63)},
        {"int", KILN__ARG(0.5)},         {"int", KILN__ARG(NAN)},     {"int64_t", KILN__ARG(UINT64_MAX)},
        {"bool", KILN__ARG(2)},          {"float4", KILN__ARG(0)},    {"float2", KILN__ARG(KILN_VALUE(1.0F))},
        {"float", KILN__ARG(KILN_NONE)},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t out[2];
        assert_int_equal(kiln__type_convert(type(cases[i].type), cases[i].arg, out), KILN_ERROR_ARGUMENT);
        assert_error_has(cases[i].type);
    }
}

static double value_of(unsigned code, int fraction_bits, int bias) {
    int exponent = (int)(code >> fraction_bits);
    unsigned fraction = code & ((1U << fraction_bits) - 1);
    return exponent ? ldexp(fraction + (1U << fraction_bits), exponent - bias - fraction_bits)
                    : ldexp(fraction, 1 - bias - fraction_bits);
}

/* Every finite value, every midpoint, and the doubles on either side of it. */
static void assert_rounds(const char *name, int fraction_bits, int bias) {
    for (unsigned code = 0; code < (2U * bias + 1) << fraction_bits; code++) {
        double value = value_of(code, fraction_bits, bias);
        double middle = (value + value_of(code + 1, fraction_bits, bias)) / 2;
        assert_int_equal(BITS(name, -value), code | 0x8000);
        assert_int_equal(BITS(name, middle), code + (code & 1));
        assert_int_equal(BITS(name, nextafter(middle, 0)), code);
        assert_int_equal(BITS(name, nextafter(middle, INFINITY)), code + 1);
        assert_true(bias != 15 || kiln__half_to_float(code) == value);
    }
}

static void rounds_once(void **state) {
    (void)state;
    assert_rounds("half", 10, 15);
    assert_rounds("bfloat16", 7, 127);
    assert_int_equal(BITS("bfloat16", (1LL << 60) + (1LL << 52) + 1), BITS("bfloat16", 0x1p60) + 1);
    assert_int_equal(BITS("float", (1LL << 60) + (1LL << 36) + 1), BITS("float", 0x1p60) + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_every_spelling), cmocka_unit_test(keeps_special_numbers),
        cmocka_unit_test(refuses_what_does_not_fit), cmocka_unit_test(rounds_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
