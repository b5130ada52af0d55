/* Numbers on the command line. The command never sets a locale, so the C library reads them as C writes them.
 */
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static cli_number parse_integer(const char *text, kiln_arg *number) {
    bool negative = text[0] == '-';
    const char *digits = text + (negative || text[0] == '+');
    if (!isdigit((unsigned char)digits[0]))
        return CLI_NOT_A_NUMBER;
    /* A leading zero is padding, not octal. */
    int base = digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x' ? 16 : 10;
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, base);
    if (end[strspn(end, "uUlL")])
        return CLI_NOT_A_NUMBER;
    if (errno == ERANGE || (negative && magnitude > (uint64_t)INT64_MAX + 1))
        return CLI_OUT_OF_RANGE;
    if (negative && magnitude == 0)
        *number = (kiln_arg){.kind = KILN_ARG_REAL, .as.real = -0.0};
    else if (negative)
        *number = (kiln_arg){.kind = KILN_ARG_SIGNED, .as.i = -(int64_t)(magnitude - 1) - 1};
    else
        *number = (kiln_arg){.kind = KILN_ARG_UNSIGNED, .as.u = magnitude};
    return CLI_NUMBER;
}

static cli_number parse_real(const char *text, kiln_arg *number) {
    char *end;
    errno = 0;
    double value = strtod(text, &end);
    if (end > text && (!strcmp(end, "f") || !strcmp(end, "F")))
        value = strtof(text, NULL);
    else if (end == text || *end)
        return CLI_NOT_A_NUMBER;
    *number = (kiln_arg){.kind = KILN_ARG_REAL, .as.real = value};
    return errno == ERANGE && isinf(value) ? CLI_OUT_OF_RANGE : CLI_NUMBER;
}

cli_number cli_parse_number(const char *text, kiln_arg *number) {
    if (!strcmp(text, "true") || !strcmp(text, "false"))
        text = text[0] == 't' ? "1" : "0";
    cli_number integer = parse_integer(text, number);
    return integer != CLI_NOT_A_NUMBER ? integer : parse_real(text, number);
}

int cli_parse_counts(kiln__span text, int most, int64_t *counts) {
    const char *next = text.start, *end = text.start + text.length;
    int count = 0;
    while ((next += strspn(next, " ")) < end) {
        if (count == most || !isdigit((unsigned char)*next))
            return -1;
        /* "1,000" is a thousand to some people, and must not quietly launch 1 by 0 threads. */
        if (count > 0 && next[0] == '0' && isdigit((unsigned char)next[1]))
            return -1;
        char *after;
        errno = 0;
        counts[count++] = strtoll(next, &after, 10);
        next = after + strspn(after, " ");
        if (errno == ERANGE || (next < end && *next++ != ','))
            return -1;
    }
    return count;
}

int cli_parse_dim(const char *option, const char *text, kiln_dim *dim) {
    int64_t counts[] = {1, 1, 1};
    if (!text)
        return CLI_OK;
    if (cli_parse_counts(kiln__span_of(text), 3, counts) < 1)
        return cli_usage_error("%s takes X, X,Y or X,Y,Z in plain digits, not '%s'", option, text);
    *dim = KILN_DIM(counts[0], counts[1], counts[2]);
    return CLI_OK;
}

int cli_parse_block(const char *const *options, kiln_grid *grid) {
    int64_t shared = 0;
    if (options[CLI_SHARED] && cli_parse_counts(kiln__span_of(options[CLI_SHARED]), 1, &shared) != 1)
        return cli_usage_error("--shared takes a number of bytes, not '%s'", options[CLI_SHARED]);
    *grid = KILN_GRID(.shared = (size_t)shared);
    return cli_parse_dim("--block", options[CLI_BLOCK], &grid->block);
}
