/* How the compiler describes one kernel parameter to the host: as bit fields of one number.
 * Bundles store the forms and the kinds, so those keep their values. */
#ifndef KILN_SIGNATURE_H
#define KILN_SIGNATURE_H

enum kiln__param_form { KILN__PARAM_VALUE, KILN__PARAM_POINTER, KILN__PARAM_VIEW };

/* An opaque element is void, a function or an incomplete type. */
enum kiln__element_kind {
    KILN__ELEMENT_OPAQUE,
    KILN__ELEMENT_BOOL,
    KILN__ELEMENT_CHAR, /* plain char, whose sign differs between machines */
    KILN__ELEMENT_SIGNED,
    KILN__ELEMENT_UNSIGNED,
    KILN__ELEMENT_REAL,
    KILN__ELEMENT_BRAIN,
    KILN__ELEMENT_POINTER,
    KILN__ELEMENT_RECORD,
    KILN__ELEMENT_MEMBERS = 15 /* marks the numbers that follow the parameters' own: see below */
};

/* Where each field starts; it ends where the next one does. The element is the value itself, or what a
 * pointer or a view leads to. */
enum kiln__param_field {
    KILN__PARAM_KIND = 0,          /* of the element */
    KILN__PARAM_X_KIND = 4,        /* of the element's member x, which tells float4 from int4 */
    KILN__PARAM_X_SIZE = 8,        /* 0 where x is missing or no number */
    KILN__PARAM_ELEMENT_SIZE = 12, /* in bytes */
    KILN__PARAM_CONST = 36,
    KILN__PARAM_FORM = 37,
    KILN__PARAM_RANK = 39,
    KILN__PARAM_SIZE = 43, /* of the parameter itself */
    KILN__PARAM_END = 63
};

/* After all those numbers comes one more for each parameter, except in a bundle. Above its kind, it lists the
 * classes of the first numbers in the struct that a pointer or a view leads to, as far as they are known. The
 * integers' classes are 1 to 4, and the floats' 5 to 7, by size; 0 ends the list. */
enum { KILN__MEMBER_BITS = 3, KILN__LISTED_MEMBERS = 12 };
#define KILN__MEMBER_CLASS(floating, size)                                                                   \
    ((size) > 8 ? 0 : (floating) ? (size) / 4 + 5 : (size) < 4 ? (size) : (size) / 4 + 2)

#endif
