#ifndef KILN_ARRAY_LOADING_H
#define KILN_ARRAY_LOADING_H

#include "base/npy.h"

/* Reads an open file into a new array, whose type and shape may regroup the file's own. */
kiln_array *kiln__npy_load(kiln_device *dev, kiln__npy_file *file, const kiln__npy *array);

#endif
