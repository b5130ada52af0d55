/* The built-in element types, and the conversion of a caller's number to one of them. */
#include "runtime/definitions.h"

#include "kiln/half_bits.h"
#include "kiln/signature.h"
#include "source/tokens.h"

#include <inttypes.h>
#include <limits.h>

/* The first name of each arithmetic type, with the most used in front: kiln__type_find goes in order. */
enum { F32, F64, I32, I64, U32, U64, U8, I8, I16, U16, BOOL, F16, BF16, USUAL_COUNT };
enum { CHAR = CHAR_MIN < 0 ? I8 : U8 };

static const kiln__type arithmetic[39];

#define ARITHMETIC(name, spelling, usual, kind, size)                                                        \
    { name, spelling, &arithmetic[usual], kind, size, size, &arithmetic[usual], 0, NULL, NULL }
#define SIGNED(name, spelling, usual, size) ARITHMETIC(name, spelling, usual, KILN__SIGNED, size)
#define UNSIGNED(name, spelling, usual, size) ARITHMETIC(name, spelling, usual, KILN__UNSIGNED, size)

static const kiln__type arithmetic[] = {
    [F32] = ARITHMETIC("float", "float", F32, KILN__REAL, 4),
    [F64] = ARITHMETIC("double", "double", F64, KILN__REAL, 8),
    [I32] = SIGNED("int32_t", "int", I32, 4),
    [I64] = SIGNED("int64_t", "long long", I64, 8),
    [U32] = UNSIGNED("uint32_t", "unsigned", U32, 4),
    [U64] = UNSIGNED("uint64_t", "unsigned long long", U64, 8),
    [U8] = UNSIGNED("uint8_t", "unsigned char", U8, 1),
    [I8] = SIGNED("int8_t", "signed char", I8, 1),
    [I16] = SIGNED("int16_t", "short", I16, 2),
    [U16] = UNSIGNED("uint16_t", "unsigned short", U16, 2),
    [BOOL] = ARITHMETIC("bool", "bool", BOOL, KILN__BOOL, 1),
    [F16] = ARITHMETIC("half", "__half", F16, KILN__REAL, 2),
    [BF16] = ARITHMETIC("bfloat16", "__nv_bfloat16", BF16, KILN__BRAIN, 2),
    SIGNED("int", "int", I32, 4),
    SIGNED("long", "long", I64, 8),
    SIGNED("long long", "long long", I64, 8),
    SIGNED("short", "short", I16, 2),
    SIGNED("signed char", "signed char", I8, 1),
    ARITHMETIC("char", "char", CHAR, CHAR_MIN < 0 ? KILN__SIGNED : KILN__UNSIGNED, 1),
    UNSIGNED("unsigned", "unsigned", U32, 4),
    UNSIGNED("unsigned int", "unsigned", U32, 4),
    UNSIGNED("unsigned char", "unsigned char", U8, 1),
    UNSIGNED("unsigned short", "unsigned short", U16, 2),
    UNSIGNED("unsigned long", "unsigned long", U64, 8),
    UNSIGNED("unsigned long long", "unsigned long long", U64, 8),
    UNSIGNED("size_t", "unsigned long", U64, 8),
    SIGNED("ptrdiff_t", "long", I64, 8),
    SIGNED("ssize_t", "long", I64, 8),
    SIGNED("intptr_t", "long long", I64, 8),
    UNSIGNED("uintptr_t", "unsigned long long", U64, 8),
    SIGNED("intmax_t", "long long", I64, 8),
    UNSIGNED("uintmax_t", "unsigned long long", U64, 8),
    UNSIGNED("uint", "unsigned", U32, 4),
    UNSIGNED("ushort", "unsigned short", U16, 2),
    UNSIGNED("ulong", "unsigned long", U64, 8),
    ARITHMETIC("_Bool", "bool", BOOL, KILN__BOOL, 1),
    ARITHMETIC("__half", "__half", F16, KILN__REAL, 2),
    ARITHMETIC("__nv_bfloat16", "__nv_bfloat16", BF16, KILN__BRAIN, 2),
    ARITHMETIC("nv_bfloat16", "__nv_bfloat16", BF16, KILN__BRAIN, 2),
};

