/* Compiling for one architecture. Nothing here needs a driver. */
#ifndef KILN_BACKEND_CUDA_COMPILER_H
#define KILN_BACKEND_CUDA_COMPILER_H

#include "backend/backend.h"
#include "backend/cuda/precompiled.h"
#include "backend/cuda/toolkit.h"
#include "base/servers.h"

#include <stdatomic.h>

/* NVRTC parses one source at a time in a process. Waiting behind this many takes about as long as starting a
 * compile server. */
enum { KILN__CUDA_CROWD = 8 };

typedef struct kiln__cuda_compiler {
    kiln__toolkit toolkit;
    int arch;
    char target[32];
    kiln__precompiled precompiled;
    kiln__servers servers;
    atomic_int in_flight, in_host; /* runs of NVRTC */
} kiln__cuda_compiler;

/* The kernel template of kernels/kiln/cuda/prelude.cuh whose symbol spells the answers. */
#define KILN__CUDA_TELLER "kiln__tell"

/* An image is this header, the code, and then names that each end with NUL: the kernels', the variables', and
 * one that spells the answers. */
typedef struct kiln__cuda_image {
    uint64_t code_bytes, kernel_count, variable_count, question_count;
} kiln__cuda_image;

/* Finds NVRTC but does not load it. It reads the traits' target, and fills in the compiler's part of them. */
kiln_status kiln__cuda_compiler_open(kiln__cuda_compiler *compiler, int arch, int newest_toolkit,
                                     kiln__traits *traits);
void kiln__cuda_compiler_close(kiln__cuda_compiler *compiler);

/* Loads NVRTC and compiles a trifle, so that the first real compile does not pay for starting it. */
void kiln__cuda_compiler_warm_up(int newest_toolkit);

kiln_status kiln__cuda_compile(kiln__cuda_compiler *compiler, const kiln__build *build, kiln__text *image,
                               kiln__text *log);

/* ---- Between this folder's files ---- */

typedef struct kiln__cuda_job {
    kiln__cuda_compiler *compiler;
    const kiln__build *build;
    bool inspecting; /* for exactly the target, with PTX and the assembler's report */
    kiln__text *log;

    kiln__nvrtc nvrtc;
    char arch_option[48];
    kiln__text code, ptx, names;
} kiln__cuda_job;

/* Fills in the second half of the job, for kiln__cuda_job_clear to free. */
kiln_status kiln__cuda_job_run(kiln__cuda_job *job);
void kiln__cuda_job_clear(kiln__cuda_job *job);

/* Compiles a unit, and appends the code. For a build with link inputs, that is the linker's own form. */
kiln_status kiln__cuda_compile_unit(kiln__cuda_job *job, const kiln__unit *unit, kiln__text *code);

/* Compiles the build's unit and its link inputs, and links them into the job's code. */
kiln_status kiln__cuda_link(kiln__cuda_job *job);

#endif
