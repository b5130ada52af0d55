/* Reads the command line and starts a command. Also what all commands share: messages and saving. */
#include "cli.h"

#include "base/log.h"
#include "base/signals.h"
#include "base/system.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "usage: kiln run FILE KERNEL [--threads X,Y,Z | --blocks X,Y,Z --block X,Y,Z] [--shared BYTES]\n"
    "                [-I DIR] [-D NAME=VALUE] [--device NAME] [--check] [--debug] [--time] ARG...\n"
    "       kiln compile FILE [KERNEL...] [--arch sm_90|cpu] [--emit "
    "stats|source|ptx|sass|assembly|cubin|bundle]\n"
    "                [--block X,Y,Z] [--shared BYTES] [-I DIR] [-D NAME=VALUE] [-o FILE]\n"
    "       kiln embed FILE [KERNEL...] [--arch sm_90] [--name NAME] [--depfile FILE]\n"
    "                [-I DIR] [-D NAME=VALUE] [-o FILE]\n"
    "       kiln devices\n"
    "       kiln cache info|prune|clear\n"
    "       kiln --help | --version\n"
    "\n"
    "Each ARG goes to one of the kernel's parameters:\n"
    "  2.5, -1              a number\n"
    "  in.npy               an array\n"
    "  out.npy=in.npy       an array that starts as in.npy, and is saved afterwards\n"
    "  out.npy=float[64,3]  an array that starts as zeros, and is saved afterwards\n"
    "\n"
    "Without a grid, one thread runs for each element of the largest array.\n"
    "A bundle holds a source, its headers, and code for each --arch. 'embed' writes one as a C array.\n"
    "Exit status: 0, 1 for a failure, 2 for wrong usage.\n";

/* ---- Shared by the commands ---- */

int cli_usage_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    cli_progress_hide();
    fputs("kiln: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\nSee 'kiln --help' for usage.\n", stderr);
    va_end(args);
    return CLI_USAGE;
}

int cli_failure(void) {
    const char *message = kiln_error();
    cli_progress_hide();
    fprintf(stderr, "kiln: %s%s", message, *message && message[strlen(message) - 1] == '\n' ? "" : "\n");
    return CLI_FAILURE;
}

const char *cli_resolve_output(const cli_request *request, const char *path) {
    char *place = kiln__output_resolve(path);
    char *source = kiln__path_real(request->words[0]);
    const char *kept = NULL;
    if (place && source && !strcmp(place, source))
        kiln__fail(KILN_ERROR_ARGUMENT, "the output %s would overwrite the source file", path);
    else if (place)
        kept = kiln__arena_copy(request->arena, kiln__span_of(place));
    free(place);
    free(source);
    return kept;
}

kiln_status cli_save(size_t count, const kiln__output *outputs) {
    bool to_terminal = false;
    cli_progress_hide();
    /* A failure to print must come before the outputs change, not after. */
    if (fflush(stdout) != 0)
        return kiln__fail_file("write", "the standard output");
    kiln__interrupts_hold();
    for (size_t i = 0; i < count; i++)
        to_terminal |= strncmp(outputs[i].path, "/dev/", 5) == 0;
    if (count && !to_terminal)
        cli_progress("saving", outputs->path);
    kiln_status status = kiln__outputs_replace(count, outputs);
    cli_progress_hide();
    kiln__interrupts_resume();
    return status;
}

/* ---- The command line ---- */

#define BIT(option) (1U << (option))
#define SOURCE_OPTIONS (BIT(CLI_INCLUDE) | BIT(CLI_DEFINE))

typedef struct command {
    const char *name;
    int (*carry_out)(const cli_request *request);
    unsigned options;
    size_t fewest_words, most_words;
    const char *words;
} command;

static const command commands[] = {
    {"run", cli_run,
     SOURCE_OPTIONS | BIT(CLI_THREADS) | BIT(CLI_BLOCKS) | BIT(CLI_BLOCK) | BIT(CLI_SHARED) |
         BIT(CLI_DEVICE) | BIT(CLI_CHECK) | BIT(CLI_DEBUG) | BIT(CLI_TIME),
     2, SIZE_MAX, "a source file and a kernel's name"},
    {"compile", cli_compile,
     SOURCE_OPTIONS | BIT(CLI_ARCH) | BIT(CLI_EMIT) | BIT(CLI_OUTPUT) | BIT(CLI_BLOCK) | BIT(CLI_SHARED), 1,
     SIZE_MAX, "a source file"},
    {"embed", cli_embed, SOURCE_OPTIONS | BIT(CLI_ARCH) | BIT(CLI_NAME) | BIT(CLI_DEPFILE) | BIT(CLI_OUTPUT),
     1, SIZE_MAX, "a source file"},
    {"devices", cli_devices, 0, 0, 0, "no arguments"},
    {"cache", cli_cache, 0, 1, 1, "one of info, prune and clear"},
};

