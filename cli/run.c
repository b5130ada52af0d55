/* kiln run: one launch on .npy files. Whatever can be refused is refused before the launch, and the outputs
 * change only after all of them have been read back. */
#include "cli.h"

#include "array/interop/loading.h"
#include "base/signals.h"
#include "base/system.h"
#include "runtime/launch.h"
#include "runtime/parts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct argument {
    const char *input;  /* the file that it starts as, or NULL */
    const char *output; /* the file that it is saved to, or NULL */
    const char *type;   /* of the zeros that it starts as, or NULL */
    kiln_shape shape;
    size_t bytes;
    kiln__text header; /* of the output */
} argument;

typedef struct launch {
    const cli_request *request;
    size_t count;
    argument *arguments;
    kiln_arg *values;
    kiln_grid grid;
    kiln_device *dev;
    kiln_kernel *kernel;
} launch;

/* ---- The command line ---- */

static int parse_grid(const char *const *options, kiln_grid *grid) {
    if (options[CLI_THREADS] && (options[CLI_BLOCKS] || options[CLI_BLOCK]))
        return cli_usage_error("give either --threads, or --blocks and --block");
    if (!options[CLI_BLOCKS] != !options[CLI_BLOCK])
        return cli_usage_error("--blocks and --block go together");
    if (cli_parse_block(options, grid) || cli_parse_dim("--threads", options[CLI_THREADS], &grid->threads) ||
        cli_parse_dim("--blocks", options[CLI_BLOCKS], &grid->blocks))
        return CLI_USAGE;
    return CLI_OK;
}

static bool looks_like_file(const char *word) {
    const char *dot = strrchr(word, '.');
    return strchr(word, '/') || (dot && !strcasecmp(dot, ".npy")) || kiln__file_exists(word);
}

static int parse_start(kiln__arena *arena, const char *word, const char *start, argument *parsed) {
    if (looks_like_file(start)) {
        parsed->input = start;
        return CLI_OK;
    }
    const char *open = strchr(start, '['), *close = start + strlen(start) - 1;
    if (open && open > start && *close == ']') {
        kiln__span dims = {open + 1, (size_t)(close - open - 1)};
        parsed->type = kiln__arena_copy(arena, (kiln__span){start, (size_t)(open - start)});
        parsed->shape.rank = cli_parse_counts(dims, KILN_MAX_RANK, parsed->shape.dims);
        if (parsed->shape.rank >= 0)
            return CLI_OK;
    }
    return cli_usage_error(
        "in '%s', the output must start as a .npy file, or as a type with up to %d extents such "
        "as float[64,3]",
        word, KILN_MAX_RANK);
}

static int parse_argument(kiln__arena *arena, const char *word, argument *parsed, kiln_arg *value) {
    switch (cli_parse_number(word, value)) {
    case CLI_NUMBER: return CLI_OK;
    case CLI_OUT_OF_RANGE: return cli_usage_error("the number %s does not fit in 64 bits", word);
    case CLI_NOT_A_NUMBER: break;
    }
    /* A path may have an equals sign of its own, as in rate=0.1/x.npy. */
    const char *equals = strstr(word, ".npy=");
    equals = equals ? equals + strlen(".npy") : kiln__file_exists(word) ? NULL : strchr(word, '=');
    if (equals && equals > word) {
        parsed->output = kiln__arena_copy(arena, (kiln__span){word, (size_t)(equals - word)});
        return parse_start(arena, word, equals + 1, parsed);
    }
    if (!looks_like_file(word))
        return cli_usage_error("'%s' is not a number, in.npy, out.npy=in.npy or out.npy=float[64,3]", word);
    parsed->input = word;
    return CLI_OK;
}

static int resolve_outputs(const launch *run) {
    for (size_t i = 0; i < run->count; i++) {
        const char *given = run->arguments[i].output;
        if (!given)
            continue;
        const char *place = cli_resolve_output(run->request, given);
        if (!place)
            return cli_failure();
        for (size_t j = 0; j < i; j++)
            if (run->arguments[j].output && !strcmp(run->arguments[j].output, place) &&
                strcmp(place, "/dev/null") != 0)
                return cli_usage_error("arguments %zu and %zu are both saved to %s", j + 1, i + 1, given);
        run->arguments[i].output = place;
    }
    return CLI_OK;
}

/* ---- Arrays ---- */

static int64_t element_count(const kiln_shape *shape) {
    uint64_t count = 1; /* may wrap on its way to a zero extent */
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (uint64_t)shape->dims[axis];
    return (int64_t)count;
}

