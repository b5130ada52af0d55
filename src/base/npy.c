/* A file is a magic string, a version, a length, a Python dictionary of that length, and the elements.
 * Readers of this module see neither byte order nor Fortran order: both are undone here. */
#include "base/npy.h"

#include "base/system.h"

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

/* Leaves `p` over the dictionary. */
static kiln_status find_header(const char *path, kiln__span file, parser *p) {
    static const char cut[] = "is cut short inside its .npy header";
    const unsigned char *bytes = (const unsigned char *)file.start;
    if (file.length == 0)
        return refuse(path, "is empty");
    if (file.length >= 4 && !memcmp(bytes, "PK\3\4", 4))
        return refuse(path, "is a .npz archive; unzip it, or save one array with numpy.save");
    if (memcmp(bytes, MAGIC, file.length < MAGIC_BYTES ? file.length : MAGIC_BYTES) != 0)
        return refuse(path, "is not a .npy file; write one with numpy.save");
    if (file.length < VERSION_END)
        return refuse(path, cut);
    int major = bytes[MAGIC_BYTES], minor = bytes[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return kiln__fail(KILN_ERROR_FILE, "%s has the unsupported .npy version %d.%d", path, major, minor);

    size_t start = VERSION_END + (major == 1 ? 2 : 4), length = 0;
    if (file.length < start)
        return refuse(path, cut);
    for (size_t at = start; at-- > VERSION_END;)
        length = length << 8 | bytes[at];
    if (length > file.length - start)
        return refuse(path, cut);
    *p = (parser){file.start + start, file.start + start + length};
    return KILN_OK;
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

static void swap_words(char *data, size_t bytes, size_t word) {
    for (char *at = data; at < data + bytes; at += word) {
        for (size_t low = 0, high = word - 1; low < high; low++, high--) {
            char kept = at[low];
            at[low] = at[high];
            at[high] = kept;
        }
    }
}

static void copy_from_fortran_order(const kiln__npy *array, size_t size, const char *from) {
    const kiln_shape *shape = &array->shape;
    size_t strides[KILN_MAX_RANK] = {0}, offset = 0;
    int64_t index[KILN_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        strides[axis] = axis == 0 ? size : strides[axis - 1] * (size_t)shape->dims[axis - 1];
    for (size_t done = 0; done < array->bytes; done += size) {
        memcpy((char *)array->data + done, from + offset, size);
        for (int axis = shape->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++index[axis] < shape->dims[axis])
                break;
            offset -= strides[axis] * (size_t)index[axis];
            index[axis] = 0;
        }
    }
}

/* May take over the file's memory. */
static kiln_status decode(const char *path, kiln__text *file, kiln__npy *array) {
    parser p = {file->data, file->data};
    description found = {0};
    kiln_status status = find_header(path, (kiln__span){file->data, file->length}, &p);
    if (status != KILN_OK)
        return status;
    if (!take_description(&p, &found))
        return refuse(path, found.structured
                                ? "has an unsupported, structured dtype; save each field by itself"
                                : "has a damaged .npy header");
    bool swapped;
    const dtype *element = find_dtype(path, found.descr, &swapped);
    if (!element)
        return KILN_ERROR_FILE;
    if (found.shape.rank > KILN_MAX_RANK)
        return kiln__fail(KILN_ERROR_FILE, "%s has %d axes, and more than %d are unsupported", path,
                          found.shape.rank, KILN_MAX_RANK);

    size_t bytes, present = (size_t)(file->data + file->length - p.end);
    if (!count_bytes(&found.shape, element->size, &bytes))
        return refuse(path, "has a damaged .npy header: its shape is too large to exist");
    if (present != bytes)
        return kiln__fail(KILN_ERROR_FILE, "%s %s: its shape needs %zu bytes of data, and it has %zu", path,
                          present < bytes ? "is cut short" : "holds more than one array, or is damaged",
                          bytes, present);

    *array = (kiln__npy){element->type, found.shape, NULL, bytes};
    if (found.fortran_order && bytes > 0) {
        array->data = malloc(bytes);
        if (!array->data)
            return kiln__fail_memory();
        copy_from_fortran_order(array, element->size, p.end);
    } else {
        array->data = memmove(file->data, p.end, bytes);
        *file = (kiln__text){0};
    }
    if (swapped)
        swap_words(array->data, bytes, element->word);
    /* NumPy takes any byte as a bool; C does not. */
    if (element->code[0] == 'b')
        for (char *at = array->data; at < (char *)array->data + bytes; at++)
            *at = *at != 0;
    return KILN_OK;
}

kiln_status kiln__npy_read(const char *path, kiln__npy *array) {
    *array = (kiln__npy){0};
    kiln__text file = {0};
    kiln_status status = kiln__file_read(path, &file);
    if (status == KILN_OK)
        status = decode(path, &file, array);
    kiln__text_free(&file);
    return status;
}

kiln_status kiln__npy_header(const char *type, const kiln_shape *shape, kiln__text *header) {
    const dtype *element = dtypes;
    while (element->type && strcmp(element->type, type) != 0)
        element++;
    if (!element->type)
        return kiln__fail(KILN_ERROR_ARGUMENT, "a .npy file cannot hold elements of type %s", type);

    size_t start = header->length, dictionary = start + VERSION_END + 2;
    kiln__text_append(header, MAGIC "\1\0\0\0", dictionary - start);
    kiln__text_printf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                      element->size == 1 ? '|' : HOST_ORDER, element->code);
    for (int axis = 0; axis < shape->rank; axis++)
        kiln__text_printf(header, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    kiln__text_add(header, shape->rank == 1 ? ",), }" : "), }");
    int padding = HEADER_ALIGNMENT - 1 - (int)((header->length - start) % HEADER_ALIGNMENT);
    kiln__text_printf(header, "%*s\n", padding, "");
    if (!header->failed) {
        size_t length = header->length - dictionary;
        header->data[dictionary - 2] = (char)(length & 0xFF);
        header->data[dictionary - 1] = (char)(length >> 8);
    }
    return kiln__text_status(header);
}
