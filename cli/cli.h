/* The kiln command. main.c reads the command line into a request, and one function carries out each command.
 */
#ifndef KILN_CLI_H
#define KILN_CLI_H

#include "base/arena.h"
#include "base/outputs.h"

enum { CLI_OK, CLI_FAILURE, CLI_USAGE };

/* The value of each option that was given, or NULL. A switch's value is "". */
typedef enum cli_option {
    CLI_THREADS,
    CLI_BLOCKS,
    CLI_BLOCK,
    CLI_SHARED,
    CLI_DEVICE,
    CLI_CHECK,
    CLI_DEBUG,
    CLI_TIME,
    CLI_ARCH,
    CLI_EMIT,
    CLI_NAME,
    CLI_DEPFILE,
    CLI_OUTPUT,
    CLI_INCLUDE,
    CLI_DEFINE,
    CLI_HELP,
    CLI_OPTION_COUNT
} cli_option;

typedef struct cli_request {
    kiln__arena *arena; /* never returns NULL */
    const char *options[CLI_OPTION_COUNT];
    const char **include_dirs, **defines, **archs, **words; /* each ends with NULL */
    size_t word_count;
} cli_request;

/* Each returns the exit status. */
int cli_run(const cli_request *request);
int cli_compile(const cli_request *request);
int cli_bundle(const cli_request *request);
int cli_embed(const cli_request *request);
int cli_devices(const cli_request *request);
int cli_cache(const cli_request *request);

/* These print a message, or the library's last one, and return the exit status. */
int cli_usage_error(const char *format, ...) KILN__PRINTF(1);
int cli_failure(void);

/* Where an output will land. NULL, with a failure, if it cannot be written or is the source file. */
const char *cli_resolve_output(const cli_request *request, const char *path);

/* Writes all of the outputs or none, and lets no interrupt come between them. */
kiln_status cli_save(size_t count, const kiln__output *outputs);

/* Whether the file's name ends in ".bundle". */
bool cli_names_bundle(const char *path);

/* ---- progress.c ---- */

void cli_progress_begin(void);
void cli_progress_end(void);

/* What the command does from now on. Hide it before printing. */
void cli_progress(const char *verb, const char *object);
void cli_progress_hide(void);

/* For a task that may itself print: it gets one line, which stays. */
void cli_progress_once(const char *verb, const char *object);

/* ---- numbers.c ---- */

typedef enum cli_number { CLI_NOT_A_NUMBER, CLI_NUMBER, CLI_OUT_OF_RANGE } cli_number;
cli_number cli_parse_number(const char *text, kiln_arg *number);

/* Reads up to `most` counts with commas between them. Returns how many, or -1. */
int cli_parse_counts(kiln__span text, int most, int64_t *counts);

/* These return the exit status. `text` may be NULL. The second reads --block and --shared. */
int cli_parse_dim(const char *option, const char *text, kiln_dim *dim);
int cli_parse_block(const char *const *options, kiln_grid *grid);

#endif
