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
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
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

/* Two processes share the host's memory, as in posix_spawn, so they make only bare system calls. The second
 * becomes the server. The first, its keeper, ends without a signal, and so is hidden from the host's wait().
 * Where the system reaps orphans, the keeper leaves at once. Elsewhere it stays to reap the server, and is
 * reaped when that is dismissed. */
typedef struct birth {
    int executable, socket;
    const char *const *argv;
    bool stays;
    atomic_bool settled; /* a keeper that stays holds none of the host's files any more */
    _Alignas(16) char stacks[2][32 << 10];
} birth;

/* The same as clone, which ThreadSanitizer would take for a fork. */
extern int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);
#define BARE __attribute__((no_sanitize("address", "thread", "undefined")))

#ifndef SYS_close_range
#define SYS_close_range 436 /* since Linux 5.9 */
#endif

static BARE int become_server(void *argument) {
    const birth *b = argument;
    syscall(SYS_setsid);
    if (syscall(SYS_dup3, b->socket, STDIN_FILENO, 0) == STDIN_FILENO)
        syscall(SYS_execveat, b->executable, "", b->argv, environ, AT_EMPTY_PATH);
    return 1;
}

/* Once it has settled, the thread whose errno it shares may be gone. So no later call can fail, and it does
 * not return through a stack guard. */
static BARE int keep_server(void *argument) {
    static const uint64_t default_action[4];
    birth *b = argument;
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(uint64_t));
    int server =
        __clone(become_server, b->stacks[1] + sizeof b->stacks[1], CLONE_VM | CLONE_VFORK | SIGCHLD, b);
    if (server > 0 && b->stays) {
        syscall(SYS_close_range, 0, ~0U, 0);
        b->settled = true;
        syscall(SYS_wait4, server, NULL, 0, NULL);
    }
    return (int)syscall(SYS_exit, 0);
}

static bool host_adopts_orphans(void) {
    int adopts = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &adopts) == 0 && adopts);
}

/* A container's first process may be any program, such as sleep. */
static bool first_process_reaps(void) {
    char name[32] = "";
    int file = kiln__descriptor_open("/proc/1/comm", O_RDONLY, 0);
    if (file < 0)
        return false;
    bool named = read(file, name, sizeof name - 1) > 0;
    close(file);
    return named && (strstr(name, "systemd") || strstr(name, "init") || strstr(name, "tini"));
}

/* Valgrind ends a program that tries. */
static bool keepers_can_stay(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    return syscall(SYS_close_range, ~0U, ~0U, 0) == 0 && !(preloaded && strstr(preloaded, "vgpreload"));
}

/* Whether the keeper is gone. */
static bool reap(pid_t keeper, int options) {
    pid_t reaped;
    do
        reaped = waitpid(keeper, NULL, __WCLONE | options);
    while (reaped < 0 && errno == EINTR);
    return reaped != 0;
}

static void spawn(kiln__server *server, int executable, int socket, const char *const *argv) {
    bool adopts = host_adopts_orphans(), stays = (adopts || !first_process_reaps()) && keepers_can_stay();
    birth *b = server->birth = adopts && !stays ? NULL : malloc(sizeof *b);
    if (!b)
        return;
    b->executable = executable;
    b->socket = socket;
    b->argv = argv;
    b->stays = stays;
    atomic_init(&b->settled, false);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t keeper =
        __clone(keep_server, b->stacks[0] + sizeof b->stacks[0], CLONE_VM | (stays ? 0 : CLONE_VFORK), b);
    while (keeper > 0 && !b->settled && !reap(keeper, stays ? WNOHANG : 0))
        nanosleep(&(struct timespec){0, 50000}, NULL);
    server->keeper = b->settled ? keeper : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A fork of the host may hold the socket too, so closing it is not enough. */
static void dismiss(kiln__server *server) {
    if (server->socket >= 0) {
        shutdown(server->socket, SHUT_RDWR);
        close(server->socket);
    }
    if (server->keeper)
        reap(server->keeper, 0);
    free(server->birth);
    free(server);
}

/* A fork that copied the server's end of a socket would hide the server's death. */
static atomic_uint forks_begun, forks_ended;
static void begin_fork(void) { forks_begun++; }
static void end_fork(void) { forks_ended++; }
__attribute__((constructor)) static void count_forks(void) { pthread_atfork(begin_fork, end_fork, end_fork); }

/* A server that could not start shows as one that has closed its end, or as NULL. */
static kiln__server *start(const kiln__server_program *program) {
    unsigned forks = forks_ended;
    int ends[2];
    kiln__server *server = calloc(1, sizeof *server);
    if (!server || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        free(server);
        return NULL;
    }
    server->socket = kiln__descriptor_lift(ends[0]);
    int theirs = kiln__descriptor_lift(ends[1]);
    int file = kiln__descriptor_lift(memfd_create(program->argv[0], MFD_CLOEXEC));
    if (file >= 0 && theirs >= 0 && server->socket >= 0 &&
        kiln__descriptor_write(file, program->executable.start, program->executable.length))
        spawn(server, file, theirs, program->argv);
    if (file >= 0)
        close(file);
    if (theirs >= 0)
        close(theirs);
    if (server->socket >= 0 && forks_begun == forks)
        return server;
    dismiss(server);
    return NULL;
}

/* ---- The host's end ---- */

/* It takes the server over. */
static bool ask(kiln__servers *servers, kiln__server *server, const kiln__text *request, kiln__text *reply) {
    bool answered = send_message(server->socket, request) && receive_message(server->socket, reply);
    for (int i = 0; answered && i < KILN__MOST_SERVERS; i++)
        if (atomic_compare_exchange_strong(&servers->idle[i], &(kiln__server *){NULL}, server))
            return true;
    dismiss(server);
    if (!answered)
        kiln__text_free(reply);
    return answered;
}

bool kiln__servers_ask(kiln__servers *servers, const kiln__server_program *program, const kiln__text *request,
                       kiln__text *reply) {
    for (int i = 0; i < KILN__MOST_SERVERS; i++) {
        kiln__server *server = atomic_exchange(&servers->idle[i], NULL);
        if (server && ask(servers, server, request, reply))
            return true;
    }
    if (!program || servers->refused)
        return false;
    kiln__server *server = start(program);
    if (server && ask(servers, server, request, reply))
        return true;
    servers->refused = true;
    return false;
}

/* All are told first, so that they end side by side. */
void kiln__servers_close(kiln__servers *servers) {
    for (int i = 0; i < KILN__MOST_SERVERS; i++) {
        const kiln__server *server = servers->idle[i];
        if (server)
            shutdown(server->socket, SHUT_RDWR);
    }
    for (int i = 0; i < KILN__MOST_SERVERS; i++) {
        kiln__server *server = atomic_exchange(&servers->idle[i], NULL);
        if (server)
            dismiss(server);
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
