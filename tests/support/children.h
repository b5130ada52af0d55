/* Runs part of a test in a forked child, which is killed if it hangs. A child reports by its result alone,
 * since cmocka's assertions do not cross a fork. */
#ifndef KILN_TESTS_CHILDREN_H
#define KILN_TESTS_CHILDREN_H

#include "support/support.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static inline pid_t support_start_child(bool (*body)(void *context), void *context) {
    enum { PATIENCE_SECONDS = 60 };
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        _exit(body(context) ? 0 : 1);
    }
    return child;
}

static inline bool support_child_passed(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

#define assert_in_child(body, context) assert_true(support_child_passed(support_start_child(body, context)))

#endif
