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
    KILN__ELEMENT_RECORD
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

#endif
