/* A file is a magic string, a version, a length, a Python dictionary of that length, and the elements.
 * Readers of this module see neither byte order nor Fortran order: both are undone here. */
#include "base/npy.h"

#include "base/outputs.h"
#include "base/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define HOST_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

enum { MAGIC_BYTES = 6, VERSION_END = 8, HEADER_ALIGNMENT = 64 };

typedef struct dtype {
    const char *code, *type;
    size_t size, word; /* a word is what byte order applies to */
} dtype;

static const dtype dtypes[] = {{"b1", "bool", 1, 1},     {"i1", "int8_t", 1, 1},    {"u1", "uint8_t", 1, 1},
                               {"i2", "int16_t", 2, 2},  {"u2", "uint16_t", 2, 2},  {"i4", "int32_t", 4, 4},
                               {"u4", "uint32_t", 4, 4}, {"i8", "int64_t", 8, 8},   {"u8", "uint64_t", 8, 8},
                               {"f2", "half", 2, 2},     {"f4", "float", 4, 4},     {"f8", "double", 8, 8},
                               {"c8", "float2", 8, 4},   {"c16", "double2", 16, 8}, {NULL, NULL, 0, 0}};

/* ---- The header ---- */

typedef struct parser {
    const char *next, *end;
} parser;

typedef struct description {
    kiln__span descr;
    bool structured, fortran_order;
    kiln_shape shape; /* its rank may be too high */
} description;

static void skip_blanks(parser *p) {
    while (p->next < p->end && *p->next && strchr(" \t\r\n", *p->next))
        p->next++;
}

static bool take(parser *p, const char *token) {
    skip_blanks(p);
    size_t length = strlen(token);
    if (length > (size_t)(p->end - p->next) || memcmp(p->next, token, length) != 0)
        return false;
    p->next += length;
    return true;
}

static bool take_string(parser *p, kiln__span *string) {
    if (!take(p, "'") && !take(p, "\""))
        return false;
    const char *close = memchr(p->next, p->next[-1], (size_t)(p->end - p->next));
    if (!close)
        return false;
    *string = (kiln__span){p->next, (size_t)(close - p->next)};
    p->next = close + 1;
    return true;
}

static bool take_extent(parser *p, int64_t *extent) {
    skip_blanks(p);
    const char *start = p->next;
    for (*extent = 0; p->next < p->end && *p->next >= '0' && *p->next <= '9'; p->next++)
        if (__builtin_mul_overflow(*extent, 10, extent) ||
            __builtin_add_overflow(*extent, *p->next - '0', extent))
            return false;
    bool found = p->next > start;
    take(p, "L"); /* Python 2 */
    return found;
}

static bool take_shape(parser *p, kiln_shape *shape) {
    if (!take(p, "("))
        return false;
    for (shape->rank = 0; !take(p, ")"); shape->rank++) {
        int64_t extent;
        if (!take_extent(p, &extent))
            return false;
        if (shape->rank < KILN_MAX_RANK)
            shape->dims[shape->rank] = extent;
        take(p, ",");
    }
    return true;
}

static bool take_description(parser *p, description *found) {
    bool has_descr = false, has_order = false, has_shape = false;
    if (!take(p, "{"))
        return false;
    while (!take(p, "}")) {
        kiln__span key;
        if (!take_string(p, &key) || !take(p, ":"))
            return false;
        bool understood = false;
        if (kiln__span_is(key, "descr")) {
            found->structured = take(p, "[");
            understood = has_descr = !found->structured && take_string(p, &found->descr);
        } else if (kiln__span_is(key, "fortran_order")) {
            found->fortran_order = take(p, "True");
            understood = has_order = found->fortran_order || take(p, "False");
        } else if (kiln__span_is(key, "shape")) {
            understood = has_shape = take_shape(p, &found->shape);
        }
        if (!understood)
            return false;
        take(p, ",");
    }
    return has_descr && has_order && has_shape;
}

static kiln_status refuse(const char *path, const char *problem) {
    return kiln__fail(KILN_ERROR_FILE, "%s %s", path, problem);
}

