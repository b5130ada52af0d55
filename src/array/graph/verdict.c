#include "array/graph/verdict.h"

#include "backend/fault.h"

#include <stdlib.h>
#include <string.h>

enum { RECORDS = 1024, MOST_PENDING = 4096, NO_RECORD = -1 };

struct kiln__verdict {
    int references;
    bool pending;
    int record;
    uint64_t launched; /* its place among launches, or 0 before its launch */
    kiln__verdict *parents[2], *next;

    kiln__verdict *cause; /* of a settled join that failed */
    kiln__failure *failure;
    bool once, reported;
    uint64_t wait; /* the count of waits when it failed */
    char kernel[];
};

/* It is pinned host memory, so that a wait needs no copy. A kernel touches it only after a bad index. */
struct kiln__records {
    char spare[KILN__MAX_ELEMENT_BYTES];
    kiln_fault faults[RECORDS];
};

kiln__verdict *kiln__verdict_retain(kiln__verdict *verdict) {
    if (verdict)
        verdict->references++;
    return verdict;
}

/* A pending verdict is held by the list, so one that ends here has no parents. */
void kiln__verdict_release(kiln__verdict *verdict) {
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyser does not follow the count */
    while (verdict && --verdict->references == 0) {
        kiln__verdict *cause = verdict->cause;
        kiln__failure_release(verdict->failure);
        free(verdict);
        verdict = cause;
    }
}

static kiln__verdict *verdict_new(const char *kernel) {
    size_t length = kernel ? strlen(kernel) : 0;
    kiln__verdict *verdict = calloc(1, sizeof *verdict + length + 1);
    if (!verdict) {
        kiln__fail_memory();
        return NULL;
    }
    verdict->references = 1;
    verdict->record = NO_RECORD;
    verdict->once = kernel != NULL;
    memcpy(verdict->kernel, kernel ? kernel : "", length + 1);
    return verdict;
}

static void enlist(kiln__verdicts *verdicts, kiln__verdict *verdict) {
    verdict->pending = true;
    *(verdicts->last ? &verdicts->last->next : &verdicts->first) = kiln__verdict_retain(verdict);
    verdicts->last = verdict;
    verdicts->pending++;
}

/* The failed verdict that a read must still report, if any. */
static kiln__verdict *standing_cause(const kiln__verdicts *verdicts, kiln__verdict *verdict) {
    kiln__verdict *cause = verdict && verdict->cause ? verdict->cause : verdict;
    if (!cause || !cause->failure)
        return NULL;
    return cause->once && (cause->reported || cause->wait < verdicts->waits) ? NULL : cause;
}

static void convict(kiln__verdicts *verdicts, kiln__verdict *verdict) {
    verdict->failure = kiln__failure_save();
    verdict->wait = verdicts->waits;
    if (verdicts->unreported && !verdicts->unreported->reported)
        return;
    kiln__verdict_release(verdicts->unreported);
    verdicts->unreported = kiln__verdict_retain(verdict);
}

static void settle_join(kiln__verdicts *verdicts, kiln__verdict *verdict) {
    kiln__verdict *first = standing_cause(verdicts, verdict->parents[0]);
    kiln__verdict *second = standing_cause(verdicts, verdict->parents[1]);
    bool second_lasts_longer = !first || (first->once && second && !second->once);
    verdict->cause = kiln__verdict_retain(second_lasts_longer ? second : first);
    kiln__verdict_release(verdict->parents[0]);
    kiln__verdict_release(verdict->parents[1]);
}

static void settle_record(kiln__verdicts *verdicts, kiln__verdict *verdict) {
    int record = verdict->record;
    kiln_fault *fault = &verdicts->records->faults[record];
    if (fault->kind != KILN_FAULT_NONE) {
        kiln__fail_with_fault(fault, NULL, *verdict->kernel ? verdict->kernel : NULL);
        convict(verdicts, verdict);
        *fault = (kiln_fault){0};
    }
    verdicts->free_records[record / 64] |= 1ULL << record % 64;
    verdicts->taken--;
}

/* Settles what was launched up to `horizon`. Parents come before their joins in the list. */
static void settle(kiln__verdicts *verdicts, uint64_t horizon) {
    verdicts->last = NULL;
    for (kiln__verdict **link = &verdicts->first; *link;) {
        kiln__verdict *verdict = *link;
        bool join = verdict->record == NO_RECORD;
        if (join ? verdict->parents[0]->pending || verdict->parents[1]->pending
                 : verdict->launched == 0 || verdict->launched > horizon) {
            verdicts->last = verdict;
            link = &verdict->next;
            continue;
        }
        if (join)
            settle_join(verdicts, verdict);
        else
            settle_record(verdicts, verdict);
        *link = verdict->next;
        verdict->pending = false;
        verdicts->pending--;
        kiln__verdict_release(verdict);
    }
}

static kiln_status wait_and_settle(kiln_device *dev, kiln__verdicts *verdicts, kiln__mutex *lock) {
    uint64_t horizon = verdicts->launched;
    kiln__unlock(lock);
    kiln_status status = kiln__device_wait(dev);
    kiln__lock(lock);
    if (status == KILN_OK)
        settle(verdicts, horizon);
    return status;
}