static bool fits(const launch *run, size_t position, const char *type_name, int rank) {
    const kiln__type *type = kiln__type_find(run->dev, type_name);
    kiln__array_use use;
    return type && kiln__kernel_check_array(run->kernel, position, type, rank, &use) == KILN_OK;
}

/* Where the parameter wants a vector type, the file's last axis holds the lanes. */
static void gather_lanes(const launch *run, size_t position, kiln__npy *file) {
    static const char *const stems[][2] = {
        {"int8_t", "char"}, {"uint8_t", "uchar"}, {"int16_t", "short"},    {"uint16_t", "ushort"},
        {"int32_t", "int"}, {"uint32_t", "uint"}, {"int64_t", "longlong"}, {"uint64_t", "ulonglong"},
        {"half", "half"},   {"float", "float"},   {"double", "double"}};
    int rank = file->shape.rank;
    if (rank == 0 || file->shape.dims[rank - 1] > 4 || fits(run, position, file->type, rank))
        return;
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++) {
        if (strcmp(stems[i][0], file->type) != 0)
            continue;
        const char *vector =
            kiln__arena_printf(run->request->arena, "%s%d", stems[i][1], (int)file->shape.dims[rank - 1]);
        if (fits(run, position, vector, rank - 1)) {
            file->type = vector;
            file->shape.rank--;
        }
    }
}

static kiln_array *load(const launch *run, size_t position) {
    argument *arg = &run->arguments[position];
    kiln__npy file;
    cli_progress("reading", arg->input);
    kiln__npy_file *opened = kiln__npy_open(arg->input, &file);
    if (!opened)
        return NULL;
    kiln_array *array = NULL;
    if (!arg->output || kiln__npy_header(file.type, &file.shape, &arg->header) == KILN_OK) {
        gather_lanes(run, position, &file);
        arg->shape = file.shape;
        arg->bytes = file.bytes;
        array = kiln__npy_load(run->dev, opened, &file);
    }
    kiln__npy_close(opened);
    return array;
}

/* NumPy has no float4, so a vector type is saved as one more axis. */
static kiln_array *make_zeros(kiln_device *dev, argument *arg) {
    cli_progress("making", arg->output);
    kiln_array *array = kiln_zeros_v(dev, arg->type, &arg->shape);
    const kiln__type *type = array ? kiln__type_find(dev, arg->type) : NULL;
    if (!type)
        return NULL;
    arg->bytes = (size_t)element_count(&arg->shape) * type->size;
    kiln_shape saved = arg->shape;
    if (type->kind == KILN__VECTOR && saved.rank < KILN_MAX_RANK) {
        saved.dims[saved.rank++] = (int64_t)(type->size / type->leaf->size);
        type = type->leaf;
    }
    if (kiln__type_is_arithmetic(type))
        type = kiln__type_arithmetic(type->kind, type->size);
    return kiln__npy_header(type->name, &saved, &arg->header) == KILN_OK ? array : NULL;
}

static kiln_status make_arrays(launch *run) {
    int64_t largest = -1;
    for (size_t i = 0; i < run->count; i++) {
        argument *arg = &run->arguments[i];
        if (!arg->input && !arg->output)
            continue;
        kiln_array *array = arg->input ? load(run, i) : make_zeros(run->dev, arg);
        if (!array)
            return kiln__last_status();
        run->values[i] = (kiln_arg){.kind = KILN_ARG_ARRAY, .as.array = array};
        if (element_count(&arg->shape) > largest)
            largest = element_count(&arg->shape);
    }
    if (!run->request->options[CLI_THREADS] && !run->request->options[CLI_BLOCKS])
        run->grid.threads = KILN_DIM(largest < 0 ? 1 : largest);
    return KILN_OK;
}

static kiln_status print_profile(kiln_device *dev) {
    kiln_profile *profile = kiln_profile_stop(dev);
    if (!profile)
        return kiln__last_status();
    cli_progress_hide();
    fputs(profile->table, stdout);
    kiln_profile_free(profile);
    return KILN_OK;
}

/* The CPU device's memory is saved from where it lies. */
static const char *fetch(const launch *run, kiln_array *array, const argument *arg) {
    if (arg->bytes && run->dev->traits.host_memory)
        return kiln_borrow(array, KILN_READ, NULL);
    cli_progress("fetching", arg->output);
    void *data = kiln__arena_alloc(run->request->arena, arg->bytes, 1);
    return kiln_read(array, data, arg->bytes) == KILN_OK ? data : NULL;
}

