/* Opening and closing worlds, and starting and ending MPI for a program that does not. */
#include "mpi/world.h"

#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

enum { MOST_HALO_STEPS = 120 };

static kiln__mutex lock = KILN__MUTEX_INIT;
static kiln__chain worlds;
static _Thread_local kiln_mpi *latest;

/* The others are told, so that they do not wait for this rank. */
static kiln_status leave(kiln_mpi *world) {
    if (world->comm == MPI_COMM_NULL)
        return KILN_OK;
    if (kiln__mpi_enter(world, "kiln_mpi_close"))
        kiln__mpi_record(world, NULL, NULL);
    kiln_status status = kiln__mpi_report(world, true);
    world->ended = true;
    MPI_Comm_free(&world->comm);
    return status;
}

/* ---- MPI's start and end ---- */

static int before_finalize(MPI_Comm self, int key, void *value, void *extra) {
    (void)self, (void)key, (void)value, (void)extra;
    for (kiln__link *link = worlds.newest; link; link = link->older)
        leave((kiln_mpi *)link);
    return MPI_SUCCESS;
}

/* A rank that exits with a world open may have given up alone. It waits for nobody, and mpirun ends the job.
 */
static void end_mpi(void) {
    int ended;
    MPI_Finalized(&ended);
    if (!ended && worlds.count == 0)
        MPI_Finalize();
}

static void start_mpi(void) {
    int started, provided, key;
    MPI_Initialized(&started);
    if (!started) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
        atexit(end_mpi);
    }
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

static bool mpi_takes(kiln_device *dev) {
    const char *staged = getenv("KILN_MPI_STAGED");
    if (staged && *staged && strcmp(staged, "0") != 0)
        return false;
    if (kiln_properties_of(dev).host_memory)
        return true;
#if defined(MPIX_CUDA_AWARE_SUPPORT) || MPICH_NUMVERSION >= 40100000
    return MPIX_Query_cuda_support() == 1;
#else
    return false;
#endif
}

/* ---- Opening ---- */

static bool on_all(MPI_Comm comm, bool here) {
    int all = here;
    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_LAND, comm);
    return all;
}

/* Shares out the host's cores, and gives this rank's number there; or -1 for want of memory. */
static int share_host(MPI_Comm comm) {
    MPI_Comm host;
    int number, count;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &number);
    MPI_Comm_size(host, &count);
    kiln_cores own, *all = malloc((size_t)count * sizeof *all);
    bool shared = on_all(host, all != NULL);
    if (shared) {
        kiln_own_cores(&own);
        MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, host);
        kiln_share_cores((size_t)count, all);
    }
    free(all);
    MPI_Comm_free(&host);
    return shared ? number : -1;
}

static void world_free(kiln_mpi *world) {
    if (!world)
        return;
    kiln__mpi_drop_steps(world, 0);
    while (world->scope != &world->outermost) {
        world->scope->plain = NULL; /* it ends with the device, if it has not ended already */
        kiln_mpi_scope_end(world->scope);
    }
    kiln__mpi_scope_close(&world->outermost);
    kiln_close(world->dev);
    free(world->shares);
    free(world->counts);
    free(world);
}

static kiln_mpi *world_new(MPI_Comm comm) {
    kiln_mpi *world = calloc(1, sizeof *world);
    if (!world)
        return NULL;
    MPI_Comm_rank(comm, &world->rank);
    MPI_Comm_size(comm, &world->size);
    world->comm = comm;
    world->meeting = MPI_REQUEST_NULL;
    world->call = "kiln_mpi_open";
    world->serial = world->met = world->round = 1;
    world->outermost.world = world->failed.world = world;
    world->scope = &world->outermost;
    world->failed.failed = true;
    world->most_bytes = 1 << 30;
    world->small_bytes = 256 << 10;
    world->shares = malloc(((size_t)world->size + 1) * sizeof *world->shares);
    world->counts = malloc(2 * (size_t)world->size * sizeof *world->counts);
    if (!world->shares || !world->counts) {
        world_free(world);
        return NULL;
    }
    for (int rank = 0; rank <= world->size; rank++)
        world->shares[rank] = rank;
    return world;
}

static kiln_status check_ranks(MPI_Comm ranks) {
    static kiln__once once = KILN__ONCE_INIT;
    int ended, between_groups;
    MPI_Finalized(&ended);
    if (ended)
        return kiln_fail(KILN_ERROR_UNAVAILABLE, "kiln_mpi_open: MPI_Finalize has been called");
    if (ranks == MPI_COMM_NULL)
        return kiln_fail(KILN_ERROR_ARGUMENT, "kiln_mpi_open: the communicator is MPI_COMM_NULL");
    kiln__call_once(&once, start_mpi);
    MPI_Comm_test_inter(ranks, &between_groups);
    return between_groups
               ? kiln_fail(KILN_ERROR_ARGUMENT, "kiln_mpi_open: it cannot use an intercommunicator")
               : KILN_OK;
}

