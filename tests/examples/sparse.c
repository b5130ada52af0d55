/* pagerank and conjugate_gradients. */
#include "examples.h"

/* Page numbers have gaps and pass 32 bits. A fifth of the pages are dead ends, and some links are repeated.
 */
static long long id_of(int page) { return 5000011LL * page + 3; }

void pagerank_matches(void **state) {
    (void)state;
    enter_new_folder();
    int n = sized(1009, 500000), links = 10 * n, *from = zeroed(links, sizeof *from),
        *to = zeroed(links, sizeof *to);
    FILE *file = fopen("links.txt", "w");
    for (int i = 0; i < links; i++) {
        from[i] = (int)(0.8 * n * uniform());
        to[i] = i < n ? i : (from[i] / 100 * 100 + (int)(n * pow(uniform(), 30))) % n;
        fprintf(file, "%lld\t%lld\n", id_of(from[i]), id_of(to[i]));
    }
    fclose(file);
    run_example("pagerank links.txt --damping 0.9 --top 1009");

    begin_reference();
    double *rank = zeroed(n, sizeof *rank), *next = zeroed(n, sizeof *next),
           *share = zeroed(n, sizeof *share);
    int *links_out = zeroed(n, sizeof *links_out);
    for (int i = 0; i < links; i++)
        links_out[from[i]]++;
    for (int page = 0; page < n; page++)
        rank[page] = 1.0 / n;
    for (double change = 1; change > 1e-10;) {
        double stranded = change = 0;
        for (int page = 0; page < n; page++) {
            stranded += links_out[page] ? 0 : rank[page];
            share[page] = links_out[page] ? rank[page] / links_out[page] : 0;
            next[page] = 0;
        }
        for (int i = 0; i < links; i++)
            next[to[i]] += share[from[i]];
        for (int page = 0; page < n; page++) {
            double updated = 0.1 / n + 0.9 * (next[page] + stranded / n);
            change += fabs(updated - rank[page]);
            rank[page] = updated;
        }
    }
    end_reference();

    assert_near(printed_number("links\n"), n, 0);
    char *text = strstr(printed(), "pages");
    double before = 1;
    for (int line = 0; line < 1009; line++) {
        assert_non_null(text = strstr(text, "\npage "));
        long long id = strtoll(text + strlen("\npage "), &text, 10), page = (id - 3) / (id_of(1) - 3);
        assert_true(page >= 0 && page < n && id_of((int)page) == id && rank[page] > 0);
        double got = strtod(text + 1, &text);
        assert_near(got, rank[page], 1e-5 * rank[page]);
        assert_true(got <= before);
        before = got;
        rank[page] = 0;
    }
}

typedef struct entry {
    int row, column;
    double value;
} entry;

static double dot(const double *a, const double *b, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

void conjugate_gradients_matches(void **state) {
    (void)state;
    enter_new_folder();
    /* A square net of uneven springs, held at two of its edges. */
    int side = sized(13, 400), n = side * side, count = 0;
    entry *below = zeroed(2 * n, sizeof *below);
    double *diagonal = zeroed(n, sizeof *diagonal), *x = zeroed(n, sizeof *x), *r = zeroed(n, sizeof *r);
    for (int i = 0; i < n; i++)
        for (int axis = 0; axis < 2; axis++) {
            int other = axis ? i - side : i % side ? i - 1 : -1;
            double spring = 1 + floor(20 * uniform());
            diagonal[i] += spring;
            if (other >= 0) {
                diagonal[other] += spring;
                below[count++] = (entry){i, other, -spring};
            }
        }
    FILE *matrix = fopen("a.mtx", "w"), *right = fopen("b.txt", "w");
    fprintf(matrix, "%%%%MatrixMarket matrix coordinate real symmetric\n%% springs\n%d %d %d\n", n, n,
            n + count);
    for (int i = count - 1; i >= 0; i--)
        fprintf(matrix, "%d %d %g\n", below[i].row + 1, below[i].column + 1, below[i].value);
    for (int i = 0; i < n; i++) {
        fprintf(matrix, "%d %d %g\n", i + 1, i + 1, diagonal[i]);
        fprintf(right, "%.17g\n", r[i] = normal());
    }
    fclose(matrix);
    fclose(right);
    run_example("conjugate_gradients a.mtx --right b.txt --tolerance 1e-10 --save x.npy");

    begin_reference();
    double *p = zeroed(n, sizeof *p), *q = zeroed(n, sizeof *q), *z = zeroed(n, sizeof *z);
    double goal = 1e-20 * dot(r, r, n), rz = 1;
    int steps = 0;
    for (; dot(r, r, n) > goal; steps++) {
        for (int i = 0; i < n; i++)
            z[i] = r[i] / diagonal[i];
        double before = rz;
        rz = dot(r, z, n);
        for (int i = 0; i < n; i++) {
            p[i] = z[i] + rz / before * p[i];
            q[i] = diagonal[i] * p[i];
        }
        for (const entry *e = below; e < below + count; e++) {
            q[e->row] += e->value * p[e->column];
            q[e->column] += e->value * p[e->row];
        }
        double alpha = rz / dot(p, q, n);
        for (int i = 0; i < n; i++) {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        }
    }
    end_reference();

    const double *got = saved("x.npy", n * sizeof *got);
    double length = sqrt(dot(x, x, n));
    for (int i = 0; i < n; i++)
        assert_near(got[i], x[i], 1e-8 * length);
    assert_near(printed_number("steps:"), steps, 2 + 0.05 * steps);
    assert_near(printed_number("length of x:"), length, 1e-6 * length);
}
