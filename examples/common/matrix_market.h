/* Sparse matrices in Matrix Market's coordinate form. */
#ifndef EXAMPLES_MATRIX_MARKET_H
#define EXAMPLES_MATRIX_MARKET_H

#include "example.h"

/* Reads a real square matrix as a "double" array with a row, a column and a value on each line, counting from
 * 0. A symmetric file's other half is filled in. A fault in the file ends the program, naming the line. */
kiln_array *load_matrix_market(kiln_device *dev, const char *path, int *size);

#endif
