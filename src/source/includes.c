/* Finds headers. Every #include is followed, under any condition, so the unit holds whatever the compiler may
 * ask for; one that leads nowhere is left for the compiler to report if it matters. Each file gets one flat
 * name, however it was reached, and the #include is rewritten to it. */
#include "source/builder.h"

#include "base/embedded.h"
#include "base/system.h"

kiln__file *kiln__file_add(kiln__builder *builder, kiln__file file) {
    kiln__file *added = KILN__NEW(builder->arena, kiln__file, 1);
    *added = file;
    if (builder->last) {
        builder->last->next = added;
        builder->unit->header_count++;
        kiln__names_put(builder->arena, &builder->files, kiln__span_of(added->name), added);
    }
    builder->last = added;
    return added;
}

/* A name that kiln did not find loses its quotes, or NVRTC would look in the working folder, unseen. */
void kiln__include_point(kiln__builder *builder, kiln__token *t, kiln__span header, const kiln__file *file) {
    kiln__replace(
        builder->arena, t,
        file ? kiln__arena_printf(builder->arena, "\"%s\"", file->name)
             : kiln__arena_printf(builder->arena, "<%.*s>", (int)header.length - 2, header.start + 1));
}

kiln__file *kiln__include_target(const kiln__builder *builder, const kiln__token *t) {
    if (!t->edit || !t->edit->instead || *t->edit->instead != '"')
        return NULL;
    return kiln__names_get(&builder->files, (kiln__span){t->edit->instead + 1, strlen(t->edit->instead) - 2});
}

/* ---- Paths ---- */

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *folder_of(kiln__arena *arena, const char *path) {
    return kiln__arena_copy(arena, (kiln__span){path, (size_t)(base_name(path) - path)});
}

static char *join(kiln__arena *arena, const char *folder, const char *name) {
    kiln__writer path = {.arena = arena};
    kiln__write(&path, folder);
    if (path.length && folder[path.length - 1] != '/')
        kiln__write(&path, "/");
    kiln__write(&path, name);
    return path.data;
}

/* Takes "." and ".." out of a path that is not on a disk. */
static const char *tidy(char *path) {
    char *to = path;
    for (const char *from = path; *from;) {
        size_t length = strcspn(from, "/");
        length += from[length] == '/';
        if (strncmp(from, "../", 3) == 0 && to > path && (to - path < 3 || strncmp(to - 3, "../", 3) != 0)) {
            for (to--; to > path && to[-1] != '/';)
                to--;
        } else if (strncmp(from, "./", 2) != 0) {
            to = (char *)memmove(to, from, length) + length;
        }
        from += length;
    }
    *to = '\0';
    return path;
}

static char *flat_name(kiln__arena *arena, const char *path) {
    char *name = kiln__arena_copy(arena, kiln__span_of(path));
    for (char *p = name; *p; p++)
        if ((!kiln__is_word_byte(*p) && *p != '.') || (unsigned char)*p >= 128)
            *p = '-';
    return name;
}

/* ---- kiln's own headers ---- */

/* These are tidy enough to be searched by line, which is much quicker than cutting them into tokens. */
static void translate_embedded(kiln__builder *builder, kiln__file *file, const kiln__embedded *source) {
    static const char include[] = "#include ";
    kiln__writer out = {builder->arena, NULL, 0, source->length + 512};
    out.data = KILN__NEW(builder->arena, char, out.capacity);
    kiln__line_write(&out, 1, file->path);
    const char *done = source->text;
    for (const char *p = done; (p = strchr(p, '#')) != NULL; p++) {
        if ((p > source->text && p[-1] != '\n') || strncmp(p, include, sizeof include - 1) != 0)
            continue;
        const char *header = p + sizeof include - 1;
        if (*header != '"' && *header != '<')
            continue;
        size_t length = strcspn(header + 1, "\">") + 2;
        const kiln__file *found = kiln__include_find(builder, file, (kiln__span){header, length});
        if (!found)
            continue;
        kiln__write_span(&out, done, header);
        kiln__write(&out, "\"");
        kiln__write(&out, found->name);
        kiln__write(&out, "\"");
        done = header + length;
    }
    kiln__write_span(&out, done, source->text + source->length);
    file->text = out.data;
}

