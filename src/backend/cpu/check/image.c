/* A checked module's variables come from its table of symbols. Its lines come from addr2line, which is
 * installed with the linker. */
#include "backend/cpu/check/check.h"

#include "backend/fault.h"
#include "base/embedded.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>

/* "_ZZ6kernelPfE4tile" and "_ZN2ns4tileE" give "tile": the last name that is spelled out with its length. */
static kiln__span plain_name(const char *symbol) {
    kiln__span name = {symbol, strcspn(symbol, ".")};
    const char *end = symbol + name.length;
    for (const char *at = symbol + 2; strncmp(symbol, "_Z", 2) == 0 && at < end; at++) {
        char *start = NULL;
        size_t length = isdigit((unsigned char)*at) && at[-1] != '_' ? strtoul(at, &start, 10) : 0;
        if (length && length <= (size_t)(end - start) &&
            (start + length == end || strchr("E_", start[length])))
            name = (kiln__span){start, length};
    }
    return name;
}

static void add_symbol(kiln__checked_image *image, const Elf64_Sym *symbol, const char *name, bool writable) {
    kiln__object object = {symbol->st_value, symbol->st_size, KILN__SHARED_SPACE, plain_name(name), 0};
    if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS) {
        if (object.start + object.bytes > image->thread_bytes)
            image->thread_bytes = object.start + object.bytes;
        if (strstr(name, "kiln__shared_end"))
            image->shared_end = object.start;
    } else if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && writable) {
        object.space = KILN__GLOBAL_SPACE;
    } else {
        return;
    }
    KILN__APPEND(&image->arena, image->objects, image->object_count, object);
}

/* All of a section of constants may be read, since literals have no symbols. */
static bool holds_variables(const Elf64_Shdr *section, const char *name) {
    return section->sh_flags & SHF_WRITE && !strstr(name, ".rel.ro");
}

static kiln_status read_symbols(kiln__arena *arena, void *context) {
    kiln__checked_image *image = context;
    const char *file =
        memcpy(KILN__NEW(arena, uint64_t, image->file.length / 8 + 1), image->file.start, image->file.length);
    image->file.start = file;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
    const char *titles = file + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++) {
        bool loaded = s->sh_flags & SHF_ALLOC && !(s->sh_flags & SHF_TLS);
        if (loaded && s->sh_addr + s->sh_size > image->bytes)
            image->bytes = s->sh_addr + s->sh_size;
        if (loaded && strstr(titles + s->sh_name, ".ro"))
            KILN__APPEND(
                arena, image->objects, image->object_count,
                (kiln__object){.start = s->sh_addr, .bytes = s->sh_size, .space = KILN__OTHER_SPACE});
        if (s->sh_type != SHT_SYMTAB)
            continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(file + s->sh_offset);
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + s->sh_size / sizeof *symbol; symbol++) {
            if (!symbol->st_size || symbol->st_shndx >= header->e_shnum)
                continue;
            const char *name = file + sections[s->sh_link].sh_offset + symbol->st_name;
            const Elf64_Shdr *home = &sections[symbol->st_shndx];
            add_symbol(image, symbol, name, holds_variables(home, titles + home->sh_name));
            if (strcmp(name, "kiln__module") == 0)
                image->base = (uintptr_t)image->exports - symbol->st_value;
        }
    }
    return image->base
               ? KILN_OK
               : kiln__fail(KILN_ERROR_COMPILE, "KILN_CHECK needs symbols, which a flag has stripped");
}

kiln__checked_image *kiln__checked_image_read(kiln__span file, const kiln__cpu_exports *exports) {
    kiln__checked_image *image = calloc(1, sizeof *image);
    if (!image) {
        kiln__fail_memory();
        return NULL;
    }
    image->file = file;
    image->exports = exports;
    if (kiln__guarded(&image->arena, read_symbols, image)) {
        kiln__checked_image_free(image);
        return NULL;
    }
    size_t kept = 0;
    for (kiln__object *object = image->objects; object < image->objects + image->object_count; object++) {
        object->start += object->space == KILN__SHARED_SPACE ? 0 : image->base;
        if (object->space != KILN__SHARED_SPACE || object->start < image->shared_end)
            image->objects[kept++] = *object;
    }
    image->object_count = kept;
    return image;
}

void kiln__checked_image_free(kiln__checked_image *image) {
    if (image)
        kiln__arena_free(&image->arena);
    free(image);
}

/* ---- Lines ---- */

/* One "path:line" for each call, and for each function that was inlined into it. The first is for a function
 * of the prelude. */
static kiln_status list_lines(kiln__arena *arena, const kiln__checked_image *image,
                              const kiln__call_trace *trace, const char *tool, const char *folder,
                              kiln__text *lines) {
    const char *argv[KILN__TRACE_DEPTH + 6] = {
        tool, "-i", "-e", kiln__arena_printf(arena, "%s/unit.so", folder),
        kiln__arena_printf(arena, "%#zx", (uintptr_t)image->exports->kernels->attach - image->base)};
    for (size_t i = 0; i < KILN__TRACE_DEPTH && trace->calls[i]; i++)
        argv[5 + i] = kiln__arena_printf(arena, "%#x", trace->calls[i] - 1);
    int exit_code = 0;
    if (!argv[3] || kiln__file_publish(argv[3], 1, &image->file, true))
        return kiln__last_status();
    return kiln__process_run(argv, 120, lines, &exit_code);
}

static bool is_kilns(const char *file) {
    return kiln__embedded_find(file) || strcmp(file, "kiln") == 0 || strcmp(file, "generated.cu") == 0 ||
           strcmp(file, "fused kernel") == 0;
}

/* The tool puts the compiler's folder before each relative name, as the prelude's own line shows. */
static bool write_users_line(char *lines, kiln__text *out) {
    const char *prelude = lines ? strstr(lines, "kiln/cpu/core.cuh:") : NULL;
    if (!prelude)
        return false;
    const char *folder = prelude, *chosen = NULL;
    while (folder > lines && folder[-1] != '\n')
        folder--;
    size_t length = (size_t)(prelude - folder);
    long chosen_line = 0;
    char *rest = NULL;
    for (char *file = strtok_r(strchr(prelude, '\n'), "\n", &rest); file;
         file = strtok_r(NULL, "\n", &rest)) {
        char *colon = strrchr(file, ':');
        long line = colon ? strtol(colon + 1, NULL, 10) : 0;
        if (line <= 0)
            continue;
        *colon = '\0';
        file += strncmp(file, folder, length) == 0 ? length : 0;
        if (!chosen || (is_kilns(chosen) && !is_kilns(file)))
            chosen = file, chosen_line = line;
    }
    if (chosen)
        kiln__place_write(chosen, chosen_line, out);
    return chosen != NULL;
}

void kiln__trace_write(const kiln__checked_image *image, const kiln__call_trace *trace, kiln__text *out) {
    char *tool = kiln__path_of_program("addr2line");
    tool = tool ? tool : kiln__path_of_program("llvm-addr2line");
    char *folder = tool ? kiln__scratch_folder_new() : NULL;
    kiln__arena arena = {0};
    kiln__text lines = {0};
    if (!folder || list_lines(&arena, image, trace, tool, folder, &lines) ||
        !write_users_line(lines.data, out))
        kiln__text_add(out,
                       tool ? "an unknown line" : "an unknown line (addr2line, of binutils, is missing)");
    if (folder)
        kiln__scratch_folder_remove(folder);
    kiln__text_free(&lines);
    kiln__arena_free(&arena);
    free(folder);
    free(tool);
}
