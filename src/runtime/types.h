/* Element types: the built-in table, and the user's own from kiln_define. */
#ifndef KILN_RUNTIME_TYPES_H
#define KILN_RUNTIME_TYPES_H

#include "runtime/device.h"

typedef enum kiln__kind {
    KILN__BOOL,
    KILN__SIGNED,
    KILN__UNSIGNED,
    KILN__REAL,   /* half, float, double */
    KILN__BRAIN,  /* bfloat16 */
    KILN__VECTOR, /* float4 and its kin */
    KILN__RECORD  /* a struct or a union */
} kiln__kind;

typedef struct kiln__field {
    const char *name;
    const struct kiln__type *type; /* NULL for one that no array can hold: a pointer, a bit-field */
    size_t offset;
    size_t length; /* an array's elements in all, or 0 */
} kiln__field;

/* A type lasts until its device closes. "int", "int32_t" and a typedef of either differ only in `name`. */
typedef struct kiln__type {
    const char *name;              /* as the user wrote it */
    const char *spelling;          /* in device code; for a built-in it needs no header */
    const struct kiln__type *same; /* equal for two names of one type */
    kiln__kind kind;
    size_t size, align;
    const struct kiln__type *leaf; /* the one arithmetic type that it is made of, or NULL */
    size_t field_count;
    const kiln__field *fields;
    const char *header; /* that declares a record of kiln's own, or NULL */
} kiln__type;

/* Any C spelling of a built-in type, or a defined name. The failure lists what is defined. */
const kiln__type *kiln__type_find(kiln_device *dev, const char *name);

/* The built-in type of exactly this name, or NULL without a failure. */
const kiln__type *kiln__type_built_in(const char *name);

/* The arithmetic built-in of a kind and size, under its usual name: "int32_t", "float". */
const kiln__type *kiln__type_arithmetic(kiln__kind kind, size_t size);
/* The same for a kind of kiln/signature.h; NULL for an element that is no number. */
const kiln__type *kiln__type_of_element(size_t kind, size_t size);

static inline bool kiln__type_is_integer(const kiln__type *type) {
    return type->kind == KILN__SIGNED || type->kind == KILN__UNSIGNED;
}
static inline bool kiln__type_is_floating(const kiln__type *type) {
    return type->kind == KILN__REAL || type->kind == KILN__BRAIN;
}
static inline bool kiln__type_is_arithmetic(const kiln__type *type) { return type->kind < KILN__VECTOR; }

/* Writes a number or a KILN_VALUE as `type`, converting as a C assignment does. It fails, with a message for
 * the caller to prefix, where an integer type cannot hold the number exactly or a value's size is wrong. */
kiln_status kiln__type_convert(const kiln__type *type, const kiln_arg *arg, void *out);

#endif
