/* The record in which device code leaves the first bad index of a launch. The host reads it too. */
#ifndef KILN_FAULT_H
#define KILN_FAULT_H

enum kiln_fault_kind {
    KILN_FAULT_NONE,
    KILN_FAULT_VIEW,
    KILN_FAULT_GATHER,
    KILN_FAULT_SCATTER,
    KILN_FAULT_OFFSET_RANGE,
    KILN_FAULT_OFFSET_ORDER,
    KILN_FAULT_EMPTY_SEGMENT,
    KILN_FAULT_ASSERTION
};

typedef struct kiln_fault {
    unsigned kind; /* claimed by compare-and-swap from KILN_FAULT_NONE */
    short axis;
    short is_unsigned; /* how to print `value` */
    long long value, limit;

    /* Of a view or an assert. `line` is 0 where it is unknown, as in the oldest bundles. */
    int line;
    unsigned thread[3], block[3];
    char file[76];
} kiln_fault;

/* The one record of a GPU for code that was given none. */
typedef struct kiln_loose_fault {
    kiln_fault fault;
    unsigned is_complete;
    char function[64], assertion[512];
} kiln_loose_fault;

#endif
