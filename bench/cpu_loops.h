/* The hand-written OpenMP loops that cpu_arrays.c measures kiln against. Each reads `in` and fills `out`. */
#ifndef KILN_BENCH_CPU_LOOPS_H
#define KILN_BENCH_CPU_LOOPS_H

#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MAX_THREADS = 512, BINS = 256, SEGMENT = 50, ESCAPE_STEPS = 32 };

typedef struct inputs {
    int64_t side, n;       /* n is side * side */
    int64_t rows, columns; /* of the case at hand */
    const float *x, *y;    /* in [-0.5, 0.5) */
    const int32_t *places; /* below n */
    const int32_t *offsets;
    uint64_t *scratch; /* 2 * n */
} inputs;

#define LOOP(name) static void name##_loop(const inputs in, float *restrict out)
#define PRAGMA(text) _Pragma(#text)
#define EACH(i, count) PRAGMA(omp parallel for) for (int64_t i = 0; i < (count); i++)

typedef struct range {
    int64_t from, to;
} range;

static range own_share(int64_t count) {
    int64_t threads = omp_get_num_threads(), rank = omp_get_thread_num();
    return (range){count * rank / threads, count * (rank + 1) / threads};
}

/* ---- Maps ---- */

LOOP(map) { EACH(i, in.n) out[i] = 2 * in.x[i] + in.y[i]; }
LOOP(strided) { EACH(i, in.n / 2) out[i] = in.x[2 * i] + in.y[2 * i + 1]; }
LOOP(reverse) { EACH(i, in.n) out[i] = in.x[in.n - 1 - i]; }
LOOP(gather) { EACH(i, in.n) out[i] = in.x[in.places[i]]; }

LOOP(broadcast) {
    if (in.columns == 3) {
        EACH(i, in.rows) for (int j = 0; j < 3; j++) out[3 * i + j] = in.x[3 * i + j] - in.y[j];
    } else if (in.rows == 3) {
        EACH(j, in.columns)
        for (int i = 0; i < 3; i++)
            out[i * in.columns + j] = in.x[i * in.columns + j] - in.y[j];
    } else {
        EACH(i, in.rows)
        for (int64_t j = 0; j < in.columns; j++)
            out[i * in.columns + j] = in.x[i * in.columns + j] - in.y[j];
    }
}

LOOP(roll) {
    int64_t shift = in.columns / 3, rest = in.columns - shift;
    EACH(i, in.rows) {
        memcpy(out + i * in.columns + shift, in.x + i * in.columns, (size_t)rest * sizeof *out);
        memcpy(out + i * in.columns, in.x + i * in.columns + rest, (size_t)shift * sizeof *out);
    }
}

LOOP(concatenate) {
    EACH(i, in.n) {
        out[i] = in.x[i];
        out[in.n + i] = in.y[i];
    }
}

LOOP(transpose) {
    enum { TILE = 32 };
#pragma omp parallel for collapse(2)
    for (int64_t left = 0; left < in.columns; left += TILE)
        for (int64_t top = 0; top < in.rows; top += TILE)
            for (int64_t j = left; j < left + TILE && j < in.columns; j++)
                for (int64_t i = top; i < top + TILE && i < in.rows; i++)
                    out[j * in.rows + i] = in.x[i * in.columns + j];
}

LOOP(stencil) {
    int64_t last = in.side - 1;
    EACH(i, in.side) {
        const float *row = in.x + i * in.side, *above = i ? row - in.side : row,
                    *below = i < last ? row + in.side : row;
        float *to = out + i * in.side;
        to[0] = above[0] + below[0] + row[0] + row[1] - 4 * row[0];
        for (int64_t j = 1; j < last; j++)
            to[j] = above[j] + below[j] + row[j - 1] + row[j + 1] - 4 * row[j];
        to[last] = above[last] + below[last] + row[last - 1] + row[last] - 4 * row[last];
    }
}