#define FIELDS(of, size)                                                                                     \
    {                                                                                                        \
        {"x", &arithmetic[of], 0, 0}, {"y", &arithmetic[of], size, 0},                                       \
            {"z", &arithmetic[of], 2 * (size_t)(size), 0}, {                                                 \
            "w", &arithmetic[of], 3 * (size_t)(size), 0                                                      \
        }                                                                                                    \
    }

static const kiln__field vector_fields[USUAL_COUNT][4] = {
    [F32] = FIELDS(F32, 4), [F64] = FIELDS(F64, 8), [I32] = FIELDS(I32, 4), [I64] = FIELDS(I64, 8),
    [U32] = FIELDS(U32, 4), [U64] = FIELDS(U64, 8), [U8] = FIELDS(U8, 1),   [I8] = FIELDS(I8, 1),
    [I16] = FIELDS(I16, 2), [U16] = FIELDS(U16, 2), [F16] = FIELDS(F16, 2), [BF16] = FIELDS(BF16, 2),
};

static const kiln__type vectors[52];

/* A vector of three is aligned as one element, and the others as a whole, up to 16 bytes. */
#define VECTOR(name, spelling, at, of, size, count)                                                          \
    {                                                                                                        \
        name, spelling, &vectors[at], KILN__VECTOR, (size_t)(size) * (count),                                \
            (count) == 3            ? (size)                                                                 \
            : (size) * (count) > 16 ? 16                                                                     \
                                    : (size) * (count),                                                      \
            &arithmetic[of], count, vector_fields[of], NULL                                                  \
    }
#define VECTORS(family, name, of, size)                                                                      \
    VECTOR(name "1", name "1", 4 * (size_t)(family), of, size, 1),                                           \
        VECTOR(name "2", name "2", 4 * (family) + 1, of, size, 2),                                           \
        VECTOR(name "3", name "3", 4 * (family) + 2, of, size, 3),                                           \
        VECTOR(name "4", name "4", 4 * (family) + 3, of, size, 4)

static const kiln__type vectors[] = {
    VECTORS(0, "float", F32, 4),
    VECTORS(1, "double", F64, 8),
    VECTORS(2, "int", I32, 4),
    VECTORS(3, "uint", U32, 4),
    VECTORS(4, "char", I8, 1),
    VECTORS(5, "uchar", U8, 1),
    VECTORS(6, "short", I16, 2),
    VECTORS(7, "ushort", U16, 2),
    VECTORS(8, "long", I64, 8),
    VECTORS(9, "ulong", U64, 8),
    VECTORS(10, "longlong", I64, 8),
    VECTORS(11, "ulonglong", U64, 8),
    VECTOR("half2", "__half2", 48, F16, 2, 2),
    VECTOR("__half2", "__half2", 48, F16, 2, 2),
    VECTOR("__nv_bfloat162", "__nv_bfloat162", 50, BF16, 2, 2),
    VECTOR("nv_bfloat162", "__nv_bfloat162", 50, BF16, 2, 2),
};

/* ---- Finding ---- */

static const kiln__type *find_among(const kiln__type *types, size_t count, const char *name) {
    for (const kiln__type *type = types; type < types + count; type++)
        if (*type->name == *name && strcmp(type->name, name) == 0)
            return type;
    return NULL;
}

const kiln__type *kiln__type_built_in(const char *name) {
    const kiln__type *type = find_among(arithmetic, sizeof arithmetic / sizeof *arithmetic, name);
    return type ? type : find_among(vectors, sizeof vectors / sizeof *vectors, name);
}

const kiln__type *kiln__type_arithmetic(kiln__kind kind, size_t size) {
    for (const kiln__type *type = arithmetic; type < arithmetic + USUAL_COUNT; type++)
        if (type->kind == kind && type->size == size)
            return type;
    return NULL;
}

