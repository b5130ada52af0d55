#include "runtime/tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 4096 };

typedef struct owned_profile {
    kiln_profile profile;
    kiln__arena arena;
} owned_profile;

const char *kiln__activity_name(kiln_activity activity) {
    static const char *const names[] = {"kernel", "upload", "download", "copy", "clear", "compile"};
    return names[activity];
}

kiln_profile_row *kiln__tally_row(kiln__tally *tally, kiln_activity activity, const char *name) {
    if (activity != KILN_KERNEL)
        name = kiln__activity_name(activity);
    kiln__digest key = kiln__digest_add_string((kiln__digest){activity, 0}, name);
    kiln_profile_row *row = kiln__table_get(&tally->rows, key);
    if (!row && activity == KILN_KERNEL && tally->rows.count >= MOST_ROWS) {
        name = "other kernels";
        row = kiln__table_get(&tally->rows, key = (kiln__digest){0, 0});
    }
    if (row)
        return row;
    if (!(row = KILN__NEW(&tally->arena, kiln_profile_row, 1)) ||
        !(row->name = kiln__arena_copy(&tally->arena, kiln__span_of(name))) ||
        kiln__table_put(&tally->rows, key, row))
        return NULL;
    row->activity = activity;
    return row;
}

void kiln__tally_count(kiln_profile_row *row, double milliseconds, uint64_t bytes) {
    if (!row->calls++ || milliseconds < row->shortest)
        row->shortest = milliseconds;
    if (milliseconds > row->longest)
        row->longest = milliseconds;
    row->milliseconds += milliseconds;
    row->bytes += bytes;
}

void kiln__tally_free(kiln__tally *tally) {
    kiln__arena_free(&tally->arena);
    kiln__table_free(&tally->rows);
}

/* ---- The table ---- */

static int by_falling_time(const void *first, const void *second) {
    const kiln_profile_row *a = *(const kiln_profile_row *const *)first;
    const kiln_profile_row *b = *(const kiln_profile_row *const *)second;
    if ((a->activity == KILN_COMPILE) != (b->activity == KILN_COMPILE))
        return a->activity == KILN_COMPILE ? 1 : -1;
    if (a->milliseconds != b->milliseconds)
        return a->milliseconds < b->milliseconds ? 1 : -1;
    return strcmp(a->name, b->name);
}

static void print_row(const kiln_profile_row *row, double total, kiln__text *out) {
    if (row->activity == KILN_COMPILE || total <= 0)
        kiln__text_printf(out, "%6s", "-");
    else
        kiln__text_printf(out, "%5.1f%%", 100 * row->milliseconds / total);
    kiln__text_printf(out, " %10.3f %8" PRIu64 " %10.4f %10.4f %10.4f", row->milliseconds, row->calls,
                      row->milliseconds / (double)row->calls, row->shortest, row->longest);
    if (row->bytes && row->milliseconds > 0)
        kiln__text_printf(out, " %8.2f", (double)row->bytes / row->milliseconds / 1e6);
    else
        kiln__text_printf(out, " %8s", "-");
    kiln__text_printf(out, row->activity == KILN_KERNEL ? "  %s\n" : "  (%s)\n", row->name);
}

static const char *print_table(kiln__arena *arena, const kiln_profile *profile,
                               const kiln_properties *device) {
    kiln__text out = {0};
    kiln__text_printf(&out, "%.3f ms on %s (%s)\n", profile->milliseconds, device->name, device->model);
    kiln__text_printf(&out, "%6s %10s %8s %10s %10s %10s %8s  %s\n", "share", "total ms", "calls", "mean ms",
                      "min ms", "max ms", "GB/s", "name");
    for (size_t i = 0; i < profile->row_count; i++)
        print_row(profile->rows[i], profile->milliseconds, &out);
    return kiln__arena_take(arena, &out);
}

kiln_profile *kiln__tally_finish(kiln__tally *tally, const kiln_properties *device) {
    const kiln_profile_row **rows = KILN__NEW(&tally->arena, const kiln_profile_row *, tally->rows.count + 1);
    if (!rows)
        return NULL;
    kiln_profile profile = {.rows = rows};
    for (size_t i = 0; i < tally->rows.capacity; i++) {
        const kiln_profile_row *row = tally->rows.slots[i].value;
        if (row && row->calls) {
            rows[profile.row_count++] = row;
            profile.milliseconds += row->activity == KILN_COMPILE ? 0 : row->milliseconds;
        }
    }
    qsort((void *)rows, profile.row_count, sizeof *rows, by_falling_time);
    if (!(profile.table = print_table(&tally->arena, &profile, device)))
        return NULL;
    owned_profile *owned = kiln__zeroed(sizeof *owned);
    if (!owned)
        return NULL;
    *owned = (owned_profile){profile, tally->arena};
    tally->arena = (kiln__arena){0};
    return &owned->profile;
}

void kiln_profile_free(kiln_profile *profile) {
    if (!profile)
        return;
    kiln__arena_free(&((owned_profile *)profile)->arena);
    free(profile);
}
