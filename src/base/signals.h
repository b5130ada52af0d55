/* Signals, for the command. The library leaves them to its host. */
#ifndef KILN_BASE_SIGNALS_H
#define KILN_BASE_SIGNALS_H

/* Between these, a first interrupt waits and a second ends the process. From the first on, a closed pipe or a
 * limit on a file's size is an error of the write. */
void kiln__interrupts_hold(void);
void kiln__interrupts_resume(void);

/* Until it is given NULL, a bad access to memory prints `message` and exits with status 1. */
void kiln__crashes_explain(const char *message);

#endif