LOOP(escape) {
#pragma omp parallel for schedule(dynamic, 256)
    for (int64_t i = 0; i < in.n; i++) {
        int steps = 0;
        for (float value = fabsf(in.x[i]); steps < ESCAPE_STEPS && value < 100; steps++)
            value *= 1.5f;
        out[i] = (float)steps;
    }
}

LOOP(random) {
    EACH(i, in.n / 4) {
        uint32_t w[4] = {(uint32_t)i, 0, 0, 0}, key[2] = {7, 0};
        for (int round = 0; round < 10; round++, key[0] += 0x9E3779B9U, key[1] += 0xBB67AE85U) {
            uint64_t first = UINT64_C(0xD2511F53) * w[0], second = UINT64_C(0xCD9E8D57) * w[2];
            w[0] = (uint32_t)(second >> 32) ^ w[1] ^ key[0], w[1] = (uint32_t)second;
            w[2] = (uint32_t)(first >> 32) ^ w[3] ^ key[1], w[3] = (uint32_t)first;
        }
        for (int k = 0; k < 4; k++)
            out[4 * i + k] = (float)(int32_t)(w[k] >> 8) * 0x1p-24f;
    }
}

/* ---- Folds ---- */

LOOP(dot) {
    float total = 0;
#pragma omp parallel for simd reduction(+ : total)
    for (int64_t i = 0; i < in.n; i++)
        total += in.x[i] * in.y[i];
    *out = total;
}

LOOP(sum_columns) {
    int64_t columns = in.columns;
    if (columns == 3) {
        float a = 0, b = 0, c = 0;
#pragma omp parallel for simd reduction(+ : a, b, c)
        for (int64_t i = 0; i < in.rows; i++)
            a += in.x[3 * i], b += in.x[3 * i + 1], c += in.x[3 * i + 2];
        out[0] = a, out[1] = b, out[2] = c;
    } else if (in.rows == 3) {
        EACH(j, columns) out[j] = in.x[j] + in.x[columns + j] + in.x[2 * columns + j];
    } else {
        memset(out, 0, (size_t)columns * sizeof *out);
#pragma omp parallel for reduction(+ : out[:columns])
        for (int64_t i = 0; i < in.rows; i++)
            for (int64_t j = 0; j < columns; j++)
                out[j] += in.x[i * columns + j];
    }
}

LOOP(sum_rows) {
    if (in.columns == 3) {
        EACH(i, in.rows) out[i] = in.x[3 * i] + in.x[3 * i + 1] + in.x[3 * i + 2];
        return;
    }
    for (int64_t i = 0; in.rows == 3 && i < 3; i++) {
        float total = 0;
#pragma omp parallel for simd reduction(+ : total)
        for (int64_t j = i * in.columns; j < (i + 1) * in.columns; j++)
            total += in.x[j];
        out[i] = total;
    }
    if (in.rows == 3)
        return;
    EACH(i, in.rows) {
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int64_t j = i * in.columns; j < (i + 1) * in.columns; j++)
            total += in.x[j];
        out[i] = total;
    }
}

LOOP(max) {
    float most = in.x[0];
#pragma omp parallel for simd reduction(max : most)
    for (int64_t i = 0; i < in.n; i++)
        most = in.x[i] > most ? in.x[i] : most;
    *out = most;
}

LOOP(max_rows) {
    EACH(i, in.rows) {
        float most = in.x[i * in.columns];
        for (int64_t j = i * in.columns + 1; j < (i + 1) * in.columns; j++)
            most = in.x[j] > most ? in.x[j] : most;
        out[i] = most;
    }
}

static int64_t place_of(const inputs *in, float value) {
    int32_t first = INT32_MAX, n = (int32_t)in->n;
    const float *x = in->x;
#pragma omp parallel for simd reduction(min : first)
    for (int32_t i = 0; i < n; i++) {
        int32_t place = x[i] == value ? i : INT32_MAX;
        first = place < first ? place : first;
    }
    return first;
}

