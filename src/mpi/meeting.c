/* Meetings and failures, as world.h describes them. */
#include "mpi/world.h"

#define XXH_INLINE_ALL
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

uint64_t kiln__mpi_digest(const void *bytes, size_t count) { return XXH64(bytes, count, 0); }

void kiln__mpi_note(kiln_mpi *world, const void *bytes, size_t count) {
    if (world->size > 1)
        world->digest = XXH64(bytes, count, world->digest);
}

void kiln__mpi_note_text(kiln_mpi *world, const char *text) {
    if (world->size > 1)
        kiln__mpi_note(world, text, text ? strlen(text) : 0);
}

static void note_shape(kiln_mpi *world, kiln_shape shape) {
    kiln__mpi_note(world, shape.dims, (size_t)kiln__most(shape.rank, 0) * sizeof *shape.dims);
}

/* Of a struct only the size counts, since its padding may hold anything. */
void kiln__mpi_note_arg(kiln_mpi *world, const kiln_arg *plain) {
    if (world->size == 1)
        return;
    kiln__mpi_note_number(world, plain->kind);
    if (plain->kind == KILN_ARG_ARRAY)
        note_shape(world, kiln_shape_of(plain->as.array));
    else
        kiln__mpi_note_number(world, plain->kind >= KILN_ARG_SIGNED && plain->kind <= KILN_ARG_REAL
                                         ? plain->as.i
                                         : plain->size);
}

bool kiln__mpi_record(kiln_mpi *world, const char *type, const kiln_shape *shape) {
    if (world->size == 1 || world->failing)
        return !world->failing;
    kiln__mpi_note_text(world, type);
    if (type)
        note_shape(world, *shape);
    world->records[world->record_count++] =
        (kiln__call_record){world->digest, world->call, type, type ? *shape : (kiln_shape){0}};
    return world->record_count < KILN__MPI_CALLS_BETWEEN_MEETINGS || kiln__mpi_meet(world);
}

/* Where two digests differ in a bit, the reduction sets it in both words. */
static void vote(kiln_mpi *world, uint64_t set, uint64_t clear) {
    world->votes[0] = set;
    world->votes[1] = clear;
    if (world->size > 1)
        MPI_Iallreduce(MPI_IN_PLACE, world->votes, 2, MPI_UINT64_T, MPI_BOR, world->comm, &world->meeting);
}

static void start_afresh(kiln_mpi *world) {
    world->met = world->serial + 1;
    world->record_count = 0;
}

bool kiln__mpi_meet(kiln_mpi *world) {
    if (world->size == 1 || world->failing)
        return !world->failing;
    vote(world, world->digest, ~world->digest);
    MPI_Wait(&world->meeting, MPI_STATUS_IGNORE);
    world->failing = world->votes[0] & world->votes[1];
    if (!world->failing)
        start_afresh(world);
    kiln__mpi_note_text(world, "met");
    return !world->failing;
}

/* ---- On the rank that fails ---- */

static bool give_up(kiln_mpi *world) {
    world->failing = true;
    world->failed_at = world->serial;
    world->failure.in_steps = world->in_steps;
    vote(world, UINT64_MAX, UINT64_MAX);
    return false;
}

bool kiln__mpi_fail(kiln_mpi *world) {
    if (world->failing || world->ended)
        return false;
    /* The message may begin with the plain call that stood in for the user's. */
    const char *message = kiln_error();
    size_t name = strspn(message, "abcdefghijklmnopqrstuvwxyz_");
    message += strncmp(message, "kiln_", 5) == 0 && strncmp(message + name, ": ", 2) == 0 ? name + 2 : 0;
    world->failure.status = kiln_error_status();
    snprintf(world->failure.message, sizeof world->failure.message, "rank %d: %s: %s", world->rank,
             world->call, message);
    return give_up(world);
}

bool kiln__mpi_fail_again(kiln_mpi *world) {
    world->failure = world->reported;
    return give_up(world);
}

/* ---- Finding the cause together ---- */

/* The least of the ranks' numbers, and the first rank to have it. */
typedef struct earliest {
    long call;
    int rank;
} earliest;

static earliest earliest_of(kiln_mpi *world, long call) {
    earliest found = {call, world->rank};
    MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_LONG_INT, MPI_MINLOC, world->comm);
    return found;
}

