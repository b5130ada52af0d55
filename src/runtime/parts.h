/* The inside of a program. Each compile gives it one part, with a module of its own: the first holds the
 * source's kernels, and each later one a template instance. */
#ifndef KILN_RUNTIME_PARTS_H
#define KILN_RUNTIME_PARTS_H

#include "base/chain.h"
#include "runtime/recipe.h"
#include "runtime/types.h"

typedef struct kiln__program_part kiln__program_part;

typedef struct kiln__param {
    uint64_t code;          /* as in kiln/signature.h */
    uint64_t members;       /* the classes of its element's members */
    const kiln__type *type; /* of its element, if that is a number */

    /* Of the kernel's last launch: the argument, and what a number became or what an array held. */
    kiln_arg last;
    union {
        uint64_t last_number;
        const kiln__type *last_type;
    };
    bool writes;
} kiln__param;

struct kiln_kernel {
    kiln_device *dev;
    kiln__program_part *part;
    const char *name;
    kiln__entry *entry;
    kiln_attributes attributes;
    kiln__param *params;
    _Atomic uint64_t best_block; /* the last answer, below the shared bytes that it was for; 0 for none */

    /* src/array/ keeps this, and the like in each parameter, under its own lock. */
    struct {
        bool has_args;
        uint64_t best_block;
        kiln_grid grid;
        kiln__launch launch;
    } last;
};

typedef struct kiln__variable {
    const char *name;
    void *address;
    size_t bytes;
} kiln__variable;

/* Nothing in it changes once it is `ready`. */
struct kiln__program_part {
    _Atomic(kiln__program_part *) next;
    kiln_program *program;
    kiln__arena arena;
    kiln__order order;
    atomic_bool ready;
    kiln__failure *failure;
    const char *log;
    kiln__module *module;
    size_t kernel_count, variable_count;
    kiln_kernel *kernels;
    kiln__variable *variables;
};

struct kiln_program {
    kiln__link link;
    kiln_device *dev;
    int references; /* under the lock of the device's programs */
    bool generated;
    bool shipped;        /* its first part is compiled code from a bundle */
    kiln__digest source; /* of a generated one */
    kiln__arena arena;   /* holds the recipe */
    kiln__program_part first;
    _Atomic(kiln__program_part *) holder; /* whose variables have the current values */
};

kiln_status kiln__programs_open(kiln_device *dev);
void kiln__programs_close(kiln_device *dev);

/* kiln_program_release ends each use. */
void kiln__program_retain(kiln_program *program);

/* Waits for the compile, and raises its failure. */
kiln_status kiln__part_await(kiln__program_part *part);

/* The later part that is for this kernel, started if it is new. */
kiln__program_part *kiln__part_for(kiln_program *program, const char *kernel);

/* Fills in the part's kernels and variables from its module, by the names that were `kept`; NULL keeps all.
 */
kiln_status kiln__part_bind(kiln__program_part *part, const char *kept);

/* A user's program, whose first part is to be ordered and then begun. `status` is that of ordering it; a part
 * that has a module needs no compile. It gives the program, or NULL after a failure that is not the source's.
 */
kiln_program *kiln__program_new(kiln_device *dev, const char *call);
kiln_program *kiln__program_begin(kiln_program *program, kiln_status status);

/* Moves the program's variables into this part, if another has them. */
kiln_status kiln__part_take_variables(kiln__program_part *part);

/* Reads the answer to a kernel's signature question. */
kiln_status kiln__kernel_read_signature(kiln_kernel *kernel, size_t count, const int64_t *codes);

#endif
