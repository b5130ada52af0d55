/* Targets for kiln's binary files. Each input is tried as it is, and again with its checksum put right. The
 * device is the fake GPU without a compiler, so no input is ever run as code. */
#include "fuzz.h"

#include "backend/cuda/context.h"
#include "cache/folder.h"
#include "runtime/images.h"
#include "support/bundles.h"
#include "support/fake.h"
#include "support/npy.h"

#include <stdio.h>
#include <sys/stat.h>

static kiln__span span_of_text(const kiln__text *text) { return (kiln__span){text->data, text->length}; }

/* ---- .npy ---- */

static const char *npy_path;

static void sow_npy(fuzz_sink *sow, const char *type, kiln_shape shape, size_t bytes) {
    kiln__text file = {0};
    REQUIRE(kiln__npy_header(type, &shape, &file) == KILN_OK);
    memset(kiln__text_extend(&file, bytes), 2, bytes);
    sow(span_of_text(&file));
    memcpy(strstr(file.data + 10, "False"), "True ", 5); // NOLINT(bugprone-not-null-terminated-result)
    strstr(file.data + 10, ": '")[3] = '>';
    sow(span_of_text(&file));
    kiln__text_free(&file);
}

static void start_npy(fuzz_sink *sow) {
    npy_path = support_path(support_temp_dir(), "input.npy");
    sow_npy(sow, "float", KILN_SHAPE(2, 3), 24);
    sow_npy(sow, "bool", KILN_SHAPE(1, 2, 1, 2, 1, 2, 1, 2), 16);
    sow_npy(sow, "double2", (kiln_shape){0}, 16);
    sow_npy(sow, "int16_t", KILN_SHAPE(0, 4611686018427387904), 0);
}

static void run_npy(kiln__span input) {
    whole_npy array, again;
    fuzz_write_file(npy_path, input);
    if (read_whole_npy(npy_path, &array)) {
        REQUIRE(kiln__last_status() == KILN_ERROR_FILE && strstr(kiln_error(), npy_path));
        return;
    }
    kiln__text file = {0};
    REQUIRE(array.bytes < input.length && kiln__npy_header(array.type, &array.shape, &file) == KILN_OK);
    kiln__text_append(&file, array.data, array.bytes);
    fuzz_write_file(npy_path, span_of_text(&file));
    REQUIRE(read_whole_npy(npy_path, &again) == KILN_OK && again.bytes == array.bytes);
    REQUIRE(!array.bytes || memcmp(again.data, array.data, array.bytes) == 0);
    free(again.data);
    free(array.data);
    kiln__text_free(&file);
}

const fuzz_target fuzz_npy = {"npy", start_npy, run_npy};

/* ---- The device ---- */

static fake_controls *fake;
static kiln_device *dev;

static void open_fake(void) {
    setenv("KILN_CACHE_DIR", support_temp_dir(), 1);
    REQUIRE(fake = support_load_fake());
    *fake = (fake_controls){.version = 13000, .devices = 1, .arch = 90, .memory_bytes = 1 << 28};
    fake->takes_any_image = true;
    dev = open_without_nvrtc("cuda");
}

/* ---- Cache entries ---- */

static kiln__cache *cache;
static kiln__recipe recipe = {.cacheable = true};
static const kiln__order order = {
    .recipe = &recipe, .label = "entry", .name_count = 2, .names = (const char *[]){"k", "v"}};

static void start_entries(fuzz_sink *sow) {
    open_fake();
    REQUIRE(cache = kiln__cache_open());
    static const char rest[] = "codekernel\0variable\0ILx2ELx7ELxn1EE";
    uint64_t code_length = sizeof(kiln__cuda_image) + sizeof rest;
    kiln__text blob = {0};
    kiln__text_append(&blob, &(kiln__cuda_image){4, 1, 1, 1}, sizeof(kiln__cuda_image));
    kiln__text_append(&blob, rest, sizeof rest);
    kiln__text_append(&blob, "\1\1log", sizeof "\1\1log");
    kiln__text_append(&blob, &code_length, sizeof code_length);
    sow(span_of_text(&blob));
    kiln__text_free(&blob);
}

