/* The version-1 bundle that every release must load, and ways to vary it. */
#ifndef KILN_TESTS_BUNDLES_H
#define KILN_TESTS_BUNDLES_H

#include "support/kernels.h"

#include "base/system.h"
#include "runtime/bundle.h"

#define VERSION_1 "tests/bundles/version1.bundle"

typedef struct opened_bundle {
    kiln__arena arena;
    kiln__text file;
    kiln__bundle contents;
} opened_bundle;

static inline void open_version_1(opened_bundle *b) {
    *b = (opened_bundle){0};
    assert_ok(kiln__file_read(VERSION_1, &b->file));
    assert_ok(
        kiln__bundle_read(&b->arena, VERSION_1, (kiln__span){b->file.data, b->file.length}, &b->contents));
}

static inline void close_bundle(opened_bundle *b) {
    kiln__arena_free(&b->arena);
    kiln__text_free(&b->file);
}

/* From an odd address, which is freed at once. */
static inline kiln_program *load_contents(kiln_device *dev, const kiln__bundle *contents) {
    kiln__text bytes = {0};
    kiln__text_add(&bytes, " ");
    assert_ok(kiln__bundle_write(contents, &bytes));
    kiln_program *program = kiln_load(dev, bytes.data + 1, bytes.length - 1, NULL);
    kiln__text_free(&bytes);
    return program;
}

static inline kiln_device *open_without_nvrtc(const char *name) {
    const char *before = getenv("KILN_NVRTC");
    char *kept = before ? kiln__path_real(before) : NULL;
    setenv("KILN_NVRTC", support_path(support_temp_dir(), "absent.so"), 1);
    kiln_device *dev = kiln_open(name);
    if (kept)
        setenv("KILN_NVRTC", kept, 1);
    else
        unsetenv("KILN_NVRTC");
    free(kept);
    assert_made(dev);
    return dev;
}

#endif
