/* The bundle format of docs/shipping.md. Users keep these files, so every version stays readable for good.
 * One walk over the fields both writes and reads, so the two cannot drift apart. */
#include "runtime/bundle.h"

#include "kiln/signature.h"
#include "source/tokens.h"

#include <inttypes.h>

#define MAGIC "\x89KILN\r\n\x1a"
enum { VERSION = 1, WORD = 8, HEAD_BYTES = 3 * WORD, CHECKSUM_BYTES = 2 * WORD };

/* Reading, it takes from `rest`. Once that is `malformed`, all further fields are zero or empty. */
typedef struct walk {
    kiln__text *out;
    kiln__arena *arena;
    kiln__span rest;
    bool malformed;
    kiln__bundle *bundle;
} walk;

static void store_word(char *at, uint64_t word) {
    for (int i = 0; i < WORD; i++)
        at[i] = (char)(word >> 8 * i);
}

static uint64_t load_word(const char *at) {
    uint64_t word = 0;
    for (int i = 0; i < WORD; i++)
        word |= (uint64_t)(unsigned char)at[i] << 8 * i;
    return word;
}

/* ---- Fields ---- */

static kiln__span take(walk *w, size_t count) {
    if ((w->malformed |= count > w->rest.length))
        return kiln__span_of("");
    kiln__span taken = {w->rest.start, count};
    w->rest = (kiln__span){w->rest.start + count, w->rest.length - count};
    return taken;
}

static void walk_number(walk *w, size_t *number) {
    if (w->out) {
        char word[WORD];
        store_word(word, *number);
        kiln__text_append(w->out, word, WORD);
    } else {
        kiln__span word = take(w, WORD);
        *number = word.length ? load_word(word.start) : 0;
    }
}

/* Each item takes a word at least, which bounds what a count can make kiln allocate. */
static void walk_count(walk *w, size_t *count) {
    walk_number(w, count);
    if (!w->out && (w->malformed |= *count > w->rest.length / WORD))
        *count = 0;
}

/* Walks a list's count, and makes room for its items and a zeroed one after them. */
#define WALK_LIST(w, count, items)                                                                           \
    (walk_count(w, &(count)),                                                                                \
     (items) = (w)->out ? (items) : kiln__arena_alloc((w)->arena, (count) + 1, sizeof *(items)))

static void walk_bytes(walk *w, kiln__span *bytes) {
    walk_number(w, &bytes->length);
    if (w->out)
        kiln__text_append(w->out, bytes->start, bytes->length);
    else
        *bytes = take(w, bytes->length);
}

static void walk_string(walk *w, const char **string) {
    kiln__span bytes = kiln__span_of(w->out ? *string : "");
    walk_bytes(w, &bytes);
    if (!w->out) {
        *string = kiln__arena_copy(w->arena, bytes);
        w->malformed |= strlen(*string) != bytes.length;
    }
}

static void walk_strings(walk *w, const char ***strings) {
    size_t count = kiln__list_length(*strings);
    WALK_LIST(w, count, *strings);
    for (size_t i = 0; i < count; i++)
        walk_string(w, &(*strings)[i]);
}

/* ---- Records ---- */

static void walk_snapshot(walk *w, kiln__snapshot *snapshot) {
    WALK_LIST(w, snapshot->file_count, snapshot->files);
    w->malformed |= snapshot->file_count == 0;
    for (size_t i = 0; i < snapshot->file_count; i++) {
        walk_string(w, &snapshot->files[i].name);
        walk_string(w, &snapshot->files[i].text);
    }
    WALK_LIST(w, snapshot->include_count, snapshot->includes);
    for (size_t i = 0; i < snapshot->include_count; i++) {
        kiln__snapshot_include *include = &snapshot->includes[i];
        walk_number(w, &include->from);
        walk_string(w, &include->header);
        walk_number(w, &include->to);
        w->malformed |= include->from >= snapshot->file_count || include->to >= snapshot->file_count;
    }
}

/* Each field is a number of its own, so kiln's packing of them may change. */
static int64_t walk_param(walk *w, uint64_t code) {
    static const struct {
        int from, to;
    } fields[] = {
        {KILN__PARAM_FORM, KILN__PARAM_RANK},     {KILN__PARAM_SIZE, KILN__PARAM_END},
        {KILN__PARAM_RANK, KILN__PARAM_SIZE},     {KILN__PARAM_CONST, KILN__PARAM_FORM},
        {KILN__PARAM_KIND, KILN__PARAM_X_KIND},   {KILN__PARAM_ELEMENT_SIZE, KILN__PARAM_CONST},
        {KILN__PARAM_X_KIND, KILN__PARAM_X_SIZE}, {KILN__PARAM_X_SIZE, KILN__PARAM_ELEMENT_SIZE},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        uint64_t most = ((uint64_t)1 << (fields[i].to - fields[i].from)) - 1;
        size_t value = code >> fields[i].from & most;
        walk_number(w, &value);
        w->malformed |= value > most;
        code |= (value & most) << fields[i].from;
    }
    return (int64_t)code;
}