/* The first call in which some rank differs from rank 0. */
static earliest first_difference(kiln_mpi *world) {
    uint64_t first[1 + KILN__MPI_CALLS_BETWEEN_MEETINGS] = {(uint64_t)world->record_count};
    for (int i = 0; i < world->record_count; i++)
        first[1 + i] = world->records[i].digest;
    MPI_Bcast(first, sizeof first, MPI_BYTE, 0, world->comm);
    int common = (int)kiln__least((int64_t)first[0], world->record_count), at = 0;
    while (at < common && first[1 + at] == world->records[at].digest)
        at++;
    return earliest_of(world, at < common ? (long)world->met + at : LONG_MAX);
}

typedef struct description {
    char text[512];
} description;

static description call_of(kiln_mpi *world, int rank, long serial) {
    description d = {""};
    if (rank == world->rank) {
        const kiln__call_record *call = &world->records[(uint64_t)serial - world->met];
        int at =
            snprintf(d.text, sizeof d.text, call->type ? "%s for %.200s[" : "%s", call->name, call->type);
        for (int axis = 0; axis < call->shape.rank; axis++)
            at += snprintf(d.text + at, sizeof d.text - (size_t)at,
                           call->shape.dims[axis] < 0 ? "%s*" : "%s%" PRId64, axis ? "," : "",
                           call->shape.dims[axis]);
        d.text[at] = call->type ? ']' : '\0';
    }
    MPI_Bcast(&d, sizeof d, MPI_BYTE, rank, world->comm);
    return d;
}

static void describe_difference(kiln_mpi *world, earliest differing) {
    char *message = world->reported.message;
    size_t room = sizeof world->reported.message;
    world->reported.status = KILN_ERROR_ARGUMENT;
    if (differing.call == LONG_MAX) {
        snprintf(message, room, "the ranks differ in more than their calls: is a type defined alike on all?");
        return;
    }
    description first = call_of(world, 0, differing.call),
                other = call_of(world, differing.rank, differing.call);
    if (strcmp(first.text, other.text) == 0)
        snprintf(message, room, "the ranks' calls differ: ranks 0 and %d called %s with different arguments",
                 differing.rank, first.text);
    else
        snprintf(message, room, "the ranks' calls differ: rank 0 called %s, but rank %d called %s",
                 first.text, differing.rank, other.text);
}

/* Fills in `reported`, and gives the first call whose result cannot be trusted. */
static uint64_t find_cause(kiln_mpi *world, bool leaving) {
    MPI_Wait(&world->meeting, MPI_STATUS_IGNORE);
    earliest failed = earliest_of(world, world->failed_at ? (long)world->failed_at : LONG_MAX);
    earliest differing = first_difference(world);
    if (failed.call <= differing.call && failed.call != LONG_MAX) {
        if (failed.rank == world->rank)
            world->reported = world->failure;
        MPI_Bcast(&world->reported, sizeof world->reported, MPI_BYTE, failed.rank, world->comm);
    } else {
        describe_difference(world, differing);
    }
    int64_t most[] = {(int64_t)world->serial, leaving, world->failed_at && world->failure.in_steps};
    MPI_Allreduce(MPI_IN_PLACE, most, 3, MPI_INT64_T, MPI_MAX, world->comm);
    world->serial = (uint64_t)most[0];
    world->ended = most[1];
    long first = failed.call < differing.call ? failed.call : differing.call;
    /* Steps that could not run would fail whatever came after them. */
    if (most[2] || first == LONG_MAX)
        kiln__mpi_drop_steps(world, 0);
    return first == LONG_MAX ? world->met : (uint64_t)first;
}

kiln_status kiln__mpi_report(kiln_mpi *world, bool leaving) {
    if (world->ended)
        return leaving ? KILN_OK
                       : kiln_fail(KILN_ERROR_ARGUMENT, "%s: a rank has left this world%s%s", world->call,
                                   *world->reported.message ? ", after: " : "", world->reported.message);
    if (kiln__mpi_meet(world))
        return KILN_OK;
    uint64_t first = find_cause(world, leaving);
    kiln__mpi_drop_steps(world, first);
    kiln__mpi_spoil_from(world, first);
    world->failing = false;
    world->failed_at = world->digest = 0;
    world->round++;
    start_afresh(world);
    return kiln_fail(world->reported.status, "%s", world->reported.message);
}
