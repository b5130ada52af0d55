#include "base/pages.h"

#include <stdio.h>
#include <sys/mman.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* since Linux 6.13 */
#endif

static char *map(size_t bytes, int flags) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void *kiln__pages_dense(size_t bytes) {
    char *loose = map(bytes + KILN__HUGE_PAGE, 0);
    if (!loose)
        return NULL;
    size_t lead = -(uintptr_t)loose % KILN__HUGE_PAGE;
    if (lead)
        munmap(loose, lead);
    munmap(loose + lead + bytes, KILN__HUGE_PAGE - lead);
    madvise(loose + lead, bytes, MADV_HUGEPAGE);
    return loose + lead;
}

void *kiln__pages_sparse(size_t bytes) {
    void *start = map(bytes, MAP_NORESERVE);
    if (start)
        madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

void kiln__pages_guard(void *start, size_t bytes) { madvise(start, bytes, MADV_GUARD_INSTALL); }

void kiln__pages_free(void *start, size_t bytes) {
    if (start)
        munmap(start, bytes);
}

bool kiln__mapping_around(uintptr_t address, uintptr_t *start, size_t *bytes) {
    FILE *maps = fopen("/proc/self/maps", "re");
    unsigned long from = 0, to = 0;
    char rights = '-';
    while (maps && to <= address && fscanf(maps, "%lx-%lx %c%*[^\n]", &from, &to, &rights) == 3) {
    }
    if (maps)
        (void)fclose(maps);
    *start = from;
    *bytes = to - from;
    return from <= address && address < to && rights == 'r';
}
