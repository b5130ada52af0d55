/* NVRTC, nvJitLink and the toolkit's headers: found without being loaded, and loaded when first needed.
 * tests/test_cuda_declarations.c checks the prototypes against NVIDIA's headers. */
#ifndef KILN_BACKEND_CUDA_TOOLKIT_H
#define KILN_BACKEND_CUDA_TOOLKIT_H

#include "base/arena.h"
#include "base/table.h"
#include "base/thread.h"

typedef struct _nvrtcProgram *kiln__nvrtc_program;
typedef struct nvJitLink *kiln__linker;

#define KILN__TOOLKIT_CONSTANTS(X)                                                                           \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                                                                          \
    X(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE, 7)                                                              \
    X(NVJITLINK_INPUT_CUBIN, 1)                                                                              \
    X(NVJITLINK_INPUT_PTX, 2)                                                                                \
    X(NVJITLINK_INPUT_LTOIR, 3)                                                                              \
    X(NVJITLINK_INPUT_FATBIN, 4)                                                                             \
    X(NVJITLINK_INPUT_OBJECT, 5)                                                                             \
    X(NVJITLINK_INPUT_LIBRARY, 6)

#define KILN__TOOLKIT_DECLARE_CONSTANT(name, value) KILN__##name = (value),
enum { KILN__TOOLKIT_CONSTANTS(KILN__TOOLKIT_DECLARE_CONSTANT) };

/* Names without their library's prefix. */
/* clang-format off */
#define KILN__NVRTC_FUNCTIONS(X)                                                                             \
    X(Version, (int *, int *))                                                                               \
    X(GetNumSupportedArchs, (int *))                                                                         \
    X(GetSupportedArchs, (int *))                                                                            \
    X(CreateProgram, (kiln__nvrtc_program *, const char *, const char *, int, const char *const *,           \
                      const char *const *))                                                                  \
    X(DestroyProgram, (kiln__nvrtc_program *))                                                               \
    X(AddNameExpression, (kiln__nvrtc_program, const char *))                                                \
    X(CompileProgram, (kiln__nvrtc_program, int, const char *const *))                                       \
    X(GetLoweredName, (kiln__nvrtc_program, const char *, const char **))                                    \
    X(GetProgramLogSize, (kiln__nvrtc_program, size_t *))                                                    \
    X(GetProgramLog, (kiln__nvrtc_program, char *))                                                          \
    X(GetCUBINSize, (kiln__nvrtc_program, size_t *))                                                         \
    X(GetCUBIN, (kiln__nvrtc_program, char *))                                                               \
    X(GetPTXSize, (kiln__nvrtc_program, size_t *))                                                           \
    X(GetPTX, (kiln__nvrtc_program, char *))                                                                 \
    X(GetLTOIRSize, (kiln__nvrtc_program, size_t *))                                                         \
    X(GetLTOIR, (kiln__nvrtc_program, char *))

#define KILN__LINKER_FUNCTIONS(X)                                                                            \
    X(Create, (kiln__linker *, uint32_t, const char **))                                                     \
    X(Destroy, (kiln__linker *))                                                                             \
    X(AddData, (kiln__linker, unsigned, const void *, size_t, const char *))                                 \
    X(Complete, (kiln__linker))                                                                              \
    X(GetLinkedCubinSize, (kiln__linker, size_t *))                                                          \
    X(GetLinkedCubin, (kiln__linker, void *))                                                                \
    X(GetErrorLogSize, (kiln__linker, size_t *))                                                             \
    X(GetErrorLog, (kiln__linker, char *))                                                                   \
    X(GetInfoLogSize, (kiln__linker, size_t *))                                                              \
    X(GetInfoLog, (kiln__linker, char *))
/* clang-format on */

#define KILN__TOOLKIT_DECLARE_FUNCTION(name, parameters) unsigned(*name) parameters;
typedef struct kiln__nvrtc {
    int version; /* 1208 for 12.8 */
    int arch_count, archs[64];
    KILN__NVRTC_FUNCTIONS(KILN__TOOLKIT_DECLARE_FUNCTION)
} kiln__nvrtc;

typedef struct kiln__nvjitlink {
    KILN__LINKER_FUNCTIONS(KILN__TOOLKIT_DECLARE_FUNCTION)
} kiln__nvjitlink;

enum { KILN__NEWEST_TOOLKIT = 13, KILN__TOOLKIT_DIRS = 8 };

typedef struct kiln__toolkit {
    kiln__arena arena;
    int major, minor; /* the second is -1 where only loading NVRTC would tell */
    const char *nvrtc_path, *folder;
    const char *linker_path; /* NULL leaves the search to the system's loader */
    const char *include_dirs[KILN__TOOLKIT_DIRS + 1];
    kiln__digest identity;
} kiln__toolkit;

/* The first NVRTC from 12 to `newest`. Free the arena afterwards, even if it fails. */
kiln_status kiln__toolkit_find(kiln__toolkit *toolkit, int newest);

/* The system loads each library once, and kiln never closes them. So a repeat costs microseconds, and any
 * thread may call these. */
kiln_status kiln__nvrtc_load(const kiln__toolkit *toolkit, kiln__nvrtc *nvrtc);
kiln_status kiln__nvjitlink_load(const kiln__toolkit *toolkit, kiln__nvjitlink *linker);

#endif
