/* kiln devices and kiln cache. */
#include "cli.h"

#include "cache/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_size(const char *before, uint64_t bytes, const char *after) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    printf("%s%.4g %s%s", before, amount, units[unit], after);
}

static void print_device(void *unused, const kiln_properties *device, const char *problem) {
    (void)unused;
    cli_progress_hide();
    if (problem) {
        printf("%-8s unavailable: %s\n", device->name, problem);
        return;
    }
    printf("%-8s %s (%s), %d %s", device->name, device->model, device->target, device->processors,
           device->host_memory ? "threads" : "multiprocessors");
    print_size(", ", device->memory_bytes, "\n");
}

int cli_devices(const cli_request *request) {
    (void)request;
    cli_progress("looking for", "devices");
    kiln_list_devices(print_device, NULL);
    return CLI_OK;
}

static int describe_cache(kiln__cache_usage usage) {
    printf("folder   %s\n", usage.folder ? usage.folder : "none: set KILN_CACHE_DIR, XDG_CACHE_HOME or HOME");
    printf("entries  %" PRIu64 "\n", usage.entries);
    print_size("size     ", usage.bytes, "\n");
    print_size("limit    ", usage.limit, "\n");
    return CLI_OK;
}

static int shrink_cache(kiln__cache *cache, kiln__cache_usage before, uint64_t bytes) {
    cli_progress("pruning", "the cache");
    kiln__cache_prune(cache, bytes);
    kiln__cache_usage after = kiln__cache_measure(cache);
    cli_progress_hide();
    if (after.bytes > bytes && after.entries >= before.entries) {
        kiln__fail(KILN_ERROR_FILE, "cannot remove entries from %s: it is read-only, or another user's",
                   after.folder);
        return cli_failure();
    }
    printf("entries  %" PRIu64 " before, %" PRIu64 " now\n", before.entries, after.entries);
    print_size("size     ", before.bytes, " before");
    print_size(", ", after.bytes, " now\n");
    return CLI_OK;
}

int cli_cache(const cli_request *request) {
    const char *action = request->words[0];
    bool info = !strcmp(action, "info"), prune = !strcmp(action, "prune"), clear = !strcmp(action, "clear");
    if (!info && !prune && !clear)
        return cli_usage_error("'kiln cache' takes info, prune or clear, not '%s'", action);
    kiln__cache *cache = kiln__cache_open();
    if (!cache)
        return cli_failure();
    cli_progress("measuring", "the cache");
    kiln__cache_usage usage = kiln__cache_measure(cache);
    cli_progress_hide();
    int status = info ? describe_cache(usage) : shrink_cache(cache, usage, clear ? 0 : usage.limit);
    kiln__cache_close(cache);
    return status;
}