static void walk_export(walk *w, kiln__export *export) {
    walk_string(w, &export->name);
    walk_string(w, &export->symbol);
    int64_t *params = (int64_t *)export->params;
    WALK_LIST(w, export->param_count, params);
    for (size_t i = 0; i < export->param_count; i++)
        params[i] = walk_param(w, (uint64_t)params[i]);
    export->params = params;
}

static void walk_image(walk *w, kiln__shipped *image) {
    walk_string(w, &image->target);
    walk_number(w, &image->toolkit);
    walk_bytes(w, &image->cubin);
    walk_bytes(w, &image->ptx);
    size_t count = image->kernel_count + image->variable_count;
    walk_number(w, &image->kernel_count);
    WALK_LIST(w, count, image->exports);
    w->malformed |= image->kernel_count > count;
    image->variable_count = count - image->kernel_count;
    for (size_t i = 0; i < count; i++)
        walk_export(w, &image->exports[i]);
}

static kiln_status walk_bundle(kiln__arena *arena, void *context) {
    walk *w = context;
    kiln__bundle *bundle = w->bundle;
    w->arena = arena;
    walk_snapshot(w, &bundle->snapshot);
    walk_strings(w, &bundle->defines);
    walk_strings(w, &bundle->kernels);
    WALK_LIST(w, bundle->image_count, bundle->images);
    for (size_t i = 0; i < bundle->image_count; i++)
        walk_image(w, &bundle->images[i]);
    return KILN_OK;
}

/* ---- The envelope, which is the same in every version ---- */

kiln_status kiln__bundle_write(const kiln__bundle *bundle, kiln__text *out) {
    kiln__bundle fields = *bundle;
    size_t start = out->length;
    kiln__text_extend(out, HEAD_BYTES);
    walk_bundle(NULL, &(walk){.out = out, .bundle = &fields});
    char *checksum = kiln__text_extend(out, CHECKSUM_BYTES);
    if (!checksum || out->failed)
        return kiln__fail_memory();
    char *head = out->data + start;
    store_word(head, load_word(MAGIC));
    store_word(head + WORD, VERSION);
    store_word(head + 2 * WORD, out->length - start);
    kiln__digest digest = kiln__digest_of(head, (size_t)(checksum - head));
    store_word(checksum, digest.low);
    store_word(checksum + WORD, digest.high);
    return KILN_OK;
}

static kiln_status check_envelope(const char *name, kiln__span bytes) {
    if (!bytes.length)
        return kiln__fail(KILN_ERROR_FILE, "%s is empty", name);
    if (memcmp(bytes.start, MAGIC, bytes.length < WORD ? bytes.length : WORD) != 0)
        return kiln__fail(KILN_ERROR_FILE, "%s is not a kiln bundle, or was copied as text", name);
    if (bytes.length < HEAD_BYTES + CHECKSUM_BYTES)
        return kiln__fail(KILN_ERROR_FILE, "%s is cut short: it has only %zu bytes", name, bytes.length);
    uint64_t version = load_word(bytes.start + WORD), length = load_word(bytes.start + 2 * WORD);
    if (length != bytes.length)
        return kiln__fail(KILN_ERROR_FILE, "%s is %s: it has %zu bytes, and should have %" PRIu64, name,
                          length > bytes.length ? "cut short" : "damaged", bytes.length, length);
    const char *checksum = bytes.start + length - CHECKSUM_BYTES;
    if (!kiln__digest_equal(kiln__digest_of(bytes.start, length - CHECKSUM_BYTES),
                            (kiln__digest){load_word(checksum), load_word(checksum + WORD)}))
        return kiln__fail(KILN_ERROR_FILE, "%s is damaged: its checksum is wrong", name);
    if (version > VERSION)
        return kiln__fail(KILN_ERROR_FILE,
                          "%s has format %" PRIu64 ", and kiln " KILN_VERSION " reads up to %d: update kiln",
                          name, version, VERSION);
    return KILN_OK;
}

kiln_status kiln__bundle_read(kiln__arena *arena, const char *name, kiln__span bytes, kiln__bundle *bundle) {
    *bundle = (kiln__bundle){0};
    kiln_status status = check_envelope(name, bytes);
    if (status)
        return status;
    walk w = {.rest = {bytes.start + HEAD_BYTES, bytes.length - HEAD_BYTES - CHECKSUM_BYTES},
              .bundle = bundle};
    status = kiln__guarded(arena, walk_bundle, &w);
    if (status == KILN_OK && (w.malformed || w.rest.length))
        return kiln__fail(KILN_ERROR_FILE, "%s is damaged: its contents do not follow the format", name);
    return status;
}