LOOP(argmax) {
    max_loop(in, out);
    *out = (float)place_of(&in, *out);
}

/* The mean, the variance, the least, the greatest and its place. */
LOOP(statistics) {
    float total = 0, least = in.x[0], most = in.x[0], squares = 0;
#pragma omp parallel for simd reduction(+ : total) reduction(min : least) reduction(max : most)
    for (int64_t i = 0; i < in.n; i++) {
        total += in.x[i];
        least = in.x[i] < least ? in.x[i] : least;
        most = in.x[i] > most ? in.x[i] : most;
    }
    float mean = total / (float)in.n;
#pragma omp parallel for simd reduction(+ : squares)
    for (int64_t i = 0; i < in.n; i++)
        squares += (in.x[i] - mean) * (in.x[i] - mean);
    const float all[] = {mean, squares / (float)in.n, least, most, (float)place_of(&in, most)};
    memcpy(out, all, sizeof all);
}

/* The pull along one axis among `side` bodies on a line. */
LOOP(all_pairs) {
    EACH(i, in.side) {
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int64_t j = 0; j < in.side; j++) {
            float gap = in.x[j] - in.x[i], square = gap * gap + 0.01f;
            total += in.y[j] * gap / (square * square);
        }
        out[i] = total;
    }
}

/* h = x * h + y. The share's total, then its scan if that is wanted. */
static void recur(const inputs *in, float *out, bool scans) {
    float scales[MAX_THREADS], sums[MAX_THREADS];
#pragma omp parallel
    {
        range own = own_share(in->n);
        int rank = omp_get_thread_num();
        float scale = 1, h = 0;
        for (int64_t i = own.from; i < own.to; i++)
            scale *= in->x[i], h = in->x[i] * h + in->y[i];
        scales[rank] = scale, sums[rank] = h;
#pragma omp barrier
        h = 0;
        for (int before = 0; before < rank + !scans; before++)
            h = scales[before] * h + sums[before];
        for (int64_t i = own.from; scans && i < own.to; i++)
            out[i] = h = in->x[i] * h + in->y[i];
        if (!scans && own.to == in->n)
            *out = h;
    }
}

LOOP(fold_in_order) { recur(&in, out, false); }

/* ---- Scans ---- */

LOOP(scan_in_order) { recur(&in, out, true); }

LOOP(scan) {
    float totals[MAX_THREADS];
#pragma omp parallel
    {
        range own = own_share(in.n);
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int64_t i = own.from; i < own.to; i++)
            total += in.x[i];
        totals[omp_get_thread_num()] = total;
#pragma omp barrier
        total = 0;
        for (int before = 0; before < omp_get_thread_num(); before++)
            total += totals[before];
        for (int64_t i = own.from; i < own.to; i++)
            out[i] = total += in.x[i];
    }
}

LOOP(scan_rows) {
    EACH(i, in.rows) {
        float total = 0;
        for (int64_t j = i * in.columns; j < (i + 1) * in.columns; j++)
            out[j] = total += in.x[j];
    }
}

LOOP(scan_columns) {
#pragma omp parallel if (in.columns > 7)
    {
        range own = own_share(in.columns);
        for (int64_t j = own.from; j < own.to; j++)
            out[j] = in.x[j];
        for (int64_t at = in.columns; at < in.rows * in.columns; at += in.columns)
            for (int64_t j = own.from; j < own.to; j++)
                out[at + j] = out[at + j - in.columns] + in.x[at + j];
    }
}

LOOP(fold_segments) {
    EACH(segment, in.n / SEGMENT) {
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int64_t i = in.offsets[segment]; i < in.offsets[segment + 1]; i++)
            total += in.x[i];
        out[segment] = total;
    }
}