const kiln__type *kiln__type_of_element(size_t kind, size_t size) {
    switch (kind) {
    case KILN__ELEMENT_BOOL: return kiln__type_arithmetic(KILN__BOOL, size);
    case KILN__ELEMENT_CHAR: return kiln__type_arithmetic(CHAR_MIN < 0 ? KILN__SIGNED : KILN__UNSIGNED, size);
    case KILN__ELEMENT_SIGNED: return kiln__type_arithmetic(KILN__SIGNED, size);
    case KILN__ELEMENT_UNSIGNED: return kiln__type_arithmetic(KILN__UNSIGNED, size);
    case KILN__ELEMENT_REAL: return kiln__type_arithmetic(KILN__REAL, size);
    case KILN__ELEMENT_BRAIN: return kiln__type_arithmetic(KILN__BRAIN, size);
    default: return NULL;
    }
}

/* C takes an integer type's words in any order, and lets some be left out. */
static const char *integer_name(const kiln__tokens *tokens) {
    static const char *const words[] = {"signed", "unsigned", "char", "short", "long", "int"};
    enum { IS_SIGNED, IS_UNSIGNED, IS_CHAR, IS_SHORT, IS_LONG, IS_INT, WORD_COUNT };
    int count[WORD_COUNT] = {0}, total = 0;
    for (const kiln__token *t = tokens->first; t < tokens->end; t++) {
        int word = 0;
        while (word < WORD_COUNT && !kiln__is(t, words[word]))
            word++;
        if (word < WORD_COUNT)
            count[word]++, total++;
        else if (!kiln__is_qualifier(t))
            return NULL;
    }
    if (!total || count[IS_SIGNED] + count[IS_UNSIGNED] > 1 || count[IS_CHAR] + count[IS_INT] > 1 ||
        count[IS_LONG] > 2 || count[IS_CHAR] + count[IS_SHORT] + (count[IS_LONG] > 0) > 1)
        return NULL;
    if (count[IS_CHAR])
        return count[IS_UNSIGNED] ? "unsigned char" : count[IS_SIGNED] ? "signed char" : "char";
    static const char *const names[][2] = {{"int", "unsigned"},
                                           {"long", "unsigned long"},
                                           {"long long", "unsigned long long"},
                                           {"short", "unsigned short"}};
    return names[count[IS_SHORT] ? 3 : count[IS_LONG]][count[IS_UNSIGNED]];
}

/* Replaces a name by its usual spelling: no qualifiers, and a space only between two words. */
static kiln_status respell(kiln__arena *arena, void *context) {
    const char **name = context;
    kiln__tokens tokens = kiln__tokenize(arena, *name);
    kiln__writer out = {.arena = arena};
    for (const kiln__token *t = tokens.first; t < tokens.end; t++) {
        if (kiln__is_qualifier(t) && !kiln__is(tokens.end - 1, ">"))
            continue;
        if (out.length && kiln__is_word(t) && kiln__is_word_byte(out.data[out.length - 1]))
            kiln__write(&out, " ");
        kiln__write_edited(&out, t);
    }
    const char *integer = integer_name(&tokens);
    *name = integer ? integer : kiln__written(&out);
    if (strncmp(*name, "std::", 5) == 0 && kiln__type_built_in(*name + 5))
        *name += 5;
    return KILN_OK;
}

static const kiln__type *find_exactly(kiln_device *dev, const char *name) {
    const kiln__type *type = kiln__type_built_in(name);
    return type || !dev ? type : kiln__definitions_find(dev, name);
}

const kiln__type *kiln__type_find(kiln_device *dev, const char *name) {
    if (!name) {
        kiln__fail(KILN_ERROR_ARGUMENT, "the type's name is NULL");
        return NULL;
    }
    const kiln__type *type = find_exactly(dev, name);
    if (type)
        return type;

    kiln__arena arena = {0};
    const char *usual = name;
    if (kiln__guarded(&arena, respell, (void *)&usual) == KILN_OK) {
        type = find_exactly(dev, usual);
        type = type ? type : kiln__definitions_discover(dev, usual);
    }
    kiln__arena_free(&arena);
    return type;
}

/* ---- Converting ---- */

/* A number as a sign and a size, which holds every value of both 64-bit types. */
typedef struct integer {
    bool negative;
    uint64_t size;
} integer;