static bool overwrite_entry(void *input, const char *path) {
    fuzz_write_file(path, *(const kiln__span *)input);
    return chmod(path, 0600) == 0;
}

static bool remove_entry(void *unused, const char *path) { return (void)unused, remove(path) == 0; }

static void run_entries(kiln__span input) {
    kiln__cache_path entries;
    kiln__cache_path_of(cache, "*" KILN__ENTRY_SUFFIX, &entries);
    recipe.digest.low++;
    kiln__digest key = kiln__order_key(&order);
    kiln__cache_put(cache, key, input);

    kiln__image image = {0};
    if (kiln__image_find(dev, &order, &image)) {
        REQUIRE(image.blob.length == input.length && !memcmp(image.blob.data, input.start, input.length));
        REQUIRE(image.code.length + strlen(image.log) < input.length);
        kiln__module *module = dev->backend->load(dev->context, image.code);
        REQUIRE(module || strstr(kiln_error(), "damaged"));
        if (module)
            dev->backend->unload(dev->context, module);
        kiln__text_free(&image.blob);
    }
    kiln__path_glob(entries.text, overwrite_entry, &input);
    REQUIRE(!kiln__cache_get(cache, key, &image.blob) && !fake->modules);
    kiln__path_glob(entries.text, remove_entry, NULL);
}

const fuzz_target fuzz_entries = {"entries", start_entries, run_entries};

/* ---- Bundles ---- */

static void start_bundles(fuzz_sink *sow) {
    open_fake();
    opened_bundle b;
    open_version_1(&b);
    for (size_t i = 0; i < b.contents.image_count; i++)
        b.contents.images[i].cubin.length = b.contents.images[i].ptx.length = 4;
    kiln__text small = {0};
    REQUIRE(kiln__bundle_write(&b.contents, &small) == KILN_OK);
    sow(span_of_text(&small));
    kiln__text_free(&small);
    close_bundle(&b);
}

/* No launch has the right arguments, so each one reads the signature and none runs. */
static void use_bundle(const kiln__bundle *bundle, const char *bytes, size_t count) {
    kiln_program *program = kiln_load(dev, bytes, count, NULL);
    for (size_t i = 0; program && i < bundle->image_count; i++) {
        const kiln__shipped *image = &bundle->images[i];
        for (const kiln__export *e = image->exports; e < image->exports + image->kernel_count; e++) {
            kiln_kernel *kernel = kiln_kernel_get(program, e->name);
            if (kernel)
                REQUIRE(kiln_launch(kernel, ONE_THREAD, 1, 2.5, KILN_NONE) == KILN_ERROR_ARGUMENT);
        }
    }
    kiln_program_release(program);
}

static void run_bundles(kiln__span input) {
    enum { LENGTH_AT = 16, ENVELOPE = 40 };
    kiln__arena arena = {0};
    kiln__bundle bundle;
    kiln_status status = kiln__bundle_read(&arena, "input", input, &bundle);
    if (input.length >= ENVELOPE) {
        char *sealed = memcpy(malloc(input.length), input.start, input.length);
        memcpy(sealed + LENGTH_AT, &(uint64_t){input.length}, sizeof(uint64_t));
        kiln__digest checksum = kiln__digest_of(sealed, input.length - sizeof checksum);
        memcpy(sealed + input.length - sizeof checksum, &checksum, sizeof checksum);
        if (!(status = kiln__bundle_read(&arena, "input", (kiln__span){sealed, input.length}, &bundle))) {
            kiln__text again = {0};
            REQUIRE(kiln__bundle_write(&bundle, &again) == KILN_OK && again.length == input.length);
            REQUIRE(memcmp(again.data + LENGTH_AT, sealed + LENGTH_AT, input.length - 2 * LENGTH_AT) == 0);
            kiln__text_free(&again);
            use_bundle(&bundle, sealed, input.length);
        }
        free(sealed);
    }
    REQUIRE(status == KILN_OK || status == KILN_ERROR_FILE);
    kiln__arena_free(&arena);
}

const fuzz_target fuzz_bundles = {"bundles", start_bundles, run_bundles};
