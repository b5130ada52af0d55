/* What a typical program does with kiln, in pieces that the fault tests repeat under bad conditions. */
#ifndef KILN_TESTS_TYPICAL_H
#define KILN_TESTS_TYPICAL_H

#include "support/support.h"

#include "fakes/fake_cuda.h"

typedef struct typical_run {
    const char *device;
    fake_controls *fake; /* NULL on a real device. On the fake, array kernels do nothing. */
    const char *folder;  /* with the run's files */
    kiln_device *dev;
    int novelty;   /* goes into the text of the pieces that compile something new */
    bool is_wrong; /* a call succeeded, and gave a wrong number */
} typical_run;

/* A piece stops at its first failure and returns false. Either way it releases all that it made. */
typedef struct typical_piece {
    const char *name;
    bool (*run)(typical_run *run);
    bool is_novel;
} typical_piece;

extern const typical_piece typical_pieces[]; /* ends with one that has no name */
const typical_piece *typical_piece_named(const char *name);

/* `device` is "cpu", "cuda", or "fake" for the fake driver. It sets an empty cache and temporary folder, and
 * opens nothing. Where the device cannot be had, it ends the program as skipped. */
typical_run typical_prepare(const char *device);

/* Runs a piece in a scope of its own, and waits. */
bool typical_do(typical_run *run, const typical_piece *piece);

/* Opens the device, does each piece, and closes it. False, with a message printed, unless all went right. */
bool typical_do_all(typical_run *run);

/* What the process holds, as the system sees it. */
typedef struct holdings {
    long descriptors, threads, children, modules, temporary_files, mappings, resident_kib;
} holdings;

holdings holdings_now(void);

#endif
