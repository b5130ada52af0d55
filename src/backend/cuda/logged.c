/* KILN_LOG=api. The driver's table is filled with functions that call the real ones and log them, so a table
 * that is not logged pays nothing. They are all made from driver.h's list. */
#include "backend/cuda/driver.h"

#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

#include <inttypes.h>
#include <string.h>

#define DECLARE_REAL(name, since, parameters) kiln__cu_result(*_Atomic name) parameters;
static struct { KILN__CU_FUNCTIONS(DECLARE_REAL) } real;

/* Each takes the address of an argument. Where that is itself the place of a result, it shows the result. */
#define SHOW(name, type, ...)                                                                                \
    static void name(kiln__text *out, const void *argument) {                                                \
        type value = *(type const *)argument;                                                                \
        kiln__text_printf(out, __VA_ARGS__);                                                                 \
    }
SHOW(show_int, int, "%d", value)
SHOW(show_byte, unsigned char, "%d", value)
SHOW(show_unsigned, unsigned, "%u", value)
SHOW(show_size, size_t, "%zu", value)
SHOW(show_address, kiln__cu_address, "%#llx", value)
SHOW(show_string, const char *, "\"%s\"", value ? value : "")
SHOW(show_int_result, int *, "-> %d", value ? *value : 0)
SHOW(show_size_result, size_t *, "-> %zu", value ? *value : 0)
SHOW(show_address_result, kiln__cu_address *, "-> %#llx", value ? *value : 0)

static uintptr_t pointer_at(const void *place) {
    uintptr_t value;
    return *(uintptr_t *)memcpy(&value, place, sizeof value);
}

static void show_pointer(kiln__text *out, const void *argument) {
    kiln__text_printf(out, "%#" PRIxPTR, pointer_at(argument));
}

static void show_handle_result(kiln__text *out, const void *argument) {
    const void *place = (const void *)pointer_at(argument);
    kiln__text_printf(out, "-> %#" PRIxPTR, place ? pointer_at(place) : 0);
}

typedef void shower(kiln__text *out, const void *argument);
typedef struct argument {
    shower *show;
    const void *value;
} argument;

/* clang-format off */
#define SHOWER(value) _Generic(value,                                                                        \
    int: show_int, unsigned char: show_byte, unsigned: show_unsigned, size_t: show_size,                     \
    kiln__cu_address: show_address, const char *: show_string,                                               \
    int *: show_int_result, size_t *: show_size_result, kiln__cu_address *: show_address_result,             \
    kiln__cu_context *: show_handle_result, kiln__cu_module *: show_handle_result,                           \
    kiln__cu_function *: show_handle_result, kiln__cu_stream *: show_handle_result,                          \
    kiln__cu_event *: show_handle_result, kiln__cu_pool *: show_handle_result,                               \
    kiln__cu_graph *: show_handle_result, kiln__cu_executable *: show_handle_result,                         \
    kiln__cu_node *: show_handle_result, default: show_pointer)
/* clang-format on */

/* A call that failed has filled nothing in. */
static shower *for_failure(shower *show) {
    bool is_result = show == show_int_result || show == show_size_result || show == show_address_result ||
                     show == show_handle_result;
    return is_result ? show_pointer : show;
}

static kiln__cu_result log_call(const char *name, const argument *arguments, kiln__cu_result result,
                                double start) {
    if (!kiln__logging(KILN__LOG_API))
        return result;
    int microseconds = (int)((kiln__now() - start) * 1e6);
    kiln__text list = {0};
    for (const argument *a = arguments; a->show; a++) {
        kiln__text_add(&list, a == arguments ? "" : ", ");
        (result ? for_failure(a->show) : a->show)(&list, a->value);
    }
    const char *outcome = NULL;
    if (result)
        real.cuGetErrorName(result, &outcome);
    kiln__log(KILN__LOG_API, "%s(%s) = %u%s%s in %d us", name, kiln__text_string(&list), result,
              outcome ? " " : "", outcome ? outcome : "", microseconds);
    kiln__text_free(&list);
    return result;
}

/* EACH(F, types...) is F(type, name) for each type, with commas between; and nothing for `void`. */
#define PICK(a, b, c, d, e, f, g, h, i, j, k, chosen, ...) chosen
#define EACH(F, ...)                                                                                         \
    PICK(__VA_ARGS__, E11, E10, E9, E8, E7, E6, E5, E4, E3, E2, UNLESS_VOID, )(F, __VA_ARGS__)
#define E0(F, t) F##_NONE
#define E1(F, t) F(t, a1)
#define E2(F, t, ...) F(t, a2), E1(F, __VA_ARGS__)
#define E3(F, t, ...) F(t, a3), E2(F, __VA_ARGS__)
#define E4(F, t, ...) F(t, a4), E3(F, __VA_ARGS__)
#define E5(F, t, ...) F(t, a5), E4(F, __VA_ARGS__)
#define E6(F, t, ...) F(t, a6), E5(F, __VA_ARGS__)
#define E7(F, t, ...) F(t, a7), E6(F, __VA_ARGS__)
#define E8(F, t, ...) F(t, a8), E7(F, __VA_ARGS__)
#define E9(F, t, ...) F(t, a9), E8(F, __VA_ARGS__)
#define E10(F, t, ...) F(t, a10), E9(F, __VA_ARGS__)
#define E11(F, t, ...) F(t, a11), E10(F, __VA_ARGS__)
#define PROBE_void() , E0
#define SECOND(first, second, ...) second
#define SECOND_OF(...) SECOND(__VA_ARGS__)
#define UNLESS_VOID(F, t) SECOND_OF(PROBE_##t(), E1, )(F, t)
#define EACH_OF(F, ...) EACH(F, __VA_ARGS__)
#define UNWRAP(...) __VA_ARGS__

#define DECLARE(type, name) type name
#define DECLARE_NONE void
#define PASS(type, name) name
#define PASS_NONE
/* clang-format off */
#define LIST(type, name) {SHOWER(name), &name}
#define LIST_NONE {NULL, NULL}
/* clang-format on */

#define DEFINE_LOGGED(name, since, parameters)                                                               \
    static kiln__cu_result logged_##name(EACH_OF(DECLARE, UNWRAP parameters)) {                              \
        const argument arguments[] = {EACH_OF(LIST, UNWRAP parameters), LIST_NONE};                          \
        double start = kiln__now();                                                                          \
        return log_call(#name, arguments, real.name(EACH_OF(PASS, UNWRAP parameters)), start);               \
    }
KILN__CU_FUNCTIONS(DEFINE_LOGGED)

void kiln__cu_driver_log(kiln__cu_driver *driver) {
#define INTERPOSE(name, since, parameters)                                                                   \
    if (driver->name) {                                                                                      \
        real.name = driver->name;                                                                            \
        driver->name = logged_##name;                                                                        \
    }
    KILN__CU_FUNCTIONS(INTERPOSE)
}
