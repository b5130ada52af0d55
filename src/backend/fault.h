/* The words for what goes wrong inside a kernel, on any device. */
#ifndef KILN_BACKEND_FAULT_H
#define KILN_BACKEND_FAULT_H

#include "base/text.h"
#include "kiln/fault.h"

/* Appends "file:line", for a file that is named as a compiler knows it. */
void kiln__place_write(const char *file, long line, kiln__text *out);

/* Appends ", in thread (0, 0, 0) of block (0, 0, 0) of k". `kernel` may be NULL. */
void kiln__thread_write(const unsigned *thread, const unsigned *block, const char *kernel, kiln__text *out);

/* Makes a device's record this thread's failure. `kernel` is NULL for one of an array operation. */
kiln_status kiln__fail_with_fault(const kiln_fault *fault, const char *assertion, const char *kernel);

/* What $KILN_CHECK asks for. Only the CPU device can check each access. */
typedef enum kiln__checking { KILN__NO_CHECKS, KILN__GUARD_ZONES, KILN__ALL_CHECKS } kiln__checking;
kiln__checking kiln__checking_asked(void);

#endif
