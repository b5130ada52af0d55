/* Whole programs, written with kiln's public array calls as a user would write them. Each has inputs that the
 * peers in peers.py reproduce exactly, and a plain C reference. */
#ifndef BENCH_PROGRAMS_H
#define BENCH_PROGRAMS_H

#include <kiln.h>

enum { MAX_INPUTS = 4, MAX_OUTPUTS = 5, SAMPLES = 64, SIZES = 3 };

/* A count, a side or a number of rows; `columns` is for matrices that are not square. */
typedef struct extent {
    int64_t n, columns;
} extent;

typedef struct problem {
    kiln_device *dev;
    extent size;
    kiln_array *in[MAX_INPUTS], *out[MAX_OUTPUTS];
} problem;

/* An output's length, and its values at sample_position(length, k) for k below sample_count(length). */
typedef struct sampled {
    int64_t length;
    double values[SAMPLES];
} sampled;

typedef struct program {
    const char *name;
    int outputs;
    void (*make_inputs)(problem *);
    void (*run)(problem *); /* sets the outputs, which the caller evaluates */
    /* Fills in each output, and returns the relative error to allow. */
    double (*reference)(extent, sampled *);
    extent on_gpu[SIZES], on_cpu[SIZES]; /* small, odd and full */
} program;

/* Each list ends with a program that has no name. */
extern const program vector_programs[], grid_programs[], matrix_programs[], sparse_programs[];

/* ---- Inputs ---- */

/* Four streams of 2^28 numbers in [0, 1), from a hash that needs only 32-bit arithmetic. */
enum { X, Y, COLUMNS, LENGTHS };
KILN_SHARED(
    datum_source, static inline float datum(int stream, int64_t i) {
        uint32_t h = (((uint32_t)stream << 28) + (uint32_t)i + 1) * 0x61C88647U;
        h = (h ^ h >> 16) * 0x21F0AAADU;
        h = (h ^ h >> 15) * 0x735A2D97U;
        return (float)(int32_t)(h >> 8) / 16777216.0F;
    })

/* `count` numbers of a stream, from `first`. */
kiln_array *stream_part(kiln_device *dev, int stream, int64_t first, int64_t count);

/* The start of stream X. */
kiln_array *stream_matrix(kiln_device *dev, int64_t rows, int64_t columns);

/* ---- For references ---- */

int sample_count(int64_t length);
int64_t sample_position(int64_t length, int k);
void sample_array(sampled *out, const double *values, int64_t length);
void sample_function(sampled *out, double (*value_at)(extent, int64_t), extent size, int64_t length);

/* Zeroed memory; ends the benchmark if there is none. */
void *allocate(int64_t count, size_t each);

#endif
