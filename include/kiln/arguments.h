/* The plain values that kiln's calls take, and the macros that make them in C and in C++. Part of kiln.h. */
#ifndef KILN_ARGUMENTS_H
#define KILN_ARGUMENTS_H

#include "each.h"

#define KILN_MAX_RANK 8

/* KILN_SHAPE(rows, columns), row-major. KILN_SHAPE() is a single value. */
typedef struct kiln_shape {
    int32_t rank;
    int64_t dims[KILN_MAX_RANK];
} kiln_shape;

typedef struct kiln_dim {
    int64_t x, y, z;
} kiln_dim;

typedef enum kiln_arg_kind {
    KILN_ARG_NONE,
    KILN_ARG_ARRAY,
    KILN_ARG_SIGNED,
    KILN_ARG_UNSIGNED,
    KILN_ARG_REAL,
    KILN_ARG_VALUE,   /* `size` bytes at `pointer`, copied by the call */
    KILN_ARG_POINTER, /* a raw device pointer */
    KILN_ARG_BOUNDED  /* `pointer` is a kiln_bounded */
} kiln_arg_kind;

/* One tagged argument. */
typedef struct kiln_arg {
    uint32_t kind; /* a kiln_arg_kind */
    uint32_t size; /* of a value, or of a number's C type; a binding may leave a number's zero, for 8 */
    union {
        kiln_array *array;
        int64_t i;
        uint64_t u;
        double real;
        const void *pointer;
    } as;
} kiln_arg;

static inline kiln_arg kiln__arg(kiln_arg_kind kind, size_t size, const void *pointer) {
    kiln_arg arg = {(uint32_t)kind, (uint32_t)size, {NULL}};
    arg.as.pointer = pointer;
    return arg;
}

#define KILN__NUMBERS(X)                                                                                     \
    X(bool, bool, UNSIGNED, u, uint64_t)                                                                     \
    X(char, char, SIGNED, i, int64_t)                                                                        \
    X(signed char, schar, SIGNED, i, int64_t)                                                                \
    X(unsigned char, uchar, UNSIGNED, u, uint64_t)                                                           \
    X(short, short, SIGNED, i, int64_t)                                                                      \
    X(unsigned short, ushort, UNSIGNED, u, uint64_t)                                                         \
    X(int, int, SIGNED, i, int64_t)                                                                          \
    X(unsigned, uint, UNSIGNED, u, uint64_t)                                                                 \
    X(long, long, SIGNED, i, int64_t)                                                                        \
    X(unsigned long, ulong, UNSIGNED, u, uint64_t)                                                           \
    X(long long, llong, SIGNED, i, int64_t)                                                                  \
    X(unsigned long long, ullong, UNSIGNED, u, uint64_t)                                                     \
    X(float, float, REAL, real, double)                                                                      \
    X(double, double, REAL, real, double)                                                                    \
    X(long double, ldouble, REAL, real, double)

#ifdef __cplusplus
#define KILN__TAGGER(name) kiln__tag
#else
#define KILN__TAGGER(name) kiln__tag_##name
#endif