LOOP(scan_segments) {
    EACH(segment, in.n / SEGMENT) {
        float total = 0;
        for (int64_t i = in.offsets[segment]; i < in.offsets[segment + 1]; i++)
            out[i] = total += in.x[i];
    }
}

/* ---- Moving elements ---- */

LOOP(histogram) {
    int32_t counts[BINS] = {0};
#pragma omp parallel for reduction(+ : counts)
    for (int64_t i = 0; i < in.n; i++)
        counts[(int)((in.x[i] + 0.5f) * BINS)]++;
    for (int bin = 0; bin < BINS; bin++)
        out[bin] = (float)counts[bin];
}

LOOP(scatter) {
    EACH(i, in.n) out[i] = 0;
    EACH(i, in.n) {
#pragma omp atomic
        out[in.places[i]] += in.x[i];
    }
}

/* Each positive element, `copies` times. */
static inline void keep_positive(const inputs *in, float *restrict out, int copies) {
    int64_t counts[MAX_THREADS];
#pragma omp parallel
    {
        range own = own_share(in->n);
        int64_t count = 0, at = 0;
        for (int64_t i = own.from; i < own.to; i++)
            count += in->x[i] > 0;
        counts[omp_get_thread_num()] = count;
#pragma omp barrier
        for (int before = 0; before < omp_get_thread_num(); before++)
            at += counts[before];
        for (int64_t i = own.from, end = at + count; at<end; at += in->x[i++]> 0)
            for (int copy = 0; copy < copies; copy++)
                out[at * copies + copy] = in->x[i];
    }
}

LOOP(filter) { keep_positive(&in, out, 1); }
LOOP(expand) { keep_positive(&in, out, 2); }

/* One pass of a radix sort on the byte at `shift`, for items of any unsigned type. */
#define RADIX_PASS(source, target, n, shift, counts)                                                         \
    PRAGMA(omp parallel) {                                                                                   \
        range own = own_share(n);                                                                            \
        int64_t at[BINS] = {0}, rank = omp_get_thread_num(), before = 0;                                     \
        for (int64_t i = own.from; i < own.to; i++)                                                          \
            at[(source)[i] >> (shift)&255]++;                                                                \
        memcpy((counts)[rank], at, sizeof at);                                                               \
        PRAGMA(omp barrier)                                                                                  \
        for (int bin = 0; bin < BINS; bin++)                                                                 \
            for (int thread = 0; thread < omp_get_num_threads(); before += (counts)[thread++][bin])          \
                at[bin] = thread == rank ? before : at[bin];                                                 \
        for (int64_t i = own.from; i < own.to; i++)                                                          \
            (target)[at[(source)[i] >> (shift)&255]++] = (source)[i];                                        \
    }

static int64_t radix_counts[MAX_THREADS][BINS];

static inline uint32_t key_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 31 ? ~bits : bits | 1U << 31;
}

LOOP(sort) {
    uint32_t *keys = (uint32_t *)in.scratch;
    EACH(i, in.n) keys[i] = key_of(in.x[i]);
    for (int pass = 0; pass < 4; pass++)
        RADIX_PASS(keys + pass % 2 * in.n, keys + (1 - pass % 2) * in.n, in.n, 8 * pass, radix_counts)
    EACH(i, in.n) {
        uint32_t bits = keys[i] >> 31 ? keys[i] ^ 1U << 31 : ~keys[i];
        memcpy(out + i, &bits, sizeof bits);
    }
}

LOOP(argsort) {
    uint64_t *pairs = in.scratch;
    EACH(i, in.n) pairs[i] = (uint64_t)key_of(in.x[i]) << 32 | (uint64_t)i;
    for (int pass = 0; pass < 4; pass++)
        RADIX_PASS(pairs + pass % 2 * in.n, pairs + (1 - pass % 2) * in.n, in.n, 32 + 8 * pass, radix_counts)
    EACH(i, in.n) out[i] = (float)(int32_t)pairs[i];
}

#endif
