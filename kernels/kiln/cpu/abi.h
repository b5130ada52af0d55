/* What the host and a compiled module share. Both C and C++ read this file, and it includes nothing.
 *
 * A worker is one host thread. It runs the threads of a block one after another, until one of them has to
 * wait for the others. From then on, each remaining thread of that block is a fiber. The fibers that can run
 * form a list; one that waits jumps straight to the next, and the last asks the host for a new list. */
#ifndef KILN_CPU_ABI_H
#define KILN_CPU_ABI_H

struct kiln_fault;

typedef struct kiln__cpu_site {
    const char *file;
    int line;
} kiln__cpu_site;

typedef struct kiln__cpu_fiber {
    void *pc, *sp, *fp;
    struct kiln__cpu_fiber *next;
    unsigned index[3], rank;
    kiln__cpu_site site; /* where it waits */

    /* A warp call offers `value` to the lanes of `mask`; a mask of zero means those that wait at the same
     * site. It resumes with the lanes that took part in `mask`, and those that offered no zero in `ballot`.
     */
    unsigned long long value;
    unsigned mask, ballot;
} kiln__cpu_fiber;

/* A live lane that has had its turn, and is in neither of the other sets, waits at the block's barrier. */
typedef struct kiln__cpu_warp {
    unsigned live, meeting, polling;
    unsigned long long values[32]; /* of the last meeting */
} kiln__cpu_warp;

/* Kinds of access. A volatile read counts as an atomic one. */
enum {
    KILN__READ = 1,
    KILN__WRITE = 2,
    KILN__ATOMIC = 4,
    KILN__ATOMIC_READ = KILN__ATOMIC | KILN__READ,
    KILN__ATOMIC_WRITE = KILN__ATOMIC | KILN__WRITE,
    KILN__ATOMIC_UPDATE = KILN__ATOMIC_READ | KILN__WRITE,
    KILN__VOLATILE_WRITE = 8 | KILN__WRITE
};

/* What a module that was compiled under KILN_CHECK calls. Those that take a frame may not return. */
typedef struct kiln__cpu_checks {
    void (*access)(const void *frame, const volatile void *address, __SIZE_TYPE__ bytes, int how);
    void (*bad_index)(const void *frame, long long index, const char *array_type);
    void (*bad_division)(const void *frame);
    void *(*allocate)(__SIZE_TYPE__ bytes);
    void (*release)(const void *frame, void *address);
    void (*fence)(void);
    void (*returns)(void);
    void *(*local_begin)(void *array, __SIZE_TYPE__ bytes, const char *name);
    void (*local_end)(void *moved);
} kiln__cpu_checks;

/* More than a GPU's static shared memory, twice over. */
#define KILN__CPU_SHARED_SPACING (128 << 10)

typedef struct kiln__cpu_worker {
    void **args;
    unsigned grid[3], block[3];
    unsigned at[3], end; /* the current block, and where its run along x ends */
    void *shared;        /* the same for all of the worker's life */

    unsigned long long *grid_arrivals; /* NULL unless the launch is cooperative */
    unsigned long long round;          /* of a grid-stride loop */
    int has_turns;                     /* that loop needs another round */
    unsigned *bound;                   /* if not NULL, the kernel only stores its launch bound here */

    kiln__cpu_fiber *current; /* NULL until a thread of this block waits */
    kiln__cpu_fiber *head;    /* of the list */
    kiln__cpu_warp *warps;
    int irregular;         /* the list is not just all the live threads, on their way to a barrier */
    unsigned votes, tally; /* for the next barrier, and the sum at the last one */

    /* Makes fibers of this thread and those after it, and returns its own. */
    kiln__cpu_fiber *(*split)(struct kiln__cpu_worker *worker, unsigned x, unsigned y, unsigned z);
    kiln__cpu_fiber *(*schedule)(struct kiln__cpu_worker *worker);

    /* Ends the launch with an error, and does not return. */
    void (*fail)(struct kiln__cpu_worker *worker, const unsigned *thread, const char *what,
                 kiln__cpu_site site);
    void (*fail_with)(struct kiln__cpu_worker *worker, const struct kiln_fault *fault);

    /* Drops the blocks that this worker has taken on, and does not return. */
    void (*quit)(void);

    const kiln__cpu_checks *checks; /* or NULL */
} kiln__cpu_worker;

/* `run_blocks` counts on indices that cannot wrap, so the host keeps it to blocks within these limits. */
#define KILN__CPU_LOOP_BLOCKS 0x800000U
#define KILN__CPU_LOOP_THREADS 0x7ffff800U

typedef struct kiln__cpu_kernel {
    void (*run_thread)(kiln__cpu_worker *worker, unsigned x, unsigned y, unsigned z);

    /* May be NULL. Runs from `at` to `end`, or returns early after a thread that had to wait. */
    void (*run_blocks)(kiln__cpu_worker *worker);
    int is_bounded;

    /* Comes before the others. A thread's first use of a module's thread-local memory allocates it, and
     * before glibc 2.40 that loses the vector registers, so it must happen where none is live. */
    void (*attach)(kiln__cpu_worker *worker);

    const unsigned *argument_sizes; /* under KILN_CHECK; they end with 0 */
} kiln__cpu_kernel;

/* A variable and its bytes, or an answer and its count of numbers. */
typedef struct kiln__cpu_datum {
    const volatile void *address;
    unsigned long long size;
} kiln__cpu_datum;

/* A module's one symbol, "kiln__module". */
typedef struct kiln__cpu_exports {
    unsigned kernel_count, answer_count, variable_count, is_tasks, is_unordered, is_generated;
    const kiln__cpu_kernel *kernels;
    const kiln__cpu_datum *answers, *variables;
    void *(*find_shared_end)(void); /* under KILN_CHECK: where this thread's shared variables end */
} kiln__cpu_exports;

#endif
