/* Reads a source and its options into an order, and carries orders out. */
#include "runtime/recipe.h"

#include "base/embedded.h"
#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"
#include "runtime/device.h"
#include "source/tokens.h"

#include <string.h>

kiln_status kiln__name_normalize(const char *name, kiln__text *out) {
    const char *at = name + strspn(name, " \t\r\n");
    at += strncmp(at, "::", 2) == 0 ? 2 : 0;
    bool valid = kiln__is_word_byte(*at), after_space = false;
    int depth = 0;
    for (char last = 0; valid && *at; at++) {
        if (strchr(" \t\r\n", *at)) {
            after_space = true;
            continue;
        }
        depth += (*at == '(') - (*at == ')');
        bool comment = last == '/' && (*at == '/' || *at == '*');
        valid = (kiln__is_word_byte(*at) || strchr("<>:,*&+-/%|^~!=?.'()[]", *at)) && depth >= 0 && !comment;
        if (after_space && kiln__is_word_byte(last) && kiln__is_word_byte(*at))
            kiln__text_add(out, " ");
        kiln__text_append(out, at, 1);
        last = *at;
        after_space = false;
    }
    if (!valid || depth)
        return kiln__fail(KILN_ERROR_ARGUMENT, "\"%s\" is not a name such as \"k\" or \"ns::k<float, 4>\"",
                          name);
    return kiln__text_status(out);
}

/* ---- Reading ---- */

