/* Prints what an embedded kernel gives. */
#include <kiln.h>

#include <stdio.h>

/* The header exists only in the consumer's own build, and the linter reads this file too. */
#if __has_include("answer_cu.h")
#include "answer_cu.h"
#else
extern const unsigned char answer_cu[1];
#endif

int main(void) {
    int value = 0;
    kiln_device *dev = kiln_open(NULL);
    kiln_array *out = kiln_upload(dev, "int", KILN_SHAPE(1), &value, sizeof value);
    kiln_kernel *k = kiln_kernel_get(kiln_load(dev, answer_cu, sizeof answer_cu, NULL), "answer<int>");
    if (kiln_launch(k, KILN_GRID(.threads = KILN_DIM(1)), out) || kiln_read(out, &value, sizeof value))
        fprintf(stderr, "%s\n", kiln_error());
    printf("%d\n", value);
    kiln_close(dev);
    return 0;
}