kiln_status kiln__verdicts_make_room(kiln_device *dev, kiln__verdicts *verdicts, kiln__mutex *lock) {
    bool roomy = verdicts->taken < RECORDS / 2 && verdicts->pending < MOST_PENDING;
    return roomy ? KILN_OK : wait_and_settle(dev, verdicts, lock);
}

bool kiln__verdicts_are_scarce(const kiln__verdicts *verdicts) { return verdicts->taken >= RECORDS * 3 / 4; }

static int take_record(kiln_device *dev, kiln__verdicts *verdicts) {
    if (!verdicts->records) {
        if (!(verdicts->records = kiln_pinned_new(dev, sizeof *verdicts->records)))
            return NO_RECORD;
        memset(verdicts->records, 0, sizeof *verdicts->records);
        memset(verdicts->free_records, 0xff, sizeof verdicts->free_records);
    }
    for (int word = 0; word < RECORDS / 64; word++)
        if (verdicts->free_records[word]) {
            int bit = __builtin_ctzll(verdicts->free_records[word]);
            verdicts->free_records[word] &= ~(1ULL << bit);
            verdicts->taken++;
            return word * 64 + bit;
        }
    kiln__fail(KILN_ERROR_MEMORY, "more than %d threads are launching checked kernels at once", RECORDS / 4);
    return NO_RECORD;
}

kiln__verdict *kiln__verdict_open(kiln_device *dev, kiln__verdicts *verdicts, const char *kernel) {
    kiln__verdict *verdict = verdict_new(kernel);
    if (!verdict)
        return NULL;
    verdict->record = take_record(dev, verdicts);
    if (verdict->record == NO_RECORD) {
        free(verdict);
        return NULL;
    }
    enlist(verdicts, verdict);
    return verdict;
}

void kiln__verdict_launched(kiln__verdicts *verdicts, kiln__verdict *verdict) {
    if (verdict)
        verdict->launched = ++verdicts->launched;
}

void *kiln__verdict_record(const kiln__verdicts *verdicts, const kiln__verdict *verdict) {
    return &verdicts->records->faults[verdict->record];
}

void *kiln__verdicts_spare(const kiln__verdicts *verdicts) { return verdicts->records->spare; }

kiln__verdict *kiln__verdict_failed(kiln__verdicts *verdicts, bool spoiled) {
    kiln__verdict *verdict = verdict_new(spoiled ? NULL : "");
    if (verdict)
        convict(verdicts, verdict);
    return verdict;
}

static bool in_doubt(const kiln__verdicts *verdicts, kiln__verdict *verdict) {
    return verdict && (verdict->pending || standing_cause(verdicts, verdict));
}

kiln_status kiln__verdict_join(kiln__verdicts *verdicts, kiln__verdict **verdict, kiln__verdict *other) {
    if (other == *verdict || !in_doubt(verdicts, other))
        return KILN_OK;
    if (!in_doubt(verdicts, *verdict)) {
        kiln__verdict_release(*verdict);
        *verdict = kiln__verdict_retain(other);
        return KILN_OK;
    }
    kiln__verdict *join = verdict_new(NULL);
    if (!join)
        return KILN_ERROR_MEMORY;
    join->parents[0] = *verdict;
    join->parents[1] = kiln__verdict_retain(other);
    enlist(verdicts, join);
    *verdict = join;
    return KILN_OK;
}

kiln_status kiln__verdict_hear(kiln_device *dev, kiln__verdicts *verdicts, kiln__mutex *lock,
                               kiln__verdict *verdict) {
    if (!verdict)
        return KILN_OK;
    kiln__verdict_retain(verdict);
    kiln_status status = verdict->pending ? wait_and_settle(dev, verdicts, lock) : KILN_OK;
    kiln__verdict *cause = standing_cause(verdicts, verdict);
    if (status == KILN_OK && cause) {
        cause->reported = true;
        status = kiln__failure_raise(cause->failure);
    }
    kiln__verdict_release(verdict);
    return status;
}

kiln_status kiln__verdicts_hear_all(kiln_device *dev, kiln__verdicts *verdicts, kiln__mutex *lock) {
    kiln_status status = wait_and_settle(dev, verdicts, lock);
    if (status == KILN_OK && verdicts->unreported && !verdicts->unreported->reported)
        status = kiln__failure_raise(verdicts->unreported->failure);
    kiln__verdict_release(verdicts->unreported);
    verdicts->unreported = NULL;
    verdicts->waits++;
    return status;
}

void kiln__verdicts_free(kiln__verdicts *verdicts) {
    for (kiln__verdict *verdict = verdicts->first, *next; verdict; verdict = next) {
        next = verdict->next;
        kiln__verdict_release(verdict->parents[0]);
        kiln__verdict_release(verdict->parents[1]);
        kiln__verdict_release(verdict);
    }
    kiln__verdict_release(verdicts->unreported);
}
