/* Runs a program and collects its output through one pipe. A host that ignores SIGCHLD, or reaps children in
 * a handler, would swallow the exit status. There, a forked keeper starts the program instead, waits for it
 * and leaves the status in shared memory. */
#include "base/system.h"

#include "base/descriptor.h"
#include "base/thread.h"
#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct outcome {
    _Atomic pid_t program; /* also its process group */
    int start_error;
    int wait_status;
    bool ended;
} outcome;

static bool overrides(const char *setting, const char *other) {
    return setting && strncmp(other, setting, strcspn(setting, "=") + 1) == 0;
}

/* The list is the caller's to free; its strings are borrowed. */
static char **environment_with(const char *setting) {
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **list = calloc(count + 3, sizeof *list);
    if (!list)
        return NULL;
    char **next = list;
    *next++ = "LC_ALL=C";
    for (size_t i = 0; i < count; i++)
        if (!overrides(*list, environ[i]) && !overrides(setting, environ[i]))
            *next++ = environ[i];
    *next = (char *)setting;
    return list;
}

static void spawn(const char *const *argv, char **environment, int output, outcome *result) {
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    int error = posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&streams, output, STDERR_FILENO);
    if (!error)
        error = posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    pid_t program = 0;
    if (!error)
        error = posix_spawnp(&program, argv[0], &streams, &attributes, (char *const *)argv, environment);
    result->start_error = error;
    result->program = error ? 0 : program;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&streams);
}

static bool host_handles_children(void) {
    struct sigaction action;
    sigaction(SIGCHLD, NULL, &action);
    return action.sa_handler != SIG_DFL || (action.sa_flags & SA_NOCLDWAIT);
}

/* Returns the child to wait for, the program or its keeper, or 0. */
static pid_t start(const char *const *argv, char **environment, int output, outcome *result) {
    if (!host_handles_children()) {
        spawn(argv, environment, output, result);
        return result->program;
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t keeper = fork();
    if (keeper == 0) {
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        spawn(argv, environment, output, result);
        result->ended = result->program > 0 && waitpid(result->program, &result->wait_status, 0) > 0;
        _exit(0);
    }
    if (keeper < 0)
        result->start_error = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return keeper < 0 ? 0 : keeper;
}

/* Whether the child is gone. */
static bool reap(pid_t child, int options, outcome *result) {
    int status = 0;
    pid_t reaped;
    do
        reaped = waitpid(child, &status, options);
    while (reaped < 0 && errno == EINTR);
    if (reaped > 0 && reaped == result->program) {
        result->wait_status = status;
        result->ended = true;
    }
    return reaped != 0;
}

/* False if time ran out. The pipe's end alone proves nothing, since a fork elsewhere may hold it open. */
static bool collect(pid_t child, int input, double seconds, kiln__text *output, outcome *result) {
    enum { CHECK_MILLISECONDS = 50 };
    double deadline = kiln__now() + seconds;
    bool gone = false;
    while (gone || (kiln__now() < deadline && !kiln__exit_is_overdue())) {
        if (poll(&(struct pollfd){input, POLLIN, 0}, 1, gone ? 0 : CHECK_MILLISECONDS) > 0) {
            char bytes[4096];
            ssize_t got = read(input, bytes, sizeof bytes);
            if (got > 0) {
                kiln__text_append(output, bytes, (size_t)got);
                continue;
            }
            kiln__sleep(50e-6);
        }
        if (gone)
            return true;
        gone = reap(child, WNOHANG, result);
    }
    kill(result->program > 0 ? -result->program : child, SIGKILL);
    reap(child, 0, result);
    return false;
}

static kiln_status judge(const char *name, const outcome *result, int *exit_code) {
    if (result->start_error)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "cannot run %s: %s", name, strerror(result->start_error));
    if (!result->ended)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "another thread's wait() took the exit status of %s", name);
    if (WIFSIGNALED(result->wait_status))
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s was killed by signal %d (%s)", name,
                          WTERMSIG(result->wait_status), strsignal(WTERMSIG(result->wait_status)));
    *exit_code = WEXITSTATUS(result->wait_status);
    return KILN_OK;
}

kiln_status kiln__process_run_with(const char *setting, const char *const *argv, double seconds,
                                   kiln__text *output, int *exit_code) {
    *exit_code = -1;
    char **environment = environment_with(setting);
    /* ThreadSanitizer forgets only whole pages, and would pin these writes on the next library loaded here.
     */
    size_t page = (size_t)getpagesize();
    outcome *result = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!environment || result == MAP_FAILED) {
        free(environment);
        if (result != MAP_FAILED)
            munmap(result, page);
        return kiln__fail_memory();
    }

    int ends[2] = {-1, -1};
    pid_t child = 0;
    if (pipe2(ends, O_CLOEXEC) == 0 && (ends[0] = kiln__descriptor_lift(ends[0])) >= 0 &&
        (ends[1] = kiln__descriptor_lift(ends[1])) >= 0)
        child = start(argv, environment, ends[1], result);
    else
        result->start_error = errno;
    if (ends[1] >= 0)
        close(ends[1]);

    kiln_status status;
    if (child > 0 && !collect(child, ends[0], seconds, output, result))
        status = kiln__fail(KILN_ERROR_UNAVAILABLE, "%s was stopped after %g seconds", argv[0], seconds);
    else
        status = judge(argv[0], result, exit_code);
    if (ends[0] >= 0)
        close(ends[0]);
    munmap(result, page);
    free(environment);
    return status == KILN_OK ? kiln__text_status(output) : status;
}

kiln_status kiln__process_run(const char *const *argv, double seconds, kiln__text *output, int *exit_code) {
    return kiln__process_run_with(NULL, argv, seconds, output, exit_code);
}