kiln_mpi *kiln_mpi_open(MPI_Comm ranks, const char *device) {
    latest = NULL;
    if (check_ranks(ranks) != KILN_OK)
        return NULL;
    /* After a failure of MPI itself the ranks have no way left to agree, so that must end the job. */
    MPI_Comm comm;
    MPI_Comm_dup(ranks, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    int number = share_host(comm);
    kiln_mpi *world = world_new(comm);
    if (!on_all(comm, world && number >= 0) || !world) {
        kiln_fail(KILN_ERROR_MEMORY, "kiln_mpi_open: a rank's host is out of memory");
    } else {
        if (!(world->dev = kiln_open_for(device, number)))
            kiln__mpi_fail(world);
        if (kiln__mpi_report(world, false) == KILN_OK) {
            world->direct = mpi_takes(world->dev);
            kiln__lock(&lock);
            kiln__chain_add(&worlds, &world->link);
            kiln__unlock(&lock);
            return latest = world;
        }
    }
    world_free(world);
    MPI_Comm_free(&comm);
    return NULL;
}

kiln_status kiln_mpi_close(kiln_mpi *world) {
    if (!world)
        return KILN_OK;
    kiln_status status = leave(world);
    kiln__lock(&lock);
    kiln__chain_remove(&worlds, &world->link);
    kiln__unlock(&lock);
    world_free(world);
    return status;
}

/* Another thread may have closed it. */
kiln_mpi *kiln__mpi_latest(void) {
    kiln__lock(&lock);
    kiln__link *link = worlds.newest;
    while (link && (kiln_mpi *)link != latest)
        link = link->older;
    kiln__unlock(&lock);
    return (kiln_mpi *)link;
}

bool kiln__mpi_enter(kiln_mpi *world, const char *call) {
    if (!world) {
        world = kiln__mpi_latest();
        if (world || kiln_error_status() == KILN_OK)
            kiln_fail(KILN_ERROR_ARGUMENT, "%s: it needs a world or a kiln_mpi_array, and not NULL", call);
        return world && kiln__mpi_enter(world, call) && kiln__mpi_fail(world);
    }
    latest = world;
    world->call = call;
    world->serial++;
    kiln__mpi_note_text(world, call);
    return !world->failing && !world->ended;
}

/* ---- Properties ---- */

kiln_device *kiln_mpi_device(kiln_mpi *world) { return world ? world->dev : NULL; }
int kiln_mpi_rank(kiln_mpi *world) { return world ? world->rank : -1; }
int kiln_mpi_ranks(kiln_mpi *world) { return world ? world->size : -1; }

kiln_status kiln_mpi_stats_of_v(kiln_mpi *world, kiln_mpi_stats *stats) {
    if (!world || !stats || (stats->size && stats->size < sizeof stats->size))
        return kiln_fail(KILN_ERROR_ARGUMENT,
                         "kiln_mpi_stats_of: it needs a world, and a struct with its size");
    world->stats.size = stats->size;
    memcpy(stats, &world->stats, stats->size && stats->size < sizeof *stats ? stats->size : sizeof *stats);
    return KILN_OK;
}

static bool check_shares(kiln_mpi *world, size_t count, const int64_t *shares) {
    if (count != (size_t)world->size)
        return kiln__mpi_reject(world, "there are %d ranks, but %zu shares", world->size, count);
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (shares[i] < 0 || __builtin_add_overflow(total, shares[i], &total))
            return kiln__mpi_reject(world, "the share of rank %zu is negative or too large", i);
    return total > 0 || kiln__mpi_reject(world, "every share is zero");
}

/* A setting changes on all ranks or on none, so they meet first. */
void kiln_mpi_set_shares(kiln_mpi *world, size_t count, const int64_t *shares) {
    if (!kiln__mpi_enter(world, __func__) || (shares && !check_shares(world, count, shares)))
        return;
    kiln__mpi_note(world, shares, shares ? count * sizeof *shares : 0);
    if (kiln__mpi_record(world, NULL, NULL) && kiln__mpi_meet(world))
        for (int rank = 0; rank < world->size; rank++)
            world->shares[rank + 1] = world->shares[rank] + (shares ? shares[rank] : 1);
}

void kiln_mpi_set_halo_steps(kiln_mpi *world, int steps) {
    if (!kiln__mpi_enter(world, __func__))
        return;
    if (steps < 0 || steps > MOST_HALO_STEPS)
        kiln__mpi_reject(world, "the steps must be from 0 to %d, not %d", MOST_HALO_STEPS, steps);
    kiln__mpi_note_number(world, steps);
    if (kiln__mpi_record(world, NULL, NULL) && kiln__mpi_meet(world))
        world->halo_steps = steps;
}
