/* By default glibc returns free memory to the system at once, and the next user takes a page fault for each
 * page. Those faults and returns also make threads wait for each other. Freeing one large block makes it keep
 * up to twice that much, as it would in any program that had done so; settings of the host's own still hold.
 */
#include "base/heap.h"

#include <malloc.h>
#include <stdlib.h>

void kiln__heap_keep_warm(void) {
    void *volatile block = malloc((size_t)16 << 20);
    free(block);
}

void kiln__heap_trim(void) { malloc_trim(0); }
