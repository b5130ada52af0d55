/* What kiln_define has added to a device, in order. Any thread may call these. */
#ifndef KILN_RUNTIME_DEFINITIONS_H
#define KILN_RUNTIME_DEFINITIONS_H

#include "runtime/types.h"

struct kiln__definitions *kiln__definitions_new(void);
void kiln__definitions_free(struct kiln__definitions *definitions);

/* How many calls of kiln_define have added something. It is one atomic load. */
int kiln__definitions_epoch(kiln_device *dev);

/* For kiln__type_find. The first gives the present type of exactly this name, or NULL. The second asks the
 * compiler about a name that kiln_define could not list, such as a template's instance, or else fails. */
const kiln__type *kiln__definitions_find(kiln_device *dev, const char *name);
const kiln__type *kiln__definitions_discover(kiln_device *dev, const char *name);

/* The rough cost, as in kiln__head, of the defined helpers and macros that `text` uses. */
int kiln__definitions_cost(kiln_device *dev, const char *text);

/* Code that must see the definitions as they stood at `epoch`. A defined type's spelling needs definitions
 * too: some piece, no older than the type, must hold it. */
typedef struct kiln__dated_code {
    const char *text;
    int epoch;
} kiln__dated_code;

/* Appends the pieces, which come by rising epoch, each after the definitions that it needs, and no definition
 * that none of them needs. Then it undefines the user's macros, so that kiln's own code can follow. */
void kiln__definitions_emit(kiln_device *dev, size_t count, const kiln__dated_code *pieces, kiln__text *out);

#endif
