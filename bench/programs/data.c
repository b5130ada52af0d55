/* Inputs that several programs share, and the sampling of references. */
#include "programs.h"

#include <stdio.h>
#include <stdlib.h>

kiln_array *stream_part(kiln_device *dev, int stream, int64_t first, int64_t count) {
    const char *fill =
        KILN_C(float (int64_t i, int stream, int64_t first) { return datum(stream, first + i); });
    return kiln_generate(dev, KILN_SHAPE(count), fill, stream, first);
}

kiln_array *stream_matrix(kiln_device *dev, int64_t rows, int64_t columns) {
    kiln_array *flat = stream_part(dev, X, 0, rows * columns);
    kiln_eval(flat);
    return kiln_reshape(flat, KILN_SHAPE(rows, columns));
}

int sample_count(int64_t length) { return length < SAMPLES ? (int)length : SAMPLES; }

/* Everything of a short output; otherwise both ends and scattered places. */
int64_t sample_position(int64_t length, int k) {
    if (length <= SAMPLES)
        return k;
    return k == 1 ? length - 1 : k * k * INT64_C(2654435761) % length;
}

void sample_array(sampled *out, const double *values, int64_t length) {
    out->length = length;
    for (int k = 0; k < sample_count(length); k++)
        out->values[k] = values[sample_position(length, k)];
}

void sample_function(sampled *out, double (*value_at)(extent, int64_t), extent size, int64_t length) {
    out->length = length;
#pragma omp parallel for schedule(dynamic)
    for (int k = 0; k < sample_count(length); k++)
        out->values[k] = value_at(size, sample_position(length, k));
}

void *allocate(int64_t count, size_t each) {
    void *memory = calloc((size_t)count + 1, each);
    if (!memory) {
        fputs("programs: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}
