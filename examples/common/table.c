#include "table.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_FIELDS = 4096 };

typedef struct reader {
    const char *path;
    int64_t line;
    char separator; /* a space stands for any run of blanks */
    int count;
    char *fields[MOST_FIELDS];
    int width; /* the first row's count, which says what each column is */
    bool is_label[MOST_FIELDS];
    bool has_index, has_points, has_commas;
} reader;

char *read_text(const char *path) {
    pause_clock();
    FILE *file = fopen(path, "rb");
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = file ? getdelim(&text, &capacity, 0, file) : -1;
    if (length < 0)
        die("cannot read %s: %s", path, file && feof(file) ? "it is empty" : strerror(errno));
    if (!text[length - 1])
        die("%s is not UTF-8 text: unpack it, or save it as UTF-8", path);
    fclose(file);
    if (!strncmp(text, "\xEF\xBB\xBF", 3))
        memmove(text, text + 3, length - 2);
    resume_clock();
    return text;
}

/* Ends the line at `*rest`, and moves that on to the next one, or to NULL. */
static char *cut_line(char **rest) {
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
    *end = 0;
    return line;
}

/* A spreadsheet's error is no comment, though it starts like one. */
static bool is_comment(const char *line) {
    static const char *const errors[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
    line += strspn(line, " \t");
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (!strncmp(line, errors[i], strlen(errors[i])))
            return false;
    return *line == '#' || *line == '%';
}

/* Cuts the line into fields, without their quotes and the blanks round them, and drops empty ones at the end.
 */
static void split(reader *r, char *at) {
    const char *stops = r->separator == ' ' ? " \t" : (char[]){r->separator, 0};
    r->count = 0;
    for (bool more = true; more;) {
        if (r->count == MOST_FIELDS)
            die("%s:%" PRId64 ": there are more than %d fields", r->path, r->line, MOST_FIELDS);
        char *field = at += strspn(at, *stops == '\t' ? " " : " \t");
        for (char *closing; *at == '"' && (closing = strchr(at + 1, '"'));)
            at = closing + 1;
        char *end = at += strcspn(at, stops);
        more = *at++;
        while (end > field && strchr(" \t\"", end[-1]))
            end--;
        *end = 0;
        r->fields[r->count++] = field + strspn(field, " \t\"");
    }
    while (r->count && !*r->fields[r->count - 1])
        r->count--;
}

static bool parse_number(reader *r, char *field, double *x) {
    char *comma = r->separator == ';' ? strchr(field, ',') : NULL, *end;
    if (comma)
        *comma = '.';
    *x = strtod(field, &end);
    if (comma)
        *comma = ',';
    return end > field && !*end;
}

/* A label has no digit at its start, so that a mistyped number is not taken for one. */
static bool is_label(const char *field) {
    field += strspn(field, "+-.");
    return *field && (*field < '0' || *field > '9');
}

static double number_at(reader *r, int i) {
    char *field = r->fields[i];
    double x;
    if (!parse_number(r, field, &x) || !isfinite(x))
        die("%s:%" PRId64 ": field %d is \"%.40s\", which is not a finite number%s", r->path, r->line, i + 1,
            field, strchr(field, ',') ? ": write it with a decimal point and no commas" : "");
    r->has_points |= r->separator == ';' && strchr(field, '.');
    r->has_commas |= r->separator == ';' && strchr(field, ',');
    if (r->has_points && r->has_commas)
        die("%s:%" PRId64 ": \"%.40s\": the file's numbers have both points and commas; keep to one", r->path,
            r->line, field);
    return x;
}

/* Takes the separator under which the line has the most numbers, and returns false if it has none. */
static bool find_separator(reader *r, const char *line) {
    size_t bytes = strlen(line) + 1;
    char *copy = resize(NULL, bytes, 1), best = 0;
    int best_score = 0;
    for (const char *candidate = ";,\t "; *candidate; candidate++) {
        if (*candidate != ' ' && !strchr(line, *candidate))
            continue;
        r->separator = *candidate;
        split(r, memcpy(copy, line, bytes));
        int numbers = 0;
        bool has_gap = false;
        for (int i = 0; i < r->count; i++) {
            numbers += parse_number(r, r->fields[i], &(double){0});
            has_gap |= !*r->fields[i];
        }
        if (2 * numbers - has_gap > best_score) {
            best = *candidate;
            best_score = 2 * numbers - has_gap;
        }
    }
    free(copy);
    r->separator = best;
    return best;
}

/* The first row says which columns are labels. A header as wide names the others. */
static void find_columns(reader *r, char *header, table *t) {
    reader names = {.path = r->path, .separator = r->separator};
    if (header)
        split(&names, header);
    bool named = names.count == r->count;
    r->width = r->count;
    r->has_index = named && names.count && !*names.fields[0];
    t->names = resize(NULL, r->count, sizeof *t->names);
    for (int i = r->has_index; i < r->count; i++) {
        r->is_label[i] = is_label(r->fields[i]) && !parse_number(r, r->fields[i], &(double){0});
        t->has_early_label |= r->is_label[i] && t->columns < 2;
        if (!r->is_label[i])
            snprintf(t->names[t->columns++], sizeof *t->names, "%s", named ? names.fields[i] : "");
    }
    /* Between plain numbers, tabs may be there to align them. */
    if (r->separator == '\t' && r->has_index + t->columns == r->count)
        r->separator = ' ';
}

static void add_row(reader *r, table *t) {
    if (r->count != r->width)
        die("%s:%" PRId64 ": there are %d fields, and line %" PRId64 " has %d", r->path, r->line, r->count,
            t->lines[0], r->width);
    if (!(t->rows & (t->rows + 1))) {
        t->values = resize(t->values, 2 * (t->rows + 1), (t->columns + 1) * sizeof *t->values);
        t->lines = resize(t->lines, 2 * (t->rows + 1), sizeof *t->lines);
    }
    double *value = t->values + t->rows * t->columns, x;
    t->lines[t->rows++] = r->line;
    for (int i = r->has_index; i < r->count; i++)
        if (!r->is_label[i])
            *value++ = number_at(r, i);
        else if (parse_number(r, r->fields[i], &x))
            die("%s:%" PRId64 ": field %d is not a number, but on line %" PRId64 " it is", r->path,
                t->lines[0], i + 1, r->line);
}

table parse_table(const char *path, char *text) {
    pause_clock();
    reader r = {.path = path};
    table t = {0};
    for (char *rest = text, *header = NULL; rest;) {
        char *line = cut_line(&rest);
        r.line++;
        if (is_comment(line) || !line[strspn(line, " \t,;\"")])
            continue;
        if (!t.rows && !find_separator(&r, line)) {
            header = line;
            continue;
        }
        split(&r, line);
        if (!t.rows)
            find_columns(&r, header, &t);
        add_row(&r, &t);
    }
    if (!t.columns)
        die("%s has no numbers", path);
    free(text);
    resume_clock();
    return t;
}

table read_table(const char *path) { return parse_table(path, read_text(path)); }

void free_table(table *t) {
    free(t->values);
    free(t->lines);
    free(t->names);
}

int find_column(const table *t, const char *const *names) {
    for (int column = 0; column < t->columns; column++)
        for (const char *const *name = names; *name; name++)
            if (!strcasecmp(t->names[column], *name))
                return column;
    return -1;
}

void require_whole(const table *t, const char *path, int64_t row, int64_t column, int64_t least,
                   int64_t most) {
    double x = t->values[row * t->columns + column];
    if (x < (double)least || x > (double)most || x != floor(x))
        die("%s:%" PRId64 ": %.15g is not a whole number from %" PRId64 " to %" PRId64, path, t->lines[row],
            x, least, most);
}

kiln_array *upload_table(kiln_device *dev, const table *t) {
    return kiln_upload(dev, "double", KILN_SHAPE(t->rows, t->columns), t->values,
                       t->rows * t->columns * sizeof *t->values);
}
