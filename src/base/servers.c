/* Both ends of a server's socket. A message is its length, and then its bytes. */
#include "base/servers.h"

#include "base/descriptor.h"
#include "base/workers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool transfer(int socket, void *bytes, size_t count, bool sending) {
    for (char *next = bytes; count > 0;) {
        ssize_t moved = sending ? send(socket, next, count, MSG_NOSIGNAL) : recv(socket, next, count, 0);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        next += moved;
        count -= (size_t)moved;
    }
    return true;
}

static bool send_message(int socket, const kiln__text *message) {
    size_t length = message->length;
    return !message->failed && transfer(socket, &length, sizeof length, true) &&
           transfer(socket, message->data, length, true);
}

static bool receive_message(int socket, kiln__text *message) {
    size_t length = 0;
    char *place = transfer(socket, &length, sizeof length, false) ? kiln__text_extend(message, length) : NULL;
    return place && transfer(socket, place, length, false);
}

/* ---- Starting one ---- */

/* Two short-lived processes share the host's memory, as in posix_spawn, so they make only bare system calls.
 * The first ends without a signal and leaves the second, which becomes the server, to the system to reap. */
typedef struct birth {
    int executable, socket;
    const char *const *argv;
    _Alignas(16) char stacks[2][32 << 10];
} birth;

/* The same as clone, which ThreadSanitizer would take for a fork. */
extern int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);
#define BARE __attribute__((no_sanitize("address", "thread", "undefined")))

static BARE int become_server(void *argument) {
    const birth *b = argument;
    syscall(SYS_setsid);
    if (syscall(SYS_dup3, b->socket, STDIN_FILENO, 0) == STDIN_FILENO)
        syscall(SYS_execveat, b->executable, "", b->argv, environ, AT_EMPTY_PATH);
    return 1;
}

static BARE int leave_orphan(void *argument) {
    birth *b = argument;
    return __clone(become_server, b->stacks[1] + sizeof b->stacks[1], CLONE_VM | CLONE_VFORK | SIGCHLD, b) <
           0;
}

static bool host_adopts_orphans(void) {
    int adopts = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &adopts) == 0 && adopts);
}

static void spawn(int executable, int socket, const char *const *argv) {
    birth *b = malloc(sizeof *b);
    if (!b)
        return;
    b->executable = executable;
    b->socket = socket;
    b->argv = argv;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = __clone(leave_orphan, b->stacks[0] + sizeof b->stacks[0], CLONE_VM | CLONE_VFORK, b);
    if (parent > 0)
        waitpid(parent, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(b);
}

/* A fork of the host may hold the socket too, so closing it is not enough. */
static void dismiss(int socket) {
    shutdown(socket, SHUT_RDWR);
    close(socket);
}

/* A fork that copied the server's end of a socket would hide the server's death. */
static atomic_uint forks_begun, forks_ended;
static void begin_fork(void) { forks_begun++; }
static void end_fork(void) { forks_ended++; }
__attribute__((constructor)) static void count_forks(void) { pthread_atfork(begin_fork, end_fork, end_fork); }

/* Returns a socket, or -1. A server that could not start shows as one that has closed its end. */
static int start(const kiln__server_program *program) {
    unsigned forks = forks_ended;
    int ends[2];
    if (host_adopts_orphans() || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    int ours = kiln__descriptor_lift(ends[0]), theirs = kiln__descriptor_lift(ends[1]);
    int file = kiln__descriptor_lift(memfd_create(program->argv[0], MFD_CLOEXEC));
    if (file >= 0 && theirs >= 0 &&
        kiln__descriptor_write(file, program->executable.start, program->executable.length))
        spawn(file, theirs, program->argv);
    if (file >= 0)
        close(file);
    if (theirs >= 0)
        close(theirs);
    if (ours < 0 || forks_begun == forks)
        return ours;
    dismiss(ours);
    return -1;
}

/* ---- The host's end ---- */

/* It takes the socket over. */
static bool ask(kiln__servers *servers, int socket, const kiln__text *request, kiln__text *reply) {
    bool answered = send_message(socket, request) && receive_message(socket, reply);
    for (int i = 0; answered && i < KILN__MOST_SERVERS; i++)
        if (atomic_compare_exchange_strong(&servers->idle[i], &(int){0}, socket))
            return true;
    dismiss(socket);
    if (!answered)
        kiln__text_free(reply);
    return answered;
}

bool kiln__servers_ask(kiln__servers *servers, const kiln__server_program *program, const kiln__text *request,
                       kiln__text *reply) {
    for (int i = 0; i < KILN__MOST_SERVERS; i++) {
        int socket = atomic_exchange(&servers->idle[i], 0);
        if (socket && ask(servers, socket, request, reply))
            return true;
    }
    if (!program || servers->refused)
        return false;
    int socket = start(program);
    if (socket >= 0 && ask(servers, socket, request, reply))
        return true;
    servers->refused = true;
    return false;
}

void kiln__servers_close(kiln__servers *servers) {
    for (int i = 0; i < KILN__MOST_SERVERS; i++) {
        int socket = atomic_exchange(&servers->idle[i], 0);
        if (socket)
            dismiss(socket);
    }
}

/* ---- The server's end ---- */

/* A pipe or a lock of the host's must not stay open for a server's sake. */
static bool drop_inherited_files(void) {
    int nothing = open("/dev/null", O_WRONLY);
    if (nothing < 0 || dup2(nothing, STDOUT_FILENO) < 0 || dup2(nothing, STDERR_FILENO) < 0)
        return false;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (file > STDERR_FILENO && file != dirfd(folder))
            close(file);
    }
    return folder && closedir(folder) == 0;
}

typedef struct service {
    kiln__responder *answer;
    void *context;
} service;

static void *answer_requests(void *argument) {
    const service *s = argument;
    for (bool going = true; going;) {
        kiln__text request = {0}, reply = {0};
        going = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, KILN__SERVER_IDLE_SECONDS * 1000) > 0 &&
                receive_message(STDIN_FILENO, &request);
        if (going)
            s->answer(s->context, &request, &reply);
        going = going && send_message(STDIN_FILENO, &reply);
        kiln__text_free(&request);
        kiln__text_free(&reply);
    }
    _exit(0);
}

/* The main thread only watches, so that a server in the middle of an answer ends with its host too. */
void kiln__serve(kiln__responder *answer, void *context) {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, KILN__WORKER_STACK_BYTES);
    pthread_t thread;
    service s = {answer, context};
    if (drop_inherited_files() && pthread_create(&thread, &attributes, answer_requests, &s) == 0)
        poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP, 0}, 1, -1);
    _exit(0);
}