size_t kiln__list_length(const char *const *list) {
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

static kiln__digest add_strings(kiln__digest digest, size_t count, const char *const *strings) {
    digest = kiln__digest_add(digest, &count, sizeof count);
    for (size_t i = 0; i < count; i++)
        digest = kiln__digest_add_string(digest, strings[i]);
    return digest;
}

static kiln__span bytes_of(const kiln_file *file) {
    return file->bytes ? (kiln__span){file->data, file->bytes} : kiln__span_of(file->data ? file->data : "");
}

typedef struct reader {
    kiln__arena *arena;
    const kiln__traits *traits;
    kiln_options options;
    const kiln__snapshot *replay;
    kiln__snapshot *record;
    const char **next_flag; /* room for one more */
    kiln__names headers;    /* the options', once one is asked for */
} reader;

static const char *find_header(void *context, const char *name) {
    reader *r = context;
    for (const kiln_file *file = r->headers.count ? NULL : r->options.headers; file && file->name; file++)
        if (!kiln__names_get(&r->headers, kiln__span_of(file->name)))
            kiln__names_put(r->arena, &r->headers, kiln__span_of(file->name), (void *)file);
    const kiln_file *found = kiln__names_get(&r->headers, kiln__span_of(name));
    if (found)
        return kiln__arena_copy(r->arena, bytes_of(found));
    return r->options.find_header ? r->options.find_header(r->options.user, name) : NULL;
}

/* `contents` is NUL-terminated. */
static kiln_status read_file(kiln__arena *arena, const kiln_file *file, size_t most, kiln__span *contents) {
    kiln__text text = {0};
    kiln_status status = file->data ? KILN_OK : kiln__file_read_up_to(file->name, most, &text);
    *contents = file->data ? bytes_of(file) : (kiln__span){kiln__text_string(&text), text.length};
    if (status == KILN_OK && !(contents->start = kiln__arena_copy(arena, *contents)))
        status = KILN_ERROR_MEMORY;
    kiln__text_free(&text);
    return status;
}

static kiln_status read_unit(reader *r, const kiln_file *file, kiln__unit *unit) {
    kiln__span text;
    if (read_file(r->arena, file, KILN__MAX_SOURCE_BYTES, &text))
        return kiln__last_status();
    if (strlen(text.start) + 1 < text.length)
        return kiln__fail(KILN_ERROR_FILE,
                          "%s holds NUL bytes: it is not text, or is UTF-16 and must be saved as UTF-8",
                          file->name);
    if (strncmp(text.start, KILN__UNCONTRACTED, strlen(KILN__UNCONTRACTED)) == 0)
        *r->next_flag = "--fmad=false";
    const char *slash = strrchr(file->name, '/');
    kiln__span folder = slash
                            ? (kiln__span){file->name, slash == file->name ? 1 : (size_t)(slash - file->name)}
                            : kiln__span_of(".");
    kiln__unit_request request = {
        .name = kiln__arena_copy(r->arena, kiln__span_of(file->name)),
        .text = text.start,
        .folder = file->data ? NULL : kiln__arena_copy(r->arena, folder),
        .include_dirs = r->options.include_dirs,
        .defines = r->options.defines,
        .toolkit_dirs = r->traits->toolkit_dirs,
        .embedded_dir = r->traits->embedded_dir,
        .prelude = r->traits->prelude,
        .find_header = find_header,
        .user = r,
        .replay = r->replay,
        .record = r->record,
    };
    r->replay = r->record = NULL; /* they are the main source's, and no linked one's */
    if (!request.name || (!file->data && !request.folder))
        return KILN_ERROR_MEMORY;
    return kiln__unit_build(r->arena, &request, unit);
}

/* Such a flag makes the compiler read files that the key does not cover. */
static bool reads_files(const char *flag) {
    static const char *const starts[] = {"-i", "--include", "--pre-include", "@", "-use-pch", "--use-pch"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(flag, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static const char **copy_list(kiln__arena *arena, const char *const *list, size_t room) {
    size_t count = kiln__list_length(list);
    const char **copy = KILN__NEW(arena, const char *, count + room + 1);
    if (copy && list)
        memcpy((void *)copy, (const void *)list, count * sizeof *list);
    return copy;
}

/* -D and -I join the options' own lists, so that kiln sees the same headers as the compiler. */
static kiln_status read_flags(reader *r, kiln__recipe *recipe) {
    size_t count = kiln__list_length(r->options.flags), kept = 0;
    const char **flags = copy_list(r->arena, NULL, count + 2); /* with -G and --fmad */
    const char **defines = copy_list(r->arena, r->options.defines, count);
    const char **dirs = copy_list(r->arena, r->options.include_dirs, count);
    if (!flags || !defines || !dirs)
        return KILN_ERROR_MEMORY;
    if (r->options.debug)
        flags[kept++] = "-G";
    for (const char *const *next = r->options.flags; next && *next;) {
        const char *flag = *next++;
        const char **list = strncmp(flag, "-D", 2) == 0 ? defines : strncmp(flag, "-I", 2) == 0 ? dirs : NULL;
        if (list && (flag[2] || *next)) {
            list[kiln__list_length(list)] = flag[2] ? flag + 2 + strspn(flag + 2, " =") : *next++;
            continue;
        }
        if (!(flags[kept++] = kiln__arena_copy(r->arena, kiln__span_of(flag))))
            return KILN_ERROR_MEMORY;
        recipe->cacheable &= !reads_files(flag);
    }
    r->options.defines = defines;
    r->options.include_dirs = dirs;
    recipe->flags = flags;
    r->next_flag = flags + kept;
    recipe->digest = add_strings(recipe->digest, kept, flags);
    return KILN_OK;
}

static void count_unit(kiln__recipe *recipe, const kiln__unit *unit) {
    recipe->cacheable &= unit->cacheable;
    recipe->digest = kiln__digest_add(recipe->digest, &unit->digest, sizeof unit->digest);
}

static bool is_compiled(const char *name) {
    static const char *const endings[] = {".ptx", ".cubin", ".fatbin", ".ltoir", ".o", ".a"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < sizeof endings / sizeof *endings; i++)
        if (strcmp(dot, endings[i]) == 0)
            return true;
    return false;
}

static kiln_status read_link(reader *r, const kiln_file *file, kiln__recipe *recipe, kiln__link_input *link) {
    if (!(link->name = kiln__arena_copy(r->arena, kiln__span_of(file->name))))
        return KILN_ERROR_MEMORY;
    recipe->digest = kiln__digest_add_string(recipe->digest, file->name);
    if (is_compiled(file->name)) {
        if (read_file(r->arena, file, KILN__MAX_BINARY_BYTES, &link->bytes))
            return kiln__last_status();
        recipe->digest = kiln__digest_add(recipe->digest, link->bytes.start, link->bytes.length);
        return KILN_OK;
    }
    kiln__unit *unit = KILN__NEW(r->arena, kiln__unit, 1);
    if (!unit || read_unit(r, file, unit))
        return kiln__last_status();
    link->unit = unit;
    count_unit(recipe, unit);
    return KILN_OK;
}

static kiln_status read_links(reader *r, kiln__recipe *recipe) {
    for (const kiln_file *file = r->options.link; file && file->name; file++) {
        if (!r->traits->links)
            return kiln__fail(KILN_ERROR_UNAVAILABLE,
                              "cannot link %s: %s has no linker; #include the source instead", file->name,
                              r->traits->model);
        if (!(recipe->links =
                  kiln__arena_grow(r->arena, recipe->links, recipe->link_count, sizeof *recipe->links)))
            return KILN_ERROR_MEMORY;
        kiln__link_input *link = &recipe->links[recipe->link_count++];
        *link = (kiln__link_input){0};
        if (read_link(r, file, recipe, link))
            return kiln__last_status();
    }
    return KILN_OK;
}

static kiln_status add_kernel(kiln__arena *arena, kiln__order *order, kiln__table *listed, const char *name) {
    kiln__text text = {0};
    const char *copy =
        kiln__name_normalize(name, &text) ? NULL : kiln__arena_copy(arena, kiln__span_of(text.data));
    kiln__text_free(&text);
    if (!copy)
        return kiln__last_status();
    kiln__digest key = kiln__digest_of(copy, strlen(copy));
    if (kiln__table_get(listed, key))
        return KILN_OK;
    order->names[order->kernel_count++] = copy;
    return kiln__table_put(listed, key, order);
}

static kiln_status list_names(kiln__arena *arena, kiln__order *order, size_t guessed,
                              const char *const *wanted) {
    const kiln__unit *unit = &order->recipe->unit;
    order->kernel_count = 0;
    if (!(order->names =
              KILN__NEW(arena, const char *, guessed + kiln__list_length(wanted) + unit->variable_count + 1)))
        return KILN_ERROR_MEMORY;
    kiln__table listed = {0};
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < guessed && !status; i++)
        status =
            add_kernel(arena, order, &listed,
                       i < unit->kernel_count ? unit->kernels[i] : unit->templates[i - unit->kernel_count]);
    order->guessed = order->kernel_count;
    for (; wanted && *wanted && !status; wanted++)
        status = add_kernel(arena, order, &listed, *wanted);
    kiln__table_free(&listed);
    order->name_count = order->kernel_count;
    for (size_t i = 0; i < unit->variable_count; i++)
        order->names[order->name_count++] = unit->variables[i];
    return status;
}

kiln_options kiln__options_of(const kiln_options *options) {
    kiln_options known;
    kiln__sized_copy_in(&known, sizeof known, options);
    return known;
}

static kiln_status read_order(reader r, const char *source, const char *path, kiln__order *order) {
    kiln__arena *arena = r.arena;
    const kiln__traits *traits = r.traits;
    if (!source && !path)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the source to compile is NULL");
    kiln_file file = {path ? path : r.options.name ? r.options.name : "source.cu", source, 0};
    kiln__recipe *recipe = KILN__NEW(arena, kiln__recipe, 1);
    if (!recipe)
        return KILN_ERROR_MEMORY;
    recipe->cacheable = true;
    recipe->digest =
        kiln__digest_add_string(kiln__digest_add_string(traits->compiler, kiln__build_id), traits->target);
    if (read_flags(&r, recipe) || read_unit(&r, &file, &recipe->unit) || read_links(&r, recipe))
        return kiln__last_status();
    count_unit(recipe, &recipe->unit);
    *order = (kiln__order){.recipe = recipe, .label = recipe->unit.name};
    return list_names(arena, order, recipe->unit.kernel_count, r.options.kernels);
}

kiln_status kiln__order_read(kiln__arena *arena, const kiln__traits *traits, const char *source,
                             const char *path, const kiln_options *options, kiln__order *order) {
    return read_order((reader){arena, traits, kiln__options_of(options), NULL, NULL, NULL, {0}}, source, path,
                      order);
}

kiln_status kiln__order_record(kiln__arena *arena, const char *path, const kiln_options *options,
                               kiln__snapshot *snapshot, kiln__order *order) {
    const kiln__traits any_device = {0};
    return read_order((reader){arena, &any_device, kiln__options_of(options), NULL, snapshot, NULL, {0}},
                      NULL, path, order);
}

kiln_status kiln__order_replay(kiln__arena *arena, const kiln__traits *traits, const kiln__snapshot *snapshot,
                               const kiln_options *options, kiln__order *order) {
    return read_order((reader){arena, traits, kiln__options_of(options), snapshot, NULL, NULL, {0}},
                      snapshot->files->text, snapshot->files->name, order);
}

kiln_status kiln__order_generated(kiln__arena *arena, kiln__arena *recipe_arena, const kiln__traits *traits,
                                  const char *source, const char *kernel, const char *label,
                                  kiln__order *order) {
    const kiln_options options = {.name = "generated.cu"};
    if (kiln__order_read(recipe_arena, traits, source, NULL, &options, order) ||
        kiln__order_narrow(arena, order, kernel) ||
        !(order->label = kiln__arena_copy(arena, kiln__span_of(label))))
        return kiln__last_status();
    order->name_count = order->kernel_count;
    return KILN_OK;
}

kiln_status kiln__order_narrow(kiln__arena *arena, kiln__order *order, const char *kernel) {
    return list_names(arena, order, 0, (const char *[]){kernel, NULL});
}

kiln_status kiln__order_widen(kiln__arena *arena, kiln__order *order, const char *const *kernels) {
    const kiln__unit *unit = &order->recipe->unit;
    return list_names(arena, order, unit->kernel_count + unit->template_count, kernels);
}

kiln__digest kiln__order_key(const kiln__order *order) {
    size_t counts[] = {order->kernel_count, order->guessed, order->signatures};
    kiln__digest key = kiln__digest_add(order->recipe->digest, counts, sizeof counts);
    return add_strings(add_strings(key, order->name_count, order->names), order->question_count,
                       order->questions);
}

/* ---- Compiling ---- */

static kiln_status make_build(kiln__arena *arena, const kiln__order *order, const char *kept,
                              kiln__build *build) {
    const char **names = KILN__NEW(arena, const char *, order->name_count + 1);
    const char **signatures = KILN__NEW(arena, const char *, order->kernel_count + 1);
    if (!names || !signatures)
        return KILN_ERROR_MEMORY;
    size_t count = 0, kernels = 0;
    for (size_t i = 0; i < order->name_count; i++) {
        if (!kept[i])
            continue;
        names[count++] = order->names[i];
        if (i < order->kernel_count && !(signatures[kernels++] = kiln__arena_printf(
                                             arena, "kiln__signature<decltype(&%s)>", order->names[i])))
            return KILN_ERROR_MEMORY;
    }
    const kiln__recipe *recipe = order->recipe;
    *build = (kiln__build){
        .unit = &recipe->unit,
        .flags = recipe->flags,
        .kernel_count = kernels,
        .kernels = names,
        .question_count = order->signatures ? kernels : order->question_count,
        .questions = order->signatures ? signatures : order->questions,
        .variable_count = count - kernels,
        .variables = names + kernels,
        .link_count = recipe->link_count,
        .links = recipe->links,
    };
    return KILN_OK;
}

/* Both compilers quote the line at fault, and kiln's own lines take each name's address. */
static bool blames(const char *log, const char *name) {
    size_t length = strlen(name);
    for (const char *at = log; (at = strchr(at, '&'));) {
        at += 1 + strspn(at + 1, "(: ");
        if (strncmp(at, name, length) == 0 && !kiln__is_word_byte(at[length]) && at[length] != '[')
            return true;
    }
    return false;
}

static bool drop_blamed(const kiln__order *order, const char *log, char *kept) {
    bool dropped = false;
    for (size_t i = 0; i < order->name_count; i++) {
        if (kept[i] && (i < order->guessed || i >= order->kernel_count) && blames(log, order->names[i])) {
            kept[i] = false;
            dropped = true;
        }
    }
    return dropped;
}

static kiln_status run_compiler(const kiln__order *order, kiln__compiler *compiler, void *context,
                                const char *kept, kiln__text *words) {
    kiln__arena arena = {0};
    kiln__build build;
    kiln_status status = make_build(&arena, order, kept, &build);
    if (status == KILN_OK) {
        double start = kiln__now();
        status = compiler(context, &build, words);
        kiln__log(KILN__LOG_COMPILE, "%s: %s in %d ms", order->label, status ? "failed" : "done",
                  (int)((kiln__now() - start) * 1e3));
    }
    kiln__arena_free(&arena);
    return status;
}

kiln_status kiln__order_compile(const kiln__order *order, kiln__compiler *compiler, void *context, char *kept,
                                kiln__text *log) {
    memset(kept, true, order->name_count);
    kiln__text words = {0};
    kiln_status status;
    do {
        kiln__text_free(&words);
        status = run_compiler(order, compiler, context, kept, &words);
    } while (status == KILN_ERROR_COMPILE && drop_blamed(order, kiln__text_string(&words), kept));
    kiln__diagnostics_format(&order->recipe->unit, kiln__text_string(&words), log);
    kiln__text_free(&words);
    if (status == KILN_ERROR_COMPILE && log->length)
        return kiln__fail(status, "%.*s", (int)log->length - (log->data[log->length - 1] == '\n'), log->data);
    return status ? status : kiln__text_status(log);
}
