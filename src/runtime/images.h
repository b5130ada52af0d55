/* Compiled images: from memory, from disk, or from the compiler. */
#ifndef KILN_RUNTIME_IMAGES_H
#define KILN_RUNTIME_IMAGES_H

#include "runtime/device.h"
#include "runtime/recipe.h"

/* Zero is empty. */
typedef struct kiln__image {
    kiln__text blob; /* as it is cached; the rest points into it */
    kiln__span code;
    const char *kept; /* a flag for each of the order's names */
    const char *log;
} kiln__image;

/* It comes before the back end opens, so that a compiler can warm up meanwhile. */
kiln_status kiln__images_open(kiln_device *dev);
void kiln__images_close(kiln_device *dev);

/* Looks in the caches alone. */
bool kiln__image_find(kiln_device *dev, const kiln__order *order, kiln__image *image);

/* Compiles, unless another thread or process does so first, and fills the caches. */
kiln_status kiln__image_build(kiln_device *dev, const kiln__order *order, kiln__image *image);

#endif