static bool read_integer(const kiln_arg *arg, integer *out) {
    if (arg->kind == KILN_ARG_REAL) {
        double size = arg->as.real < 0 ? -arg->as.real : arg->as.real;
        if (!(size < 0x1p64) || (double)(uint64_t)size != size)
            return false;
        *out = (integer){arg->as.real < 0, (uint64_t)size};
        return true;
    }
    bool negative = arg->kind == KILN_ARG_SIGNED && arg->as.i < 0;
    *out = (integer){negative, negative ? 0 - arg->as.u : arg->as.u};
    return true;
}

static kiln_status fail_range(const kiln__type *type, const kiln_arg *arg) {
    if (arg->kind == KILN_ARG_REAL)
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s cannot hold %.*g exactly", type->name,
                          arg->size == 4 ? 9 : 17, arg->as.real);
    if (arg->kind == KILN_ARG_SIGNED)
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s cannot hold %" PRId64, type->name, arg->as.i);
    return kiln__fail(KILN_ERROR_ARGUMENT, "%s cannot hold %" PRIu64, type->name, arg->as.u);
}

static kiln_status convert_to_integer(const kiln__type *type, const kiln_arg *arg, void *out) {
    uint64_t all = type->kind == KILN__BOOL ? 1 : UINT64_MAX >> (64 - 8 * type->size);
    uint64_t most = type->kind == KILN__SIGNED ? all / 2 : all;
    uint64_t most_negative = type->kind == KILN__SIGNED ? most + 1 : 0;
    integer n;
    if (!read_integer(arg, &n) || n.size > (n.negative ? most_negative : most))
        return fail_range(type, arg);
    uint64_t bits = n.negative ? 0 - n.size : n.size;
    switch (type->size) {
    case 1: memcpy(out, &(uint8_t){(uint8_t)bits}, 1); break;
    case 2: memcpy(out, &(uint16_t){(uint16_t)bits}, 2); break;
    case 4: memcpy(out, &(uint32_t){(uint32_t)bits}, 4); break;
    default: memcpy(out, &bits, 8);
    }
    return KILN_OK;
}

/* An integer that no double holds is rounded to odd first, so that a shorter type rounds it only once. */
static void convert_to_floating(const kiln__type *type, const kiln_arg *arg, void *out) {
    double real = arg->as.real;
    integer n;
    if (arg->kind != KILN_ARG_REAL && read_integer(arg, &n)) {
        real = type->size == 8 ? (double)n.size : kiln__odd_double(n.size);
        real = n.negative ? -real : real;
    }
    if (type->size == 8) {
        memcpy(out, &real, 8);
    } else if (type->size == 4) {
        memcpy(out, &(float){(float)real}, 4);
    } else {
        float odd = kiln__odd_float(real);
        uint16_t bits =
            type->kind == KILN__BRAIN ? kiln__bfloat16_from_float(odd) : kiln__half_from_float(odd);
        memcpy(out, &bits, 2);
    }
}

kiln_status kiln__type_convert(const kiln__type *type, const kiln_arg *arg, void *out) {
    if (arg->kind == KILN_ARG_VALUE) {
        if (arg->size != type->size)
            return kiln__fail(KILN_ERROR_ARGUMENT, "the value has %" PRIu32 " bytes, but %s has %zu",
                              arg->size, type->name, type->size);
        if (!arg->as.pointer)
            return kiln__fail(KILN_ERROR_ARGUMENT, "the value's address is NULL");
        memcpy(out, arg->as.pointer, type->size);
        return KILN_OK;
    }
    if (arg->kind != KILN_ARG_SIGNED && arg->kind != KILN_ARG_UNSIGNED && arg->kind != KILN_ARG_REAL)
        return kiln__fail(KILN_ERROR_ARGUMENT, "expected a number or a KILN_VALUE for %s", type->name);
    if (!kiln__type_is_arithmetic(type))
        return kiln__fail(KILN_ERROR_ARGUMENT, "a number cannot stand for %s; pass one with KILN_VALUE",
                          type->name);
    if (!kiln__type_is_floating(type))
        return convert_to_integer(type, arg, out);
    convert_to_floating(type, arg, out);
    return KILN_OK;
}
