/* Functions with loops, which the CPU runs in lockstep. Each is also compiled for the host, as its own
 * reference. */
#include "support/arrays.h"

#include <string.h>

#pragma GCC diagnostic ignored "-Wmisleading-indentation"

/* clang-format off */
KILN_SHARED(helpers,
    typedef struct { int a, b; } pair;
    typedef struct { double value; } boxed;
    typedef struct { const int *at; } cursor;
    enum { FEW = 3, MANY = 40 };
    static inline void bump(int *x) { *x += 3; })

KILN_SHARED(collatz_text, static int collatz(int x, const int *table, int n) {
    uint64_t v = (uint64_t)x + 1;
    int steps = 0;
    while (v != 1) { v = v & 1 ? 3 * v + 1 : v >> 1; steps++; }
    return steps + table[n];
})
KILN_SHARED(exits_text, static int exits(int x, const int *table, int n) {
    if (x % 7 == 0) return -1;
    else if (x % 5 == 0) { x++; }
    int sum = table[0];
    for (int i = 0; i < n; i++) {
        sum += i;
        if ((sum + x) % 3 == 0) continue;
        if (sum > x) break;
        sum ^= x & 6;
        if (sum % 61 == 0) return -sum;
    }
    return sum;
})
KILN_SHARED(counting_down_text, static int counting_down(int x, const int *table, int n) {
    int left = x % 90, sum = table[n];
    while (left--) sum += left * n--;
    return sum + left + n;
})
KILN_SHARED(endless_text, static int endless(int x, const int *table, int n) {
    bool odd = false;
    unsigned char small = (unsigned char)table[n];
    const int limit = x % 50;
    for (int i = 0;; i += 2) {
        odd = !odd, small += (unsigned char)x;
        if (i > limit) return odd ? small : -small;
    }
})
KILN_SHARED(structs_text, static int structs(int x, const int *table, int n) {
    pair p = {x, table[n]};
    double half_x = x / 2.0;
    for (int i = 0; i < x % 30; i++) { p = (pair){p.b, (p.a + p.b) % 1000}; half_x += 0.5; }
    return p.a + (int)half_x;
})
KILN_SHARED(not_carried_text, static int not_carried(int x, const int *table, int n) {
    boxed b = {table[n]};
    int i = 0;
    while (i++ < x % 30) if (i > 9) b.value += i;
    return (int)b.value;
})
KILN_SHARED(aliases_text, static int aliases(int x, const int *table, int n) {
    int sum = 0, *same = &sum, bins[4] = {0};
    for (int i = 0; i < n; i++) { *same += table[i] * x; bins[i & 3] += sum & 7; }
    return sum + bins[0] - bins[3];
})
KILN_SHARED(moving_pointer_text, static int moving_pointer(int x, const int *table, int n) {
    cursor c = {table};
    int sum = 0;
    for (int i = 0; i < n; i++) { sum += c.at[0] * x + table[i]; if (i > 10) c.at++; }
    return sum;
})
KILN_SHARED(hidden_changes_text, static int hidden_changes(int x, const int *table, int n) {
    int sum = 0, offset = 0;
    for (int i = 0; i < n; i++) {
        sum += table[i] * x + offset;
        if (i == 12 && x % 97 == 0) bump(&i);
        if (i == 20 && x % 89 == 0) bump(&offset);
    }
    return sum;
})
KILN_SHARED(sentinel_text, static int sentinel(int x, const int *table, int n) {
    int i;
    for (i = 0; i < n; ++i) if (table[i] > x % 200 + 30) break;
    return i;
})
KILN_SHARED(few_text, static int few(int x, const int *table, int n) {
    for (int i = 0; i < FEW; i++) x = x * 3 % 1001;
    return x + table[n];
})
KILN_SHARED(many_text, static int many(int x, const int *table, int n) {
    for (int i = 0; i < MANY; i++) for (int k = 0; k < 2; k++) x = (x * 3 + k) % 1001;
    for (int i = 0; i < n; i++) x += table[i];
    return x;
})
KILN_SHARED(shadows_text, static int shadows(int x, const int *table, int n) {
    int i = x, *outer = &i;
    for (int i = 0; i < n; i++) *outer += i;
    return i + table[0];
})
KILN_SHARED(large_state_text, static int large_state(int x, const int *table, int n) {
    int bins[40] = {0};
    for (int i = 0; i < n; i++) bins[i % 40] += x + table[i];
    return bins[3] + bins[39];
})
KILN_SHARED(steps_text, static int steps(int x) {
    int count = 0;
    while (x > 0) x = x * 7 / 8, count++;
    return count;
})
/* clang-format on */

enum { TURNS = 50, SIZE = 2531 };

static int element(int64_t i) { return (int)(scrambled(i) % 1000); }

static kiln_array *elements(kiln_device *dev, kiln_shape shape) {
    return kiln_map("int (uint32_t bits) { return bits % 1000; }", scrambled_array(dev, shape));
}

