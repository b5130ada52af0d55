/* A hint to the system's allocator. */
#ifndef KILN_BASE_HEAP_H
#define KILN_BASE_HEAP_H

/* For work that frees a few megabytes and soon wants them again, as each run of a compiler does. */
void kiln__heap_keep_warm(void);

#endif
