/* Links a program with more source and with compiled files, through nvJitLink. Source is compiled to the
 * linker's own form, so that calls between files can be inlined. */
#include "backend/cuda/compiler.h"

#include <stdlib.h>
#include <string.h>

typedef struct linkage {
    kiln__cuda_job *job;
    kiln__nvjitlink functions;
    kiln__linker linker;
    unsigned result;
} linkage;

static unsigned input_type(const char *name) {
    static const struct {
        const char *ending;
        unsigned type;
    } types[] = {{".ptx", KILN__NVJITLINK_INPUT_PTX},
                 {".fatbin", KILN__NVJITLINK_INPUT_FATBIN},
                 {".ltoir", KILN__NVJITLINK_INPUT_LTOIR},
                 {".o", KILN__NVJITLINK_INPUT_OBJECT},
                 {".a", KILN__NVJITLINK_INPUT_LIBRARY}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strcmp(strrchr(name, '.'), types[i].ending) == 0)
            return types[i].type;
    return KILN__NVJITLINK_INPUT_CUBIN;
}

static kiln_status add_input(linkage *l, const kiln__link_input *input) {
    if (!input->unit) {
        unsigned type = input_type(input->name);
        size_t size =
            type == KILN__NVJITLINK_INPUT_PTX ? strlen(input->bytes.start) + 1 : input->bytes.length;
        l->result = l->functions.AddData(l->linker, type, input->bytes.start, size, input->name);
        return l->result
                   ? kiln__fail(KILN_ERROR_COMPILE,
                                "cannot link %s: it is damaged, or for another architecture", input->name)
                   : KILN_OK;
    }
    kiln__text code = {0};
    kiln_status status = kiln__cuda_compile_unit(l->job, input->unit, &code);
    if (status == KILN_OK)
        l->result =
            l->functions.AddData(l->linker, KILN__NVJITLINK_INPUT_LTOIR, code.data, code.length, input->name);
    kiln__text_free(&code);
    return status;
}

static void fetch_log(linkage *l, unsigned (*measure)(kiln__linker, size_t *),
                      unsigned (*get)(kiln__linker, char *)) {
    kiln__text words = {0};
    size_t size = 0;
    if (measure(l->linker, &size) == 0 && size && kiln__text_extend(&words, size) &&
        get(l->linker, words.data) == 0)
        kiln__text_add(l->job->log, words.data);
    kiln__text_free(&words);
}

static kiln_status link_all(linkage *l) {
    const kiln__build *build = l->job->build;
    kiln_status status = add_input(l, &(kiln__link_input){.name = build->unit->name, .unit = build->unit});
    for (size_t i = 0; i < build->link_count && !status && !l->result; i++)
        status = add_input(l, &build->links[i]);
    size_t size = 0;
    if (status || l->result || (l->result = l->functions.Complete(l->linker)) ||
        (l->result = l->functions.GetLinkedCubinSize(l->linker, &size)))
        return status;
    char *place = kiln__text_extend(&l->job->code, size);
    if (!place)
        return kiln__fail_memory();
    l->result = l->functions.GetLinkedCubin(l->linker, place);
    return KILN_OK;
}

/* NULL for another flag. Only a name that ends in '=' has a value. */
static const char *value_of(const char *flag, const char *name) {
    flag += strspn(flag, "-");
    if (strncmp(flag, name, strlen(name)) != 0)
        return NULL;
    const char *value = flag + strlen(name);
    if (*value && value[-1] != '=')
        return NULL;
    return strcmp(value, "true") == 0 ? "1" : strcmp(value, "false") == 0 ? "0" : value;
}

/* The code is made at the link, so NVRTC's flags for it must be given again, in the linker's spelling. The
 * linker refuses a setting that comes twice, and the earlier row wins. */
static void add_flags(kiln__text *options, const char *const *given) {
    static const struct {
        const char *name, *option;
    } flags[] = {{"fmad=", "-fma="},
                 {"ftz=", "-ftz="},
                 {"prec-div=", "-prec-div="},
                 {"prec-sqrt=", "-prec-sqrt="},
                 {"maxrregcount=", "-maxrregcount="},
                 {"ptxas-options=", "-Xptxas="},
                 {"Xptxas=", "-Xptxas="},
                 {"use_fast_math", "-ftz=1"},
                 {"use_fast_math", "-prec-div=0"},
                 {"use_fast_math", "-prec-sqrt=0"},
                 {"G", "-g"},
                 {"device-debug", "-g"}};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        const char *option = flags[i].option;
        for (const char *const *flag = given; flag && *flag; flag++) {
            const char *value = value_of(*flag, flags[i].name);
            bool repeats =
                strcmp(option, "-Xptxas=") != 0 &&
                memmem(kiln__text_string(options), options->length, option, strcspn(option, "=") + 1);
            if (value && !repeats)
                kiln__text_printf(options, "%s%s%c", option, value, '\0');
        }
    }
}

static kiln_status create_linker(linkage *l) {
    const kiln__cuda_job *job = l->job;
    kiln__text options = {0};
    kiln__text_printf(&options, "%s%c-lto%c-lineinfo%c", job->arch_option, '\0', '\0', '\0');
    if (job->nvrtc.version >= 1209)
        kiln__text_printf(&options, "-no-cache%c", '\0');
    if (job->inspecting)
        kiln__text_printf(&options, "-Xptxas=-v%c", '\0');
    add_flags(&options, job->build->flags);
    const char **list = options.failed ? NULL : calloc(options.length, sizeof *list);
    uint32_t count = 0;
    for (size_t at = 0; list && at < options.length; at += strlen(options.data + at) + 1)
        list[count++] = options.data + at;
    if (list)
        l->result = l->functions.Create(&l->linker, count, list);
    free((void *)list);
    kiln__text_free(&options);
    return count ? KILN_OK : kiln__fail_memory();
}

kiln_status kiln__cuda_link(kiln__cuda_job *job) {
    linkage l = {.job = job};
    if (kiln__nvjitlink_load(&job->compiler->toolkit, &l.functions))
        return KILN_ERROR_UNAVAILABLE;
    kiln_status status = create_linker(&l);
    if (status == KILN_OK && !l.result)
        status = link_all(&l);
    if (l.linker) {
        fetch_log(&l, l.functions.GetErrorLogSize, l.functions.GetErrorLog);
        if (job->inspecting)
            fetch_log(&l, l.functions.GetInfoLogSize, l.functions.GetInfoLog);
        l.functions.Destroy(&l.linker);
    }
    if (status == KILN_OK && l.result)
        return kiln__fail(KILN_ERROR_COMPILE, "cannot link %s (nvJitLink error %u)", job->build->unit->name,
                          l.result);
    return status;
}
