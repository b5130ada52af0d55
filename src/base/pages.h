/* Memory by the page. */
#ifndef KILN_BASE_PAGES_H
#define KILN_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KILN__HUGE_PAGE ((size_t)2 << 20)

/* Zeroed memory that starts on a huge page. `bytes` is a multiple of one. NULL sets no failure. */
void *kiln__pages_dense(size_t bytes);

/* Addresses of which little will be touched: they take memory only then. NULL sets no failure. */
void *kiln__pages_sparse(size_t bytes);

/* Makes an access to these whole pages a fault, where the system can do that without splitting the mapping.
 */
void kiln__pages_guard(void *start, size_t bytes);
void kiln__pages_free(void *start, size_t bytes); /* NULL is ignored */

/* The mapping of this process that holds `address` and may be read. False, with no failure, where none does.
 */
bool kiln__mapping_around(uintptr_t address, uintptr_t *start, size_t *bytes);

#endif