static void loops_match_the_host(void **state) {
#define CASE(name)                                                                                           \
    { name##_text, name }
    static const struct {
        const char *text;
        int (*host)(int, const int *, int);
    } cases[] = {CASE(collatz),     CASE(exits),   CASE(counting_down),  CASE(endless),        CASE(structs),
                 CASE(not_carried), CASE(aliases), CASE(moving_pointer), CASE(hidden_changes), CASE(sentinel),
                 CASE(few),         CASE(many),    CASE(shadows),        CASE(large_state)};
    assert_ok(kiln_define(*state, helpers));
    int table[TURNS + 1];
    for (int i = 0; i <= TURNS; i++)
        table[i] = 5 * i;
    kiln_array *on_device = kiln_upload(*state, "int", KILN_SHAPE(TURNS + 1), table, sizeof table);
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
        for (int64_t size = 5; size < 100000; size = size * 97 + 1)
            assert_elements(
                int, kiln_map(cases[k].text, elements(*state, KILN_SHAPE(size)), on_device, (int)TURNS),
                cases[k].host(element(i), table, TURNS));
}

static void a_macro_may_leave_the_loop_or_declare(void **state) {
    assert_ok(kiln_define(*state, "#define GIVE_UP(x) if (x < 3) return 1\n#define DECLARE(x) int x = 0"));
    kiln_array *x = elements(*state, KILN_SHAPE(SIZE));
    assert_elements(int, kiln_map("int (int x) { while (x > 1) { GIVE_UP(x); x -= 9; } return x; }", x),
                    element(i) < 2              ? element(i)
                    : (element(i) + 7) % 9 == 0 ? 1
                                                : (element(i) + 7) % 9 - 7);
    assert_elements(int,
                    kiln_map("int (int x) { DECLARE(n); while (x > 0) x = x * 7 / 8, n++; return n; }", x),
                    steps(element(i)));
}

static void a_struct_parameter_may_change_in_the_loop(void **state) {
    assert_ok(kiln_define(*state, "typedef struct { double step; int count, limit; } walk;"));
    struct {
        double step;
        int count, limit;
    } start = {0.5, 0, 40};
    const char *fn = "int (int x, walk w) { while (w.count < w.limit && w.count < x) w.count++, w.step += 1; "
                     "return 2 * w.step; }";
    assert_elements(int, kiln_map(fn, elements(*state, KILN_SHAPE(SIZE)), KILN_VALUE(start)),
                    1 + 2 * (element(i) < 40 ? element(i) : 40));
}

static void a_product_of_matrices(void **state) {
    enum { ROWS = 9, INNER = 21, COLUMNS = 150 };
    kiln_array *a = elements(*state, KILN_SHAPE(ROWS, INNER)),
               *b = elements(*state, KILN_SHAPE(INNER, COLUMNS));
    static int expected[ROWS * COLUMNS];
    memset(expected, 0, sizeof expected);
    for (int at = 0; at < ROWS * COLUMNS; at++)
        for (int k = 0; k < INNER; k++)
            expected[at] += element(at / COLUMNS * INNER + k) * element(k * COLUMNS + at % COLUMNS);
    const char *fn =
        "int (int64_t i, int64_t j, const int *a, const int *b, int n, int m) {"
        "    int sum = 0; for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * m + j]; return sum; }";
    assert_elements(int, kiln_generate(*state, KILN_SHAPE(ROWS, COLUMNS), fn, a, b, (int)INNER, (int)COLUMNS),
                    expected[i]);
}

static void loops_fuse_with_other_work(void **state) {
    kiln_array *x = elements(*state, KILN_SHAPE(SIZE));
    int64_t total = 0;
    for (int i = 0; i < SIZE; i++)
        total += steps(element(i));
    assert_elements(int64_t, kiln_sum(kiln_map(steps_text, x), KILN_ALL), total);
    assert_elements(int, kiln_map(steps_text, kiln_map("+", kiln_map(steps_text, x), x)),
                    steps(steps(element(i)) + element(i)));
    assert_elements(int, kiln_concatenate(0, x, kiln_map(steps_text, kiln_reverse(x, 0))),
                    i < SIZE ? element(i) : steps(element(2 * SIZE - 1 - i)));

    assert_ok(kiln_eval(x));
    kiln_set(&x, kiln_map(steps_text, x)); /* in place */
    assert_elements(int, x, steps(element(i)));

    int first;
    assert_int_equal(
        kiln_read(kiln_max(kiln_map(steps_text, kiln_gather(x, kiln_map("+", x, (int)SIZE - 30))), 0), &first,
                  sizeof first),
        KILN_ERROR_INDEX);
}

static void an_error_shows_the_text_as_written(void **state) {
    const char *fn = "int (int x) {\n"
                     "    for (int i = 0; i < x; i++) x -= oops; return x;\n"
                     "}";
    assert_int_equal(kiln_eval(kiln_map(fn, elements(*state, KILN_SHAPE(SIZE)))), KILN_ERROR_COMPILE);
    assert_error_has("function:2: error");
    assert_error_has("    for (int i = 0; i < x; i++) x -= oops; return x;\n"
                     "                                     ^");
    assert_null(strstr(kiln_error(), "pace"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(loops_match_the_host),
                                       cmocka_unit_test(a_macro_may_leave_the_loop_or_declare),
                                       cmocka_unit_test(a_struct_parameter_may_change_in_the_loop),
                                       cmocka_unit_test(a_product_of_matrices),
                                       cmocka_unit_test(loops_fuse_with_other_work),
                                       cmocka_unit_test(an_error_shows_the_text_as_written)};
    return RUN_ON_EACH_DEVICE(tests);
}