static kiln__file *find_embedded(kiln__builder *builder, const char *folder, const char *name) {
    const kiln__embedded *source = kiln__embedded_find(tidy(join(builder->arena, folder, name)));
    if (!source)
        return NULL;
    /* A standard header keeps its name, under which the toolkit's headers ask for it. */
    const char *own_folder = folder_of(builder->arena, source->path);
    const char *flat = strcmp(own_folder, "kiln/std/") == 0 ? base_name(source->path)
                                                            : flat_name(builder->arena, source->path);
    kiln__file *file = kiln__names_get(&builder->files, kiln__span_of(flat));
    if (!file) {
        file = kiln__file_add(
            builder,
            (kiln__file){.name = flat, .path = source->path, .folder = own_folder, .embedded = true});
        translate_embedded(builder, file, source);
    }
    return file;
}

/* ---- The user's headers ---- */

void kiln__file_record(kiln__builder *builder, kiln__file *file, const char *text) {
    kiln__snapshot *record = builder->request->record;
    if (!record)
        return;
    KILN__APPEND(builder->arena, record->files, record->file_count, (kiln__source_file){file->path, text});
    file->place = record->file_count;
}

void kiln__include_enter(kiln__builder *builder, const char *path) {
    if (builder->depth++ < KILN__MAX_INCLUDE_DEPTH)
        return;
    kiln__fail(KILN_ERROR_ARGUMENT, "%s: includes nest deeper than the limit of %d, at %s",
               builder->unit->name, KILN__MAX_INCLUDE_DEPTH, path);
    kiln__give_up(builder->arena);
}

static void check_limits(kiln__builder *builder, const char *path, const char *text) {
    const char *name = builder->unit->name;
    builder->source_bytes += strlen(text);
    if (builder->unit->header_count >= KILN__MAX_HEADERS)
        kiln__fail(KILN_ERROR_ARGUMENT, "%s includes more than the limit of %d headers", name,
                   KILN__MAX_HEADERS);
    else if (builder->source_bytes > KILN__MAX_SOURCE_BYTES)
        kiln__fail(KILN_ERROR_ARGUMENT, "%s with its headers is larger than the limit of %d MiB, at %s", name,
                   KILN__MAX_SOURCE_BYTES >> 20, path);
    else
        return;
    kiln__give_up(builder->arena);
}

static kiln__file *add_user_file(kiln__builder *builder, const char *identity, const char *path,
                                 const char *text, size_t place) {
    kiln__arena *arena = builder->arena;
    check_limits(builder, path, text);
    kiln__file file = {
        .name = kiln__arena_printf(arena, "%zu-%.64s", builder->unit->header_count,
                                   flat_name(arena, base_name(path))),
        .path = path,
        .folder = folder_of(arena, path),
        .from_memory = *identity != '/',
        .place = place,
        .tokens = kiln__admit(arena, path, text),
    };
    kiln__file *added = kiln__file_add(builder, file);
    kiln__names_put(arena, &builder->files, kiln__span_of(identity), added);
    kiln__file_record(builder, added, text);
    kiln__include_enter(builder, path);
    kiln__includes_follow(builder, added);
    builder->depth--;
    return added;
}

static const char *real_path(kiln__arena *arena, const char *path) {
    char *real = kiln__path_real(path);
    return real ? kiln__arena_take(arena, &(kiln__text){.data = real, .length = strlen(real)}) : NULL;
}

