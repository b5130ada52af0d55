/* Shared libraries, from a path or from memory. */
#include "base/system.h"

#include "base/descriptor.h"

#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The loader cannot be used in the child of a fork that caught it at work, so a fork waits for it. */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static void begin_loading(void) { pthread_mutex_lock(&loading); }
static void end_loading(void) { pthread_mutex_unlock(&loading); }
__attribute__((constructor)) static void hold_up_forks(void) {
    pthread_atfork(begin_loading, end_loading, end_loading);
}

kiln__library *kiln__library_open(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        kiln__fail(KILN_ERROR_UNAVAILABLE, "cannot load %s: %s", path, dlerror());
    return library;
}

/* dlopen gives back any loaded library of the same name, and descriptor numbers are reused. So the name
 * spells the file's inode number, which lasts as long as the mapping, in steps that lead nowhere: "./" and
 * "/". */
static void name_descriptor(kiln__text *name, int file, uint64_t inode) {
    /* A debugger would take "self" to mean itself. */
    char process[32] = "";
    bool numbered = readlink("/proc/self", process, sizeof process - 1) > 0;
    kiln__text_printf(name, "/proc/%s/fd/", numbered ? process : "self");
    for (; inode; inode >>= 1)
        kiln__text_add(name, inode & 1 ? "./" : "/");
    kiln__text_printf(name, "%d", file);
}

static void fail_load(const char *reason) {
    static const char undefined[] = "undefined symbol: ";
    const char *symbol = strstr(reason, undefined);
    if (symbol)
        kiln__fail(KILN_ERROR_COMPILE, "the source uses %s, which is declared but not defined",
                   symbol + strlen(undefined));
    else
        kiln__fail(KILN_ERROR_UNAVAILABLE, "cannot load the compiled code: %s", reason);
}

/* A linker writes the table of sections last. */
bool kiln__library_is_whole(const void *image, size_t size) {
    Elf64_Ehdr header;
    if (size < sizeof header)
        return false;
    memcpy(&header, image, sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_shoff <= size &&
           (size_t)header.e_shnum * header.e_shentsize <= size - header.e_shoff;
}

void kiln__library_drop_file(int file) {
    if (file >= 0)
        close(file);
}

kiln__library *kiln__library_load(const void *image, size_t size, int *kept) {
    kiln__library *library = NULL;
    kiln__text name = {0};
    struct stat about;
    int file = kiln__descriptor_lift(memfd_create("kiln", MFD_CLOEXEC));
    if (file >= 0 && kiln__descriptor_write(file, image, size) && fstat(file, &about) == 0) {
        name_descriptor(&name, file, about.st_ino);
        begin_loading();
        if (kiln__text_status(&name) == KILN_OK && !(library = dlopen(name.data, RTLD_NOW | RTLD_LOCAL)))
            fail_load(dlerror());
        end_loading();
    } else {
        kiln__fail_file("write", "the compiled code to a memory file");
    }
    if (kept && library)
        *kept = file;
    else
        kiln__library_drop_file(file);
    kiln__text_free(&name);
    return library;
}

void *kiln__library_symbol(kiln__library *library, const char *name) { return dlsym(library, name); }

void kiln__library_close(kiln__library *library) {
    if (!library)
        return;
    begin_loading();
    dlclose(library);
    end_loading();
}
