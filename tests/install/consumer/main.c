/* A program that knows kiln only as installed. */
#include <kiln.h>

#include <stdio.h>

int main(void) {
    int values[] = {1, 2, 3};
    kiln_device *dev = kiln_open(NULL);
    kiln_array *x = kiln_upload(dev, "int", KILN_SHAPE(3), values, sizeof values);
    if (kiln_read(kiln_map("int (int a) { return a * a; }", x), values, sizeof values) != KILN_OK)
        fprintf(stderr, "%s\n", kiln_error());
    kiln_close(dev);
    return values[0] == 1 && values[1] == 4 && values[2] == 9 ? 0 : 1;
}