static const char *read_header(kiln__builder *builder, const char *path) {
    kiln__text contents = {0};
    kiln_status status = kiln__file_read_up_to(path, KILN__MAX_SOURCE_BYTES, &contents);
    if (status == KILN_OK && strlen(kiln__text_string(&contents)) != contents.length)
        status = kiln__fail(KILN_ERROR_FILE, "%s holds zero bytes: save it as UTF-8, not UTF-16", path);
    if (status != KILN_OK) {
        kiln__text_free(&contents);
        kiln__give_up(builder->arena);
    }
    return kiln__normalize(builder->arena, kiln__span_of(kiln__arena_take(builder->arena, &contents)));
}

static kiln__file *find_on_disk(kiln__builder *builder, const char *folder, const char *name) {
    const char *path = join(builder->arena, folder, name);
    const char *real = kiln__file_exists(path) ? real_path(builder->arena, path) : NULL;
    if (!real)
        return NULL;
    kiln__file *file = kiln__names_get(&builder->files, kiln__span_of(real));
    return file ? file : add_user_file(builder, real, path, read_header(builder, path), 0);
}

static kiln__file *find_in_memory(kiln__builder *builder, const char *folder, const char *name) {
    const kiln__unit_request *request = builder->request;
    if (!request->find_header)
        return NULL;
    const char *path = tidy(join(builder->arena, folder, name));
    const char *identity = kiln__arena_printf(builder->arena, "memory:%s", path);
    kiln__file *file = kiln__names_get(&builder->files, kiln__span_of(identity));
    if (file)
        return file;

    const char *text = request->find_header(request->user, path);
    if (!text)
        return NULL;
    return add_user_file(builder, identity, path, kiln__normalize(builder->arena, kiln__span_of(text)), 0);
}

static kiln__span include_key(kiln__arena *arena, size_t place, kiln__span header) {
    return kiln__span_of(kiln__arena_printf(arena, "%zu%.*s", place, KILN__SPAN(header)));
}

static kiln__file *find_in_snapshot(kiln__builder *builder, const kiln__file *from, kiln__span header) {
    kiln__arena *arena = builder->arena;
    const kiln__snapshot *replay = builder->request->replay;
    if (!replay)
        return NULL;
    for (size_t i = builder->replayed.count ? 0 : replay->include_count; i--;) {
        kiln__snapshot_include *include = &replay->includes[i];
        kiln__names_put(arena, &builder->replayed,
                        include_key(arena, include->from + 1, kiln__span_of(include->header)), include);
    }
    const kiln__snapshot_include *include =
        kiln__names_get(&builder->replayed, include_key(arena, from->place, header));
    if (!include)
        return NULL;
    const char *identity = kiln__arena_printf(arena, "snapshot:%zu", include->to);
    const kiln__source_file *kept = &replay->files[include->to];
    kiln__file *file = kiln__names_get(&builder->files, kiln__span_of(identity));
    return file ? file : add_user_file(builder, identity, kept->name, kept->text, include->to + 1);
}

/* ---- The search ---- */

static bool is_among(const char *name, const char *choices) {
    return kiln__is_any(&(kiln__token){.start = name, .length = (uint32_t)strlen(name)}, choices);
}

/* Headers that have nothing to add to a device, where the toolkit has none of that name. */
static bool is_built_in(const char *name) {
    return is_among(
        name,
        "assert.h cassert stdbool.h cstdbool stdalign.h iso646.h initializer_list new memory.h "
        "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h "
        "device_atomic_functions.h math_functions.h vector_types.h vector_functions.h builtin_types.h "
        "time.h ctime sys/time.h unistd.h errno.h cerrno ctype.h cctype stdarg.h iostream iomanip fstream "
        "sstream string vector map memory chrono random stdexcept thread unordered_map set omp.h getopt.h "
        "strings.h fcntl.h sys/stat.h locale.h setjmp.h signal.h threads.h pthread.h wchar.h wctype.h "
        "uchar.h fenv.h stdatomic.h");
}

