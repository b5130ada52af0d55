/* Gives the README's example its data. The scripts put its two halves beside this file, or replace the file
 * if the example is a whole program. */
#include <stdio.h>

#if __has_include("readme.h")
#include "readme.h"

int main(void) {
    const int n = 3;
    float xs[] = {1, -5, 2}, ys[] = {1, 1, 1};
#include "readme.kiln.inc"
    return widest == 4 ? 0 : 1;
}
#endif