/* Reads the dictionary, and gives where the elements start. */
static kiln_status read_header(const kiln__reader *reader, kiln__text *dictionary, size_t *end) {
    static const char cut[] = "is cut short inside its .npy header";
    const char *path = reader->path;
    unsigned char bytes[VERSION_END + 4];
    if (kiln__reader_read(reader, 0, bytes, reader->size < sizeof bytes ? reader->size : sizeof bytes))
        return KILN_ERROR_FILE;
    if (reader->size == 0)
        return refuse(path, "is empty");
    if (reader->size >= 4 && !memcmp(bytes, "PK\3\4", 4))
        return refuse(path, "is a .npz archive; unzip it, or save one array with numpy.save");
    if (memcmp(bytes, MAGIC, reader->size < MAGIC_BYTES ? reader->size : MAGIC_BYTES) != 0)
        return refuse(path, "is not a .npy file; write one with numpy.save");
    if (reader->size < VERSION_END)
        return refuse(path, cut);
    int major = bytes[MAGIC_BYTES], minor = bytes[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return kiln__fail(KILN_ERROR_FILE, "%s has the unsupported .npy version %d.%d", path, major, minor);

    size_t start = VERSION_END + (major == 1 ? 2 : 4), length = 0;
    if (reader->size < start)
        return refuse(path, cut);
    for (size_t at = start; at-- > VERSION_END;)
        length = length << 8 | bytes[at];
    if (length > reader->size - start)
        return refuse(path, cut);
    *end = start + length;
    char *text = kiln__text_extend(dictionary, length);
    return text ? kiln__reader_read(reader, start, text, length) : kiln__fail_memory();
}

static const dtype *find_dtype(const char *path, kiln__span descr, bool *swapped) {
    kiln__span code = descr;
    *swapped = false;
    if (code.length > 0 && strchr("<>|=", code.start[0])) {
        *swapped = code.start[0] == (HOST_ORDER == '<' ? '>' : '<');
        code = (kiln__span){code.start + 1, code.length - 1};
    }
    for (const dtype *known = dtypes; known->code; known++)
        if (kiln__span_is(code, known->code))
            return known;
    kiln__fail(
        KILN_ERROR_FILE,
        "%s has the unsupported dtype '%.*s'; kiln reads bools, integers, and real or complex floats of "
        "up to 64 bits",
        path, KILN__SPAN(descr));
    return NULL;
}

/* ---- The elements ---- */

static bool count_bytes(const kiln_shape *shape, size_t size, size_t *bytes) {
    bool overflow = false, empty = false;
    *bytes = size;
    for (int axis = 0; axis < shape->rank; axis++) {
        overflow |= __builtin_mul_overflow(*bytes, shape->dims[axis], bytes);
        empty |= shape->dims[axis] == 0;
    }
    return empty || !overflow;
}

#define SWAP_ALL(bits)                                                                                       \
    for (uint##bits##_t *at = data; at < (uint##bits##_t *)data + bytes / word; at++)                        \
    *at = __builtin_bswap##bits(*at)

static void swap_words(void *data, size_t bytes, size_t word) {
    if (word == 2)
        SWAP_ALL(16);
    if (word == 4)
        SWAP_ALL(32);
    if (word == 8)
        SWAP_ALL(64);
}

/* Elements on their way from Fortran order. */
typedef struct box {
    char *to;
    const char *from;
    int64_t extents[KILN_MAX_RANK];
} box;

typedef struct reversal {
    int rank;
    size_t size, to_steps[KILN_MAX_RANK], from_steps[KILN_MAX_RANK];
} reversal;

static inline void copy_line(char *to, const char *from, int64_t count, size_t step, size_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, from + (size_t)i * step, size);
}

static void copy_box(const reversal *r, const box *b, int axis, char *to, const char *from) {
    int64_t count = b->extents[axis];
    size_t step = r->from_steps[axis];
    if (axis < r->rank - 1) {
        for (int64_t i = 0; i < count; i++)
            copy_box(r, b, axis + 1, to + (size_t)i * r->to_steps[axis], from + (size_t)i * step);
        return;
    }
    /* A size that the compiler knows makes each copy one move. */
    switch (r->size) {
    case 1: copy_line(to, from, count, step, 1); break;
    case 2: copy_line(to, from, count, step, 2); break;
    case 4: copy_line(to, from, count, step, 4); break;
    case 8: copy_line(to, from, count, step, 8); break;
    default: copy_line(to, from, count, step, 16);
    }
}

/* Halves the longest axis until both sides of a box stay in the cache. */
static void reverse_axes(const reversal *r, box b) {
    enum { BOX_ELEMENTS = 1024 };
    int longest = 0;
    int64_t count = 1;
    for (int axis = 0; axis < r->rank; axis++) {
        count *= b.extents[axis];
        longest = b.extents[axis] > b.extents[longest] ? axis : longest;
    }
    if (count <= BOX_ELEMENTS) {
        copy_box(r, &b, 0, b.to, b.from);
        return;
    }
    box rest = b;
    b.extents[longest] /= 2;
    rest.extents[longest] -= b.extents[longest];
    rest.to += (size_t)b.extents[longest] * r->to_steps[longest];
    rest.from += (size_t)b.extents[longest] * r->from_steps[longest];
    reverse_axes(r, b);
    reverse_axes(r, rest);
}

struct kiln__npy_file {
    kiln__reader reader;
    description found;
    const dtype *element;
    bool swapped;
    size_t start, bytes;
};

static kiln_status read_fortran_order(const kiln__npy_file *file, void *data) {
    const kiln_shape *shape = &file->found.shape;
    char *columns = malloc(file->bytes);
    if (!columns)
        return kiln__fail_memory();
    reversal r = {.rank = shape->rank, .size = file->element->size};
    box whole = {.to = data, .from = columns};
    size_t ahead = r.size;
    for (int axis = 0; axis < shape->rank; axis++) {
        whole.extents[axis] = shape->dims[axis];
        r.from_steps[axis] = ahead;
        ahead *= (size_t)shape->dims[axis];
        r.to_steps[axis] = file->bytes / ahead * r.size;
    }
    kiln_status status = kiln__reader_read(&file->reader, file->start, columns, file->bytes);
    if (status == KILN_OK)
        reverse_axes(&r, whole);
    free(columns);
    return status;
}

kiln_status kiln__npy_fill(kiln__npy_file *file, void *data) {
    size_t bytes = file->bytes;
    if (bytes == 0)
        return KILN_OK;
    kiln_status status = file->found.fortran_order && file->found.shape.rank > 1
                             ? read_fortran_order(file, data)
                             : kiln__reader_read(&file->reader, file->start, data, bytes);
    if (status != KILN_OK)
        return status;
    if (file->swapped)
        swap_words(data, bytes, file->element->word);
    /* NumPy takes any byte as a bool; C does not. */
    if (file->element->code[0] == 'b')
        for (char *at = data; at < (char *)data + bytes; at++)
            *at = *at != 0;
    return KILN_OK;
}

/* ---- Files ---- */

static kiln_status understand(kiln__npy_file *file, const kiln__text *dictionary) {
    const char *path = file->reader.path;
    description *found = &file->found;
    if (!take_description(&(parser){dictionary->data, dictionary->data + dictionary->length}, found))
        return refuse(path, found->structured
                                ? "has an unsupported, structured dtype; save each field by itself"
                                : "has a damaged .npy header");
    if (!(file->element = find_dtype(path, found->descr, &file->swapped)))
        return KILN_ERROR_FILE;
    if (found->shape.rank > KILN_MAX_RANK)
        return kiln__fail(KILN_ERROR_FILE, "%s has %d axes, and more than %d are unsupported", path,
                          found->shape.rank, KILN_MAX_RANK);
    if (!count_bytes(&found->shape, file->element->size, &file->bytes))
        return refuse(path, "has a damaged .npy header: its shape is too large to exist");
    size_t present = file->reader.size - file->start;
    if (present != file->bytes)
        return kiln__fail(KILN_ERROR_FILE, "%s %s: its shape needs %zu bytes of data, and it has %zu", path,
                          present < file->bytes ? "is cut short" : "holds more than one array, or is damaged",
                          file->bytes, present);
    return KILN_OK;
}

kiln__npy_file *kiln__npy_open(const char *path, kiln__npy *array) {
    *array = (kiln__npy){0};
    kiln__npy_file *file = kiln__zeroed(sizeof *file);
    if (!file)
        return NULL;
    kiln__text dictionary = {0};
    if (kiln__reader_open(&file->reader, path) || read_header(&file->reader, &dictionary, &file->start) ||
        understand(file, &dictionary) || !file->element) {
        kiln__npy_close(file);
        file = NULL;
    } else {
        *array = (kiln__npy){file->element->type, file->found.shape, file->bytes};
    }
    kiln__text_free(&dictionary);
    return file;
}

void kiln__npy_close(kiln__npy_file *file) {
    if (file)
        kiln__reader_close(&file->reader);
    free(file);
}

kiln_status kiln__npy_describe(const char *type, int rank, const int64_t *dims, kiln__text *header) {
    const dtype *element = dtypes;
    while (element->type && strcmp(element->type, type) != 0)
        element++;
    if (!element->type)
        return kiln__fail(KILN_ERROR_ARGUMENT, "a .npy file cannot hold elements of type %s", type);

    size_t start = header->length, dictionary = start + VERSION_END + 2;
    kiln__text_append(header, MAGIC "\1\0\0\0", dictionary - start);
    kiln__text_printf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                      element->size == 1 ? '|' : HOST_ORDER, element->code);
    for (int axis = 0; axis < rank; axis++)
        kiln__text_printf(header, "%s%" PRId64, axis ? ", " : "", dims[axis]);
    kiln__text_add(header, rank == 1 ? ",), }" : "), }");
    int padding = HEADER_ALIGNMENT - 1 - (int)((header->length - start) % HEADER_ALIGNMENT);
    kiln__text_printf(header, "%*s\n", padding, "");
    if (!header->failed) {
        size_t length = header->length - dictionary;
        header->data[dictionary - 2] = (char)(length & 0xFF);
        header->data[dictionary - 1] = (char)(length >> 8);
    }
    return kiln__text_status(header);
}

kiln_status kiln__npy_write(const char *path, kiln__span header, kiln__span elements) {
    char *place = kiln__output_resolve(path);
    kiln_status status =
        place ? kiln__outputs_replace(1, &(kiln__output){place, header, elements}) : kiln__last_status();
    free(place);
    return status;
}