/* In the order of cli_option. */
static const struct option long_options[CLI_OPTION_COUNT + 1] = {
    {"threads", required_argument, NULL, 't'}, {"blocks", required_argument, NULL, 'g'},
    {"block", required_argument, NULL, 'b'},   {"shared", required_argument, NULL, 's'},
    {"device", required_argument, NULL, 'd'},  {"check", no_argument, NULL, 'c'},
    {"debug", no_argument, NULL, 'G'},         {"time", no_argument, NULL, 'T'},
    {"arch", required_argument, NULL, 'a'},    {"emit", required_argument, NULL, 'e'},
    {"name", required_argument, NULL, 'n'},    {"depfile", required_argument, NULL, 'M'},
    {"output", required_argument, NULL, 'o'},  {"include", required_argument, NULL, 'I'},
    {"define", required_argument, NULL, 'D'},  {"help", no_argument, NULL, 'h'},
};

static void append(const char **list, const char *item) {
    while (*list)
        list++;
    *list = item;
}

static bool is_option(const char *word) {
    kiln_arg number;
    return word[0] == '-' && word[1] && cli_parse_number(word, &number) == CLI_NOT_A_NUMBER;
}

static int read_option(const command *chosen, int argc, char **argv, cli_request *request) {
    const char *word = argv[optind];
    int letter = getopt_long(argc, argv, "+:I:D:o:h", long_options, NULL);
    if (letter == ':')
        return cli_usage_error("%s needs a value", word);
    unsigned option = 0;
    while (option < CLI_OPTION_COUNT && long_options[option].val != letter)
        option++;
    if (option == CLI_OPTION_COUNT || !((chosen->options | BIT(CLI_HELP)) & BIT(option)))
        return cli_usage_error("'kiln %s' has no option %s", chosen->name, word);
    request->options[option] = optarg ? optarg : "";
    if (BIT(option) & SOURCE_OPTIONS)
        append(option == CLI_INCLUDE ? request->include_dirs : request->defines, optarg);
    if (option == CLI_ARCH)
        append(request->archs, optarg);
    return CLI_OK;
}

static int start(const command *chosen, int argc, char **argv, kiln__arena *arena) {
    cli_request request = {.arena = arena,
                           .include_dirs = KILN__NEW(arena, const char *, argc),
                           .defines = KILN__NEW(arena, const char *, argc),
                           .archs = KILN__NEW(arena, const char *, argc),
                           .words = KILN__NEW(arena, const char *, argc)};
    /* Words are taken here, so that getopt never sees a negative number. */
    bool options_ended = false;
    while (optind < argc) {
        if (options_ended || !is_option(argv[optind])) {
            request.words[request.word_count++] = argv[optind++];
        } else if (!strcmp(argv[optind], "--")) {
            options_ended = true;
            optind++;
        } else if (read_option(chosen, argc, argv, &request) != CLI_OK) {
            return CLI_USAGE;
        }
    }
    if (request.options[CLI_HELP]) {
        fputs(help, stdout);
        return CLI_OK;
    }
    if (request.word_count < chosen->fewest_words || request.word_count > chosen->most_words)
        return cli_usage_error("'kiln %s' takes %s", chosen->name, chosen->words);
    kiln__log_configure();
    cli_progress_begin();
    return chosen->carry_out(&request);
}

static int dispatch(int argc, char **argv, kiln__arena *arena) {
    if (argc < 2) {
        fputs(help, stderr);
        return CLI_USAGE;
    }
    const char *name = argv[1];
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (!strcmp(name, commands[i].name))
            return start(&commands[i], argc - 1, argv + 1, arena);
    if (!strcmp(name, "--version"))
        puts("kiln " KILN_VERSION);
    else if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help"))
        fputs(help, stdout);
    else
        return cli_usage_error("there is no command '%s'; use run, compile, embed, devices or cache", name);
    return CLI_OK;
}

int main(int argc, char **argv) {
    static jmp_buf out_of_memory;
    static kiln__arena arena = {.escape = &out_of_memory};
    if (setjmp(out_of_memory)) {
        cli_progress_end();
        return cli_failure();
    }
    int status = dispatch(argc, argv, &arena);
    cli_progress_end();
    if (status == CLI_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        kiln__fail_file("write", "the standard output");
        status = cli_failure();
    }
    kiln__arena_free(&arena);
    return status;
}
