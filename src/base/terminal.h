#ifndef KILN_BASE_TERMINAL_H
#define KILN_BASE_TERMINAL_H

#include <stdbool.h>

bool kiln__standard_output_is_terminal(void);

/* Of the standard error stream; 0 unless it is a terminal, and this process is not in its background. */
int kiln__terminal_columns(void);

#endif
