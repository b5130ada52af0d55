/* The processor is asked directly, since reading /proc/cpuinfo takes milliseconds on a large machine. */
#include "base/host.h"

#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

static kiln__host host;

#ifdef __x86_64__
static void identify_processor(void) {
    /* The leaves with the model and the instruction sets. */
    static const unsigned leaves[][2] = {{1, 0},   {7, 0},    {7, 1},         {0xd, 0},
                                         {0xd, 1}, {0x24, 0}, {0x80000001, 0}};
    unsigned words[sizeof leaves / sizeof *leaves][4] = {{0}}, brand[13] = {0};
    for (size_t i = 0; i < sizeof leaves / sizeof *leaves; i++)
        __get_cpuid_count(leaves[i][0], leaves[i][1], &words[i][0], &words[i][1], &words[i][2], &words[i][3]);
    words[0][1] = words[4][1] = 0; /* the core's own number, and a size that the system chooses */
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2], &brand[4 * i + 3]);

    const char *name = (const char *)brand + strspn((const char *)brand, " ");
    int length = (int)strlen(name);
    while (length && name[length - 1] == ' ')
        length--;
    (void)snprintf(host.model, sizeof host.model, "%.*s", length, name);
    host.architecture = "x86-64";
    host.features = kiln__digest_of(words, sizeof words);
}
#else
static void identify_processor(void) {
    unsigned long capabilities[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    char part[32] = "";
    FILE *file = fopen("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "re");
    if (file) {
        part[fread(part, 1, sizeof part - 1, file)] = '\0';
        (void)fclose(file);
    }
    host.architecture = "aarch64";
    host.features = kiln__digest_add_string(kiln__digest_of(capabilities, sizeof capabilities), part);
}
#endif

static void describe_host(void) {
    identify_processor();
    if (!host.model[0])
        (void)snprintf(host.model, sizeof host.model, "%s processor", host.architecture);
    host.memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    host.cache_bytes = (size_t)1 << 20;
#ifdef __GLIBC__
    long cache = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (cache > 0)
        host.cache_bytes = (size_t)cache;
    host.glibc_minor = (int)strtol(gnu_get_libc_version() + strlen("2."), NULL, 10);
#endif
}

const kiln__host *kiln__host_get(void) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, describe_host);
    return &host;
}

/* ---- Its floating-point mode ---- */

#ifdef __x86_64__
enum { DEFAULT_FLOAT_MODE = 0x1F80, STICKY_FLAGS = 0x3F };
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#else
enum { DEFAULT_FLOAT_MODE = 0, STICKY_FLAGS = 0 };
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

/* Writing the register is slow, and fesetenv would always do it. */
static bool is_default(uint64_t mode) { return (mode & ~(uint64_t)STICKY_FLAGS) == DEFAULT_FLOAT_MODE; }

uint64_t kiln__float_mode_reset(void) {
    uint64_t mode = float_mode();
    if (!is_default(mode))
        set_float_mode(DEFAULT_FLOAT_MODE);
    return mode;
}

void kiln__float_mode_restore(uint64_t mode) {
    if (!is_default(mode))
        set_float_mode(mode);
}
