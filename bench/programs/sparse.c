/* Programs on a square sparse matrix in CSR form, whose rows' lengths follow a power law. */
#include "programs.h"

#include <math.h>
#include <stdlib.h>

enum { OFFSETS, INDICES, VALUES, VECTOR };

static int *row_offsets(int64_t n) {
    int *offsets = allocate(n + 1, sizeof *offsets);
    for (int64_t row = 0; row < n; row++)
        offsets[row + 1] =
            offsets[row] + (int)fmin((pow(1.0 - datum(LENGTHS, row), -1 / 1.3) - 1) * 12, 200000);
    return offsets;
}

static int column_of(int64_t entry, int64_t n) { return (int)(datum(COLUMNS, entry) * 16777216) % (int)n; }

/* Returns the number of entries. */
static int64_t make_pattern(problem *p) {
    int64_t n = p->size.n;
    int *offsets = row_offsets(n), entries = offsets[n];
    p->in[OFFSETS] = kiln_upload(p->dev, "int", KILN_SHAPE(n + 1), offsets, (n + 1) * sizeof *offsets);
    free(offsets);
    const char *column =
        KILN_C(int (int64_t i, int stream, int n) { return (int)(datum(stream, i) * 16777216) % n; });
    p->in[INDICES] = kiln_generate(p->dev, KILN_SHAPE(entries), column, COLUMNS, n);
    return entries;
}

/* ---- The matrix times a vector ---- */

static void spmv_inputs(problem *p) {
    p->in[VALUES] = stream_part(p->dev, X, 0, make_pattern(p));
    p->in[VECTOR] = stream_part(p->dev, Y, 0, p->size.n);
}

static void spmv(problem *p) {
    kiln_array *products = kiln_map("*", p->in[VALUES], kiln_gather(p->in[VECTOR], p->in[INDICES]));
    p->out[0] = kiln_fold_segments("+", 0, products, p->in[OFFSETS]);
}

static double spmv_reference(extent size, sampled *out) {
    int *offsets = row_offsets(size.n);
    out->length = size.n;
    for (int k = 0; k < sample_count(size.n); k++) {
        int64_t row = sample_position(size.n, k);
        out->values[k] = 0;
        for (int i = offsets[row]; i < offsets[row + 1]; i++)
            out->values[k] += (double)datum(X, i) * datum(Y, column_of(i, size.n));
    }
    free(offsets);
    return 1e-5;
}

/* ---- PageRank: a row lists the pages that link to it ---- */

enum { RANK_STEPS = 10, LINKS_OUT = VALUES };

/* At least one for each page, to divide by. */
static float *count_links_out(int64_t n, int64_t entries) {
    float *links = allocate(n, sizeof *links);
    for (int64_t i = 0; i < entries; i++)
        links[column_of(i, n)]++;
    for (int64_t page = 0; page < n; page++)
        links[page] = fmaxf(links[page], 1);
    return links;
}

static void pagerank_inputs(problem *p) {
    int64_t n = p->size.n;
    float *links = count_links_out(n, make_pattern(p));
    p->in[LINKS_OUT] = kiln_upload(p->dev, "float", KILN_SHAPE(n), links, n * sizeof *links);
    free(links);
}

static void pagerank(problem *p) {
    kiln_array *rank = kiln_full(p->dev, "float", KILN_SHAPE(p->size.n), 1);
    for (int step = 0; step < RANK_STEPS; step++) {
        kiln_scope *scope = kiln_scope_begin(p->dev);
        kiln_array *shares = kiln_gather(kiln_map("/", rank, p->in[LINKS_OUT]), p->in[INDICES]);
        kiln_array *received = kiln_fold_segments("+", 0, shares, p->in[OFFSETS]);
        kiln_set(&rank, kiln_map(KILN_C(float (float sum) { return 0.15f + 0.85f * sum; }), received));
        kiln_scope_end(scope);
    }
    p->out[0] = rank;
}

static double pagerank_reference(extent size, sampled *out) {
    int64_t n = size.n;
    int *offsets = row_offsets(n);
    float *links = count_links_out(n, offsets[n]);
    double *rank = allocate(n, sizeof *rank), *share = allocate(n, sizeof *share);
    for (int step = 0; step < RANK_STEPS; step++) {
        for (int64_t page = 0; page < n; page++)
            share[page] = (step ? rank[page] : 1) / links[page];
#pragma omp parallel for schedule(dynamic, 1024)
        for (int64_t page = 0; page < n; page++) {
            double sum = 0;
            for (int i = offsets[page]; i < offsets[page + 1]; i++)
                sum += share[column_of(i, n)];
            rank[page] = 0.15 + 0.85 * sum;
        }
    }
    sample_array(out, rank, n);
    free(offsets);
    free(links);
    free(rank);
    free(share);
    return 1e-5;
}

#define ROWS_TO_TRY                                                                                          \
    {{1 << 12, 0}, {300007, 0}, {1 << 20, 0}}, {                                                             \
        {1 << 10, 0}, {30011, 0}, { 1 << 18, 0 }                                                             \
    }

const program sparse_programs[] = {
    {"spmv", 1, spmv_inputs, spmv, spmv_reference, ROWS_TO_TRY},
    {"pagerank", 1, pagerank_inputs, pagerank, pagerank_reference, ROWS_TO_TRY},
    {0},
};