static bool find_in_toolkit(kiln__builder *builder, const char *name) {
    for (const char *const *dir = builder->request->toolkit_dirs; dir && *dir; dir++) {
        kiln__digest identity;
        if (kiln__file_identity(join(builder->arena, *dir, name), &identity)) {
            builder->toolkit_digest = kiln__digest_add(builder->toolkit_digest, &identity, sizeof identity);
            builder->unit->uses_toolkit = true;
            builder->toolkit_halves |= !is_built_in(name) && !is_among(name, "math_constants.h cuComplex.h");
            return true;
        }
    }
    return false;
}

/* Build scripts name the toolkit's folders out of habit. Its headers are no user's C, and suit no CPU. */
static bool is_toolkit_folder(kiln__arena *arena, const char *folder) {
    return kiln__file_exists(join(arena, folder, "cuda_runtime_api.h")) ||
           kiln__file_exists(join(arena, folder, "../cuda_runtime_api.h"));
}

static kiln__file *find_users(kiln__builder *builder, const kiln__file *from, const char *name, bool quoted) {
    if (*name == '/')
        return find_on_disk(builder, "", name);
    kiln__file *file = NULL;
    if (quoted && from->folder)
        file = (from->from_memory ? find_in_memory : find_on_disk)(builder, from->folder, name);
    if (!file)
        file = find_in_memory(builder, "", name);
    for (const char *const *dir = builder->request->include_dirs; dir && *dir && !file; dir++)
        if (kiln__file_exists(join(builder->arena, *dir, name)) && !is_toolkit_folder(builder->arena, *dir))
            file = find_on_disk(builder, *dir, name);
    return file;
}

static kiln__file *find(kiln__builder *builder, const kiln__file *from, kiln__span header) {
    bool quoted = *header.start == '"';
    const char *name = kiln__arena_copy(builder->arena, (kiln__span){header.start + 1, header.length - 2});
    kiln__file *file = NULL;
    if (strncmp(name, "kiln/", 5) == 0)
        file = find_embedded(builder, "", name);
    if (!file && from)
        file = find_in_snapshot(builder, from, header);
    if (!file && from && !from->embedded)
        file = find_users(builder, from, name, quoted);
    if (!file && from && from->embedded && quoted)
        file = find_embedded(builder, from->folder, name);
    if (!file && builder->request->embedded_dir)
        file = find_embedded(builder, builder->request->embedded_dir, name);
    if (!file)
        file = find_embedded(builder, "kiln/std", name);
    if (file)
        return file;
    if (find_in_toolkit(builder, name))
        return find_embedded(builder, "kiln/cuda/for_nvrtc", name);
    file = find_embedded(builder, "kiln/std/toolkit", name);
    return file || !is_built_in(name) ? file : find_embedded(builder, "kiln/std", "built_in.h");
}

kiln__file *kiln__include_find(kiln__builder *builder, const kiln__file *from, kiln__span header) {
    kiln__mishaps before = kiln__mishaps_so_far();
    kiln__file *file = find(builder, from, header);
    if (kiln__search_status(before, kiln__arena_copy(builder->arena, header), false))
        kiln__give_up(builder->arena);
    kiln__snapshot *record = builder->request->record;
    if (!record || !from || !from->place || (file ? file->embedded : *header.start != '"'))
        return file;
    kiln__snapshot_include include = {from->place - 1, file ? file->place - 1 : 0,
                                      kiln__arena_copy(builder->arena, header)};
    if (file)
        KILN__APPEND(builder->arena, record->includes, record->include_count, include);
    else
        KILN__APPEND(builder->arena, record->missing, record->missing_count, include);
    return file;
}

void kiln__includes_follow(kiln__builder *builder, kiln__file *file) {
    for (kiln__token *t = file->tokens.first; t < file->tokens.end; t++) {
        if (t->kind != KILN__TOKEN_HEADER)
            continue;
        const kiln__file *found = kiln__include_find(builder, file, kiln__token_span(t));
        kiln__include_point(builder, t, kiln__token_span(t), found);
    }
}
