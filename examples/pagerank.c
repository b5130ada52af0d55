/* PageRank. Sorts and a filter make a sparse matrix of the links, and a segmented fold multiplies by it. */
#include "common/table.h"

#include <stdio.h>
#include <stdlib.h>

/* The loop's state, and then its constants. */
enum { GOING, RANKS, STATE, SOURCES = STATE, OFFSETS, LINKS_OUT, DAMPING, INPUTS };

static void surf(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    const char *share = KILN_C(double (double rank, int links) { return links ? rank / links : 0; });
    kiln_array *shares = kiln_map(share, in[RANKS], in[LINKS_OUT]);
    kiln_array *received = kiln_fold_segments("+", 0, kiln_gather(shares, in[SOURCES]), in[OFFSETS]);

    /* What did not follow a link, from boredom or at a dead end, is spread over all pages. */
    out[RANKS] = kiln_map(KILN_C(double (double received, double total, double damping, double pages) {
        double rest = 1 - damping * total;
        return damping * received + rest / pages;
    }), received, kiln_sum(received, 0), in[DAMPING], kiln_shape_of(received).dims[0]);

    kiln_array *change =
        kiln_map(KILN_C(double (double a, double b) { return fabs(a - b); }), in[RANKS], out[RANKS]);
    out[GOING] = kiln_map(KILN_C(bool (double change) { return change > 1e-10; }), kiln_sum(change, 0));
}

/* The distinct values, rising. */
static kiln_array *distinct(kiln_array *values) {
    kiln_array *sorted = kiln_sort(kiln_reshape(values, KILN_SHAPE(-1)));
    const char *is_first = KILN_C(bool (const int64_t w[3]) { return w[1] != w[0]; });
    return kiln_compress(kiln_stencil(is_first, KILN_FILL(-1), sorted), sorted);
}

/* A page's place in the sorted list of ids. */
static const char find[] = KILN_C(int (int64_t id, kiln_view<int64_t, 1> ids) {
    int place = 0;
    for (int left = ids.dims[0]; left > 1; left -= left / 2)
        place += ids(place + left / 2) <= id ? left / 2 : 0;
    return place;
});

/* Page ids, with the sources in the first row and the targets in the second. */
static kiln_array *read_links(kiln_device *dev, const char *path) {
    table file = read_table(path);
    int columns[] = {find_column(&file, (const char *[]){"from", "source", "src", NULL}),
                     find_column(&file, (const char *[]){"to", "target", "dst", "destination", NULL})};
    bool named = columns[0] >= 0 && columns[1] >= 0;
    if (!named && (file.columns < 2 || file.has_early_label))
        die("%s: a line needs two page numbers, from and to; after text, a header must name them so", path);
    for (int i = 0; i < 2; i++) {
        columns[i] = named ? columns[i] : i;
        for (int64_t row = 0; row < file.rows; row++)
            require_whole(&file, path, row, columns[i], 0, (1LL << 53) - 1);
    }
    kiln_array *chosen = kiln_upload(dev, "int", KILN_SHAPE(2), columns, sizeof columns);
    kiln_array *links = kiln_gather(kiln_transpose(upload_table(dev, &file)), chosen);
    printf("%lld links\n", (long long)file.rows);
    free_table(&file);
    return kiln_cast(links, "int64_t");
}

static void print_best(kiln_array *ids, kiln_array *ranks, int64_t count) {
    kiln_array *best = kiln_slice(kiln_argsort(kiln_map("-", 0, ranks)), 0, 0, count, 1);
    int64_t *id = resize(NULL, count, sizeof *id);
    double *rank = resize(NULL, count, sizeof *rank);
    check(kiln_eval(best));
    check(kiln_read(kiln_gather(ids, best), id, count * sizeof *id));
    check(kiln_read(kiln_gather(ranks, best), rank, count * sizeof *rank));
    for (int64_t i = 0; i < count; i++)
        printf("page %lld: %.6g\n", (long long)id[i], rank[i]);
    free(id);
    free(rank);
}

int main(int argc, char **argv) {
    int top = 10;
    double damping = 0.85;
    const char *input = NULL;
    const option_spec options[] = {
        {"LINKS", "a text file with two page numbers on each line: from and to", .text = &input},
        {"damping", "the chance of following a link", .positive = &damping},
        {"top", "how many pages to print", .size = &top},
        {0},
    };
    parse_options(argc, argv, "Ranks the pages of a web of links.", options);
    if (damping > 0.999)
        die("--damping is at most 0.999");

    kiln_device *dev = kiln_open(NULL);
    kiln_array *links = read_links(dev, input), *ids = distinct(links);
    check(kiln_eval(ids));
    int64_t pages = kiln_shape_of(ids).dims[0];
    printf("%lld pages\n", (long long)pages);

    kiln_array *from = kiln_map(find, kiln_pick(links, 0, 0), ids);
    kiln_array *to = kiln_map(find, kiln_pick(links, 0, 1), ids);
    kiln_array *links_out = kiln_scatter("+", kiln_zeros(dev, "int", KILN_SHAPE(pages)), from, 1);

    kiln_array *going = kiln_full(dev, "bool", KILN_SHAPE(), true);
    kiln_array *ranks = kiln_full(dev, "double", KILN_SHAPE(pages), 1.0 / (double)pages);
    check(kiln_while(kiln_function_new(dev, surf, NULL, INPUTS, STATE), going, ranks, kiln_sort_by(to, from),
                     key_offsets(dev, to, pages), links_out, damping));

    print_best(ids, ranks, top < pages ? top : pages);
    report(dev);
    kiln_close(dev);
}
