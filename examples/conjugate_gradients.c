/* Conjugate gradients on a sparse matrix, with its diagonal as the preconditioner. On a GPU the whole loop
 * runs without the host. */
#include "common/matrix_market.h"
#include "common/table.h"

#include <math.h>
#include <stdio.h>

/* The loop's state, and then its constants. LEFT counts steps down, P is the direction of search, and RZ is
 * the residual R times its preconditioned form. */
enum { GOING, LEFT, X, R, P, RZ, STATE, VALUES = STATE, COLUMNS, OFFSETS, DIAGONAL, GOAL, INPUTS };

static kiln_array *multiply(kiln_array *const *in, kiln_array *vector) {
    return kiln_fold_segments("+", 0, kiln_map("*", in[VALUES], kiln_gather(vector, in[COLUMNS])),
                              in[OFFSETS]);
}

static kiln_array *dot(kiln_array *a, kiln_array *b) { return kiln_sum(kiln_map("*", a, b), 0); }

static kiln_array *add_scaled(kiln_array *a, kiln_array *scale, kiln_array *b) {
    return kiln_map(KILN_C(double (double a, double scale, double b) { return a + scale * b; }), a, scale, b);
}

static void descend(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    kiln_array *ap = multiply(in, in[P]), *alpha = kiln_map("/", in[RZ], dot(in[P], ap));
    out[X] = add_scaled(in[X], alpha, in[P]);
    out[R] = add_scaled(in[R], kiln_map("-", 0, alpha), ap);
    kiln_array *z = kiln_map("/", out[R], in[DIAGONAL]);
    out[RZ] = dot(out[R], z);
    out[P] = add_scaled(z, kiln_map("/", out[RZ], in[RZ]), in[P]);
    out[LEFT] = kiln_map("-", in[LEFT], 1);
    const char *goes_on = KILN_C(bool (double rr, double goal, int left) { return rr > goal && left > 0; });
    out[GOING] = kiln_map(goes_on, dot(out[R], out[R]), in[GOAL], out[LEFT]);
}

static double value_of(kiln_array *scalar) {
    double value;
    check(kiln_read(scalar, &value, sizeof value));
    return value;
}

/* Sorts the entries by row, and adds up the diagonal. */
static void compress_rows(kiln_device *dev, kiln_array *entries, int size, kiln_array **in) {
    kiln_array *rows = kiln_cast(kiln_pick(entries, 1, 0), "int");
    kiln_array *columns = kiln_cast(kiln_pick(entries, 1, 1), "int");
    kiln_array *values = kiln_pick(entries, 1, 2), *order = kiln_argsort(rows);
    in[VALUES] = kiln_gather(values, order);
    in[COLUMNS] = kiln_gather(columns, order);
    in[OFFSETS] = key_offsets(dev, rows, size);
    kiln_array *on_diagonal = kiln_map(KILN_C(bool (int a, int b) { return a == b; }), rows, columns);
    kiln_array *zeros = kiln_zeros(dev, "double", KILN_SHAPE(size));
    in[DIAGONAL] = kiln_scatter_if("+", zeros, rows, values, on_diagonal);
    check(kiln_eval(in[VALUES], in[COLUMNS], in[OFFSETS], in[DIAGONAL]));
}

static kiln_array *load_vector(kiln_device *dev, const char *path, int size) {
    table file = read_table(path);
    if (file.rows != size || file.columns != 1)
        die("%s must have %d lines of one number", path, size);
    kiln_array *vector = kiln_reshape(upload_table(dev, &file), KILN_SHAPE(size));
    free_table(&file);
    return vector;
}

int main(int argc, char **argv) {
    int size, limit = 100000;
    double tolerance = 1e-8;
    const char *input = NULL, *right = "", *save = "";
    const option_spec options[] = {
        {"MATRIX", "a Matrix Market file of a symmetric, positive definite A", .text = &input},
        {"right", "a text file with b, a number on each line; else b is all ones", .text = &right},
        {"tolerance", "for the residual's length over b's", .positive = &tolerance},
        {"steps", "the most to take", .size = &limit},
        {"save", "a .npy file for x", .text = &save},
        {0},
    };
    parse_options(argc, argv, "Solves A x = b.", options);

    kiln_device *dev = kiln_open(NULL);
    kiln_array *in[INPUTS], *entries = load_matrix_market(dev, input, &size);
    compress_rows(dev, entries, size, in);
    if (!(value_of(kiln_min(in[DIAGONAL], 0)) > 0))
        die("%s is not positive definite: its diagonal is not all above zero", input);

    kiln_array *b = *right ? load_vector(dev, right, size) : kiln_full(dev, "double", KILN_SHAPE(size), 1);
    kiln_array *x = kiln_zeros(dev, "double", KILN_SHAPE(size)), *p = kiln_map("/", b, in[DIAGONAL]);
    double bb = value_of(dot(b, b));
    kiln_array *going = kiln_full(dev, "bool", KILN_SHAPE(), bb > 0);
    kiln_array *left = kiln_full(dev, "int", KILN_SHAPE(), limit);
    kiln_function *step = kiln_function_new(dev, descend, NULL, INPUTS, STATE);
    check(kiln_while(step, going, left, x, kiln_copy(b), p, dot(b, p), in[VALUES], in[COLUMNS], in[OFFSETS],
                     in[DIAGONAL], tolerance * tolerance * bb));

    /* The loop's own residual drifts by rounding, so the true one has the last word. */
    kiln_array *r = kiln_map("-", b, multiply(in, x));
    double residual = bb > 0 ? sqrt(value_of(dot(r, r)) / bb) : 0;
    int unused;
    check(kiln_read(left, &unused, sizeof unused));
    printf("unknowns: %d\nsteps: %d\nresidual: %.2g\nlength of x: %.7g\n", size, limit - unused, residual,
           sqrt(value_of(dot(x, x))));
    save_array(save, x);
    report(dev);
    kiln_close(dev);
    if (!(residual <= 10 * tolerance))
        die("no convergence: A is not symmetric and positive definite, or needs more --steps or --tolerance");
}
