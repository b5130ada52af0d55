/* The structs of DLPack 1.x, declared here so that no package is needed to build. tests/test_dlpack.c checks
 * them against dlpack.h. */
#ifndef KILN_ARRAY_DLPACK_H
#define KILN_ARRAY_DLPACK_H

#include <stdint.h>

enum { KILN__DL_MAJOR = 1, KILN__DL_MINOR = 0, KILN__DL_READ_ONLY = 1 };
enum { KILN__DL_CPU = 1, KILN__DL_CUDA = 2, KILN__DL_CUDA_HOST = 3, KILN__DL_CUDA_MANAGED = 13 };
enum { KILN__DL_INT = 0, KILN__DL_UINT = 1, KILN__DL_FLOAT = 2, KILN__DL_BFLOAT = 4, KILN__DL_COMPLEX = 5 };
enum { KILN__DL_BOOL = 6 };

typedef struct kiln__dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} kiln__dl_tensor;

typedef struct kiln__dl_legacy {
    kiln__dl_tensor tensor;
    void *manager;
    void (*deleter)(struct kiln__dl_legacy *self);
} kiln__dl_legacy;

typedef struct kiln__dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct kiln__dl_versioned *self);
    uint64_t flags;
    kiln__dl_tensor tensor;
} kiln__dl_versioned;

#endif