static kiln_status save_outputs(const launch *run) {
    kiln__output *outputs = KILN__NEW(run->request->arena, kiln__output, run->count);
    size_t count = 0;
    for (size_t i = 0; i < run->count; i++) {
        const argument *arg = &run->arguments[i];
        if (!arg->output)
            continue;
        const char *data = fetch(run, run->values[i].as.array, arg);
        if (!data)
            return kiln__last_status();
        outputs[count++] =
            (kiln__output){arg->output, {arg->header.data, arg->header.length}, {data, arg->bytes}};
    }
    if (run->request->options[CLI_TIME] && print_profile(run->dev) != KILN_OK)
        return kiln__last_status();
    return cli_save(count, outputs);
}

/* ---- The launch ---- */

/* The user's headers are those that the unit has numbered. */
static bool may_print(const kiln_kernel *kernel) {
    const kiln__unit *unit = &kernel->part->order.recipe->unit;
    bool found = strstr(unit->text, "printf") != NULL;
    for (size_t i = 0; i < unit->header_count && !found; i++)
        found = isdigit((unsigned char)*unit->headers[i].name) && strstr(unit->headers[i].text, "printf");
    return found;
}

static bool launch_and_wait(const launch *run) {
    (may_print(run->kernel) ? cli_progress_once : cli_progress)("running", run->kernel->name);
    kiln__crashes_explain("kiln: the kernel crashed with a bad access to memory; --check gives the line\n");
    bool ran = kiln_launch_v(run->kernel, &run->grid, run->count, run->values) == KILN_OK &&
               kiln_wait(run->dev) == KILN_OK;
    kiln__crashes_explain(NULL);
    return ran;
}

static bool is_plain_kernel(const kiln__order *order, const char *name) {
    for (size_t i = 0; i < order->guessed; i++)
        if (!strcmp(order->names[i], name))
            return true;
    return false;
}

/* NVRTC compiles all of a file's plain kernels in any case, so on a GPU they share one cache entry. The CPU's
 * compiler takes time for each, and is asked only for the one that will run. */
static kiln_program *compile(kiln_device *dev, const char *path, const char *name,
                             const kiln_options *options) {
    kiln_program *program = kiln__program_new(dev, "kiln run");
    if (!program)
        return NULL;
    kiln__order *order = &program->first.order;
    kiln_status status = kiln__order_read(&program->arena, &dev->traits, NULL, path, options, order);
    if (status == KILN_OK && dev->traits.host_memory && is_plain_kernel(order, name))
        status = kiln__order_narrow(&program->arena, order, name);
    return kiln__program_begin(program, status);
}

static bool carry_out(launch *run) {
    const cli_request *request = run->request;
    const char *name = request->words[1];
    if (request->options[CLI_TIME] && kiln_profile_start(run->dev, NULL) != KILN_OK)
        return false;
    kiln_options options = {.include_dirs = request->include_dirs,
                            .defines = request->defines,
                            .kernels = (const char *[]){strchr(name, '<') ? name : NULL, NULL},
                            .debug = request->options[CLI_DEBUG] != NULL};
    cli_progress("compiling", request->words[0]);
    const char *path = request->words[0];
    kiln_program *program = cli_names_bundle(path) ? kiln_load_file(run->dev, path, &options)
                                                   : compile(run->dev, path, name, &options);
    run->kernel = kiln_kernel_get(program, name);
    if (!run->kernel)
        return false;
    cli_progress_hide();
    fputs(kiln_program_log(program), stderr);
    return kiln__kernel_check_count(run->kernel, run->count) == KILN_OK && make_arrays(run) == KILN_OK &&
           launch_and_wait(run) && save_outputs(run) == KILN_OK;
}

int cli_run(const cli_request *request) {
    launch run = {.request = request, .count = request->word_count - 2};
    run.arguments = KILN__NEW(request->arena, argument, run.count);
    run.values = KILN__NEW(request->arena, kiln_arg, run.count);
    int status = parse_grid(request->options, &run.grid);
    for (size_t i = 0; i < run.count && status == CLI_OK; i++)
        status = parse_argument(request->arena, request->words[i + 2], &run.arguments[i], &run.values[i]);
    if (status == CLI_OK)
        status = resolve_outputs(&run);
    if (status != CLI_OK)
        return status;

    if (request->options[CLI_CHECK])
        kiln__environment_set("KILN_CHECK", "1");
    cli_progress("starting", "the device");
    run.dev = kiln_open(request->options[CLI_DEVICE]);
    status = run.dev && carry_out(&run) ? CLI_OK : cli_failure();
    kiln_close(run.dev);
    for (size_t i = 0; i < run.count; i++)
        kiln__text_free(&run.arguments[i].header);
    return status;
}
