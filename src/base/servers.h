/* Helper processes that answer requests, run from an executable in memory. Each has one socket, and ends when
 * that closes or after a few idle seconds. The host gets no signal from them, and
 * its wait() never sees them. */
#ifndef KILN_BASE_SERVERS_H
#define KILN_BASE_SERVERS_H

#include "base/text.h"

#include <stdatomic.h>

enum { KILN__MOST_SERVERS = 64, KILN__SERVER_IDLE_SECONDS = 3 };

typedef struct kiln__server {
    int socket;
    int keeper;  /* the process that is still to be reaped, or 0 */
    void *birth; /* the keeper's memory */
} kiln__server;

/* Zero is empty. */
typedef struct kiln__servers {
    _Atomic(kiln__server *) idle[KILN__MOST_SERVERS];
    atomic_bool refused; /* a new one gave no answer, so no more are started */
} kiln__servers;

typedef struct kiln__server_program {
    kiln__span executable;
    const char *const *argv;
} kiln__server_program;

/* Asks an idle server, or else a new one if `program` is not NULL. False, with no failure set and `reply`
 * empty, if none answered. Any thread may call it. */
bool kiln__servers_ask(kiln__servers *servers, const kiln__server_program *program, const kiln__text *request,
                       kiln__text *reply);
void kiln__servers_close(kiln__servers *servers);

/* The whole of a server's life. `answer` runs on a stack as large as a worker's. */
typedef void kiln__responder(void *context, const kiln__text *request, kiln__text *reply);
_Noreturn void kiln__serve(kiln__responder *answer, void *context);

#endif
