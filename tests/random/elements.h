/* The element types and operators of the random programs. Every number is a whole one, so all arithmetic is
 * exact in any order of brackets. The functions below are compiled both for the host and by kiln. */
#ifndef KILN_TESTS_RANDOM_ELEMENTS_H
#define KILN_TESTS_RANDOM_ELEMENTS_H

#include "support/arrays.h"

#include <string.h>

/* clang-format off */
KILN_SHARED(definitions,
    typedef struct { uint32_t scale; uint8_t shift; } padded;
    typedef struct { uint32_t x, y, z; } triple;

    static inline uint32_t mix(uint32_t a, uint32_t b) {
        uint32_t h = a * 0x9E3779B1U + b;
        return h ^ h >> 15;
    }
    static inline uint32_t digest_padded(padded p) { return mix(p.scale, p.shift); }
    static inline uint32_t digest_triple(triple t) { return mix(mix(t.x, t.y), t.z); }
    static inline float make_float(uint32_t h) { return (float)(h & 7) - 3; }
    static inline padded make_padded(uint32_t h) { return (padded){h | 1, (uint8_t)(h >> 9)}; }
    static inline triple make_triple(uint32_t h) { return (triple){h, h * 3 >> 4, ~h >> 7}; }

    /* Associative and not commutative, and none forgets an operand however long the product. */
    static inline padded join_padded(padded p, padded q) {
        return (padded){p.scale * q.scale, (uint8_t)(q.scale * p.shift + q.shift)};
    }
    static inline triple join_triple(triple p, triple q) {
        return (triple){p.x + q.x, p.y + q.y, p.z + q.z + p.x * q.y};
    }
    static inline uint32_t join_words(uint32_t p, uint32_t q) {
                        uint32_t scale = 2 * (q >> 16) + 1;
        return (scale * (p >> 16) + (q >> 16)) << 16 | ((scale * p + q) & 0xFFFF);
}

    /* Commutative too, as a scatter needs. */
    static inline padded pool_padded(padded p, padded q) {
        return (padded){p.scale * q.scale, (uint8_t)(p.shift + q.shift)};
    }
    static inline triple pool_triple(triple p, triple q) {
        return (triple){p.x + q.x, p.y ^ q.y, p.z > q.z ? p.z : q.z};
    })
/* clang-format on */

typedef enum type { BOOL, UINT8, INT16, UINT32, INT64, FLOAT, DOUBLE, PADDED, TRIPLE, TYPE_COUNT } type;

/* `digest` makes a uint32_t of an element, and `make` an element of a uint32_t: digest_of and made_from in
 * text. */
static const struct {
    const char *name, *digest, *make;
    size_t size;
} types[TYPE_COUNT] = {{"bool", "(uint32_t)", "1 & ", sizeof(bool)},
                       {"uint8_t", "(uint32_t)", "(uint8_t)", 1},
                       {"int16_t", "(uint32_t)", "(int16_t)", 2},
                       {"uint32_t", "(uint32_t)", "(uint32_t)", 4},
                       {"int64_t", "(uint32_t)", "0x10001LL * (int32_t)", 8},
                       {"float", "(uint32_t)(int64_t)", "make_float", 4},
                       {"double", "(uint32_t)(int64_t)", "(int16_t)", 8},
                       {"padded", "digest_padded", "make_padded", sizeof(padded)},
                       {"triple", "digest_triple", "make_triple", sizeof(triple)}};

typedef union element {
    int64_t number;
    padded padded;
    triple triple;
} element;

static bool is_number(type t) { return t < PADDED; }
static bool is_integer(type t) { return t > BOOL && t < FLOAT; }
static bool is_real(type t) { return t == FLOAT || t == DOUBLE; }

/* Converts as C does. */
static element number_as(type t, int64_t n) {
    return (element){t == BOOL     ? n != 0
                     : t == UINT8  ? (uint8_t)n
                     : t == INT16  ? (int16_t)n
                     : t == UINT32 ? (uint32_t)n
                                   : n};
}

static uint32_t digest_of(type t, element e) {
    return t == PADDED ? digest_padded(e.padded) : t == TRIPLE ? digest_triple(e.triple) : (uint32_t)e.number;
}

static element made_from(type t, uint32_t h) {
    switch (t) {
    case BOOL: return (element){h & 1};
    case INT64: return (element){INT64_C(0x10001) * (int32_t)h};
    case FLOAT: return (element){(int64_t)make_float(h)};
    case DOUBLE: return (element){(int16_t)h};
    case PADDED: return (element){.padded = make_padded(h)};
    case TRIPLE: return (element){.triple = make_triple(h)};
    default: return number_as(t, h);
    }
}

/* Writes an element as an array holds it, with zeros for padding. Numbers are little-endian. */
static void encode(type t, element e, void *to) {
    float single = (float)e.number;
    double twice = (double)e.number;
    memset(to, 0, types[t].size);
    memcpy(to,
           t == FLOAT    ? (void *)&single
           : t == DOUBLE ? (void *)&twice
                         : &e,
           t == PADDED ? offsetof(padded, shift) + 1 : types[t].size);
}

static bool is_encoding_of(type t, element e, const void *bytes) {
    char wanted[sizeof e];
    encode(t, e, wanted);
    return memcmp(wanted, bytes, t == PADDED ? offsetof(padded, shift) + 1 : types[t].size) == 0;
}

/* ---- Operators ---- */

typedef enum combiner { ADD, MIN, MAX, XOR, MULTIPLY, EITHER, BOTH, REPLACE, JOIN, POOL, USER_ADD } combiner;

static const char *const builtin_names[] = {"+", "min", "max", "^", "*", "||", "&&", "replace"};

static element combine(combiner op, type t, element p, element q) {
    uint64_t a = (uint64_t)p.number, b = (uint64_t)q.number;
    switch (op) {
    case ADD:
    case USER_ADD: return number_as(t, (int64_t)(a + b));
    case MIN: return p.number < q.number ? p : q;
    case MAX: return p.number > q.number ? p : q;
    case XOR: return number_as(t, (int64_t)(a ^ b));
    case MULTIPLY: return number_as(t, (int64_t)(a * b));
    case EITHER: return (element){a || b};
    case BOTH: return (element){a && b};
    case REPLACE: return q;
    case POOL:
        return t == PADDED ? (element){.padded = pool_padded(p.padded, q.padded)}
                           : (element){.triple = pool_triple(p.triple, q.triple)};
    default:
        return t == PADDED   ? (element){.padded = join_padded(p.padded, q.padded)}
               : t == TRIPLE ? (element){.triple = join_triple(p.triple, q.triple)}
                             : (element){join_words((uint32_t)a, (uint32_t)b)};
    }
}

#endif
