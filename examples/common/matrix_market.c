#include "matrix_market.h"
#include "table.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_symmetric(const char *path, const char *banner) {
    char words[5][32] = {""};
    sscanf(banner, "%31s %31s %31s %31s %31s", words[0], words[1], words[2], words[3], words[4]);
    if (strcasecmp(words[0], "%%MatrixMarket") != 0)
        die("%s is not a Matrix Market file: it does not start with %%%%MatrixMarket", path);
    bool symmetric = !strcasecmp(words[4], "symmetric");
    if (strcasecmp(words[1], "matrix") != 0 || strcasecmp(words[2], "coordinate") != 0 ||
        (strcasecmp(words[3], "real") != 0 && strcasecmp(words[3], "integer") != 0) ||
        (!symmetric && strcasecmp(words[4], "general") != 0))
        die("%s holds \"%s %s %s %s\"; it must be \"matrix coordinate\", real or integer, and general or "
            "symmetric",
            path, words[1], words[2], words[3], words[4]);
    return symmetric;
}

kiln_array *load_matrix_market(kiln_device *dev, const char *path, int *size) {
    char *text = read_text(path);
    bool symmetric = is_symmetric(path, text), above = false, below = false;
    table file = parse_table(path, text);
    if (file.columns != 3 || file.values[0] != file.values[1])
        die("%s:%lld: this must be a square matrix's rows, columns and entries", path,
            (long long)file.lines[0]);
    require_whole(&file, path, 0, 0, 1, INT_MAX);
    if (file.values[2] != (double)(file.rows - 1))
        die("%s promises %.15g entries, and has %lld", path, file.values[2], (long long)file.rows - 1);
    *size = (int)file.values[0];

    double(*entries)[3] = resize(NULL, 2 * file.rows, sizeof *entries);
    int64_t count = 0;
    for (int64_t i = 1; i < file.rows; i++) {
        require_whole(&file, path, i, 0, 1, *size);
        require_whole(&file, path, i, 1, 1, *size);
        double row = file.values[3 * i] - 1, column = file.values[3 * i + 1] - 1,
               value = file.values[3 * i + 2];
        above |= row < column;
        below |= row > column;
        if (symmetric && above && below)
            die("%s:%lld: a symmetric file lists one side of the diagonal; for both, call it general", path,
                (long long)file.lines[i]);
        memcpy(entries[count++], (double[]){row, column, value}, sizeof *entries);
        if (symmetric && row != column)
            memcpy(entries[count++], (double[]){column, row, value}, sizeof *entries);
    }
    kiln_array *matrix = kiln_upload(dev, "double", KILN_SHAPE(count, 3), entries, count * sizeof *entries);
    free(entries);
    free_table(&file);
    return matrix;
}