#define KILN__DEFINE_TAGGER(type, name, kind, member, wide)                                                  \
    static inline kiln_arg KILN__TAGGER(_##name)(type value) {                                               \
        kiln_arg arg = kiln__arg(KILN_ARG_##kind, sizeof value, NULL);                                       \
        arg.as.member = (wide)value;                                                                         \
        return arg;                                                                                          \
    }
KILN__NUMBERS(KILN__DEFINE_TAGGER)
static inline kiln_arg KILN__TAGGER(array)(const kiln_array *a) { return kiln__arg(KILN_ARG_ARRAY, 0, a); }
static inline kiln_arg KILN__TAGGER(pointer)(const void *p) { return kiln__arg(KILN_ARG_POINTER, 0, p); }
static inline kiln_arg KILN__TAGGER(arg)(kiln_arg arg) { return arg; }

static inline kiln_shape kiln__shape(size_t rank, const int64_t *dims) {
    kiln_shape shape = {(int32_t)rank, {0}};
    for (size_t axis = 0; axis < rank && axis < KILN_MAX_RANK; axis++)
        shape.dims[axis] = dims[axis];
    return shape;
}

/* An empty z is written as an empty x, so that a zero z always means axes that were left out. */
static inline kiln_dim kiln__dim(int64_t x, int64_t y, int64_t z) {
    kiln_dim dim = {z ? x : 0, y, z ? z : 1};
    return dim;
}

static inline kiln_dim kiln__padded(kiln_dim dim) {
    return dim.x && !dim.z ? kiln__dim(dim.x, dim.y ? dim.y : 1, 1) : dim;
}

#ifdef __cplusplus

static inline kiln_arg kiln__tag(decltype(nullptr)) { return kiln__arg(KILN_ARG_POINTER, 0, nullptr); }

/* A temporary lives to the end of the call that it is made for. */
template <class T, size_t N> static inline const T *kiln__list(const T (&items)[N]) { return items; }
template <class T> static inline const T *kiln__address(const T &value) { return &value; }
template <class... T> static inline kiln_shape kiln__shape_from(T... dims) {
    const int64_t all[] = {static_cast<int64_t>(dims)..., 0};
    return kiln__shape(sizeof...(dims), all);
}

template <class T> static inline const char *kiln__pointee(T) { return nullptr; }
#define KILN__DEFINE_POINTEE(type, name, kind, member, wide)                                                 \
    static inline const char *kiln__pointee(const type *) { return #type; }                                  \
    static inline const char *kiln__pointee(type *) { return #type; }                                        \
    static inline const char *kiln__pointee(type **) { return "*" #type; }                                   \
    static inline const char *kiln__pointee(const type **) { return "*" #type; }
KILN__NUMBERS(KILN__DEFINE_POINTEE)
template <class T, size_t N> static inline const char *kiln__pointee(T (*)[N]) {
    return kiln__pointee(static_cast<T *>(nullptr));
}

#define KILN__TAG(x) kiln__tag(x)
#define KILN__POINTEE(p) kiln__pointee(decltype(+(p))())
#define KILN__LIST(type, ...) (kiln__list<type>({__VA_ARGS__}))
#define KILN__ADDRESS(...) kiln__address(__VA_ARGS__)
#define KILN__SET_MEMBER(assignment) kiln__made assignment
#define KILN__STRUCT(type, ...)                                                                              \
    ([&] {                                                                                                   \
        type kiln__made{};                                                                                   \
        kiln__made.size = sizeof kiln__made;                                                                 \
        KILN__EACH(KILN__SET_MEMBER, __VA_ARGS__);                                                           \
        return kiln__made;                                                                                   \
    }())
#define KILN_SHAPE(...) kiln__shape_from(__VA_ARGS__)

#else

/* clang-format off */
#define KILN__TAG_CASE(type, name, kind, member, wide) type: kiln__tag__##name,
#define KILN__TAG(x)                                                                                         \
    _Generic((x), KILN__NUMBERS(KILN__TAG_CASE) kiln_array *: kiln__tag_array,                               \
             const kiln_array *: kiln__tag_array, kiln_arg: kiln__tag_arg, default: kiln__tag_pointer)(x)
#define KILN__POINTEE_CASE(type, name, kind, member, wide)                                                    \
    type *: #type, const type *: #type, type (*)[]: #type, const type (*)[]: #type,                          \
    type **: "*" #type, const type **: "*" #type,
#define KILN__POINTEE(p) _Generic((p), KILN__NUMBERS(KILN__POINTEE_CASE) default: (const char *)NULL)
/* clang-format on */
#define KILN__LIST(type, ...) ((type const[]){__VA_ARGS__})
#define KILN__ADDRESS(...) ((__typeof__(__VA_ARGS__)[]){__VA_ARGS__})
#define KILN__STRUCT(type, ...) ((type){.size = sizeof(type), __VA_ARGS__})
#define KILN_SHAPE(...)                                                                                      \
    kiln__shape(sizeof((int64_t[]){0, __VA_ARGS__}) / sizeof(int64_t) - 1, (int64_t[]){0, __VA_ARGS__} + 1)

#endif

#define KILN__DIM(x, y, z, ...) kiln__dim((int64_t)(x), (int64_t)(y), (int64_t)(z))
#define KILN_DIM(...) KILN__DIM(__VA_ARGS__, 1, 1, 1)

/* Passes a struct by value. */
#define KILN_VALUE(...) kiln__arg(KILN_ARG_VALUE, sizeof(__VA_ARGS__), KILN__ADDRESS(__VA_ARGS__))

/* Stands for a fold's or a scan's `init` when there is none. */
#define KILN_NONE kiln__arg(KILN_ARG_NONE, 0, NULL)

#define KILN__ARG(...) KILN__LIST(kiln_arg, KILN__TAG((__VA_ARGS__)))
#define KILN__ARGS(...) KILN__COUNT(__VA_ARGS__), KILN__LIST(kiln_arg, KILN__EACH(KILN__TAG, __VA_ARGS__))
#define KILN__ARRAYS(...) KILN__COUNT(__VA_ARGS__), KILN__LIST(kiln_array *, __VA_ARGS__)

/* C11 wants at least one variadic argument, so a list that may be empty travels with the one before it. */
#define KILN__HEAD_AND_ARGS(...) KILN__JOIN(KILN__HEAD_AND_, KILN__ONE_OR_MANY(__VA_ARGS__))(__VA_ARGS__)
#define KILN__HEAD_AND_ONE(head) head, 0, NULL
#define KILN__HEAD_AND_MANY(head, ...) head, KILN__ARGS(__VA_ARGS__)

#define KILN__TEXT_(x) #x
#define KILN__TEXT(x) KILN__TEXT_(x)
#define KILN__PLACE "/*kiln@" __FILE__ ":" KILN__TEXT(__LINE__) "*/"
#define KILN__UNUSED __attribute__((unused))

#endif
