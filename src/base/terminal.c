#include "base/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

bool kiln__standard_output_is_terminal(void) { return isatty(STDOUT_FILENO); }

int kiln__terminal_columns(void) {
    enum { USUAL_COLUMNS = 80 };
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return 0;
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}
