/* The part of NVIDIA's driver interface that kiln uses, declared here so that no toolkit is needed to build.
 * tests/test_cuda_declarations.c checks all of it against cuda.h. */
#ifndef KILN_BACKEND_CUDA_DRIVER_H
#define KILN_BACKEND_CUDA_DRIVER_H

#include "base/error.h"

typedef unsigned kiln__cu_result;
typedef unsigned long long kiln__cu_address;
typedef struct CUctx_st *kiln__cu_context;
typedef struct CUmod_st *kiln__cu_module;
typedef struct CUfunc_st *kiln__cu_function;
typedef struct CUstream_st *kiln__cu_stream;
typedef struct CUevent_st *kiln__cu_event;
typedef struct CUmemPoolHandle_st *kiln__cu_pool;
typedef struct CUgraph_st *kiln__cu_graph;
typedef struct CUgraphNode_st *kiln__cu_node;
typedef struct CUgraphExec_st *kiln__cu_executable;
typedef struct CUgraphicsResource_st *kiln__cu_graphics;
typedef uint64_t kiln__cu_condition;

/* Each is cuda.h's name, which kiln spells with KILN__ in front. */
#define KILN__CU_CONSTANTS(X)                                                                                \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                           \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                           \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                           \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                             \
    X(CUDA_ERROR_NOT_READY, 600)                                                                             \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                                          \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                                                    \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                          \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                                                 \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                                      \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                                      \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81)                                          \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88)                                                        \
    X(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 95)                                                            \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                             \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 100)                                 \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                                       \
    X(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 120)                                                               \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                            \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                                \
    X(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, 2)                                                                 \
    X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                                                 \
    X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                                                         \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                                    \
    X(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 9)                                                 \
    X(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)                                               \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                                                                    \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                                              \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)                                              \
    X(CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1)                                                             \
    X(CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)                                                              \
    X(CU_GRAPH_NODE_TYPE_CONDITIONAL, 13)                                                                    \
    X(CU_GRAPH_COND_TYPE_IF, 0)                                                                              \
    X(CU_GRAPH_COND_TYPE_WHILE, 1)                                                                           \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                                      \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                                        \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                                                                 \
    X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                                                  \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                           \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                                          \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                                   \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                                    \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                                \
    X(CU_MEMORYTYPE_HOST, 1)                                                                                 \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                               \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                             \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                            \
    X(CU_GET_PROC_ADDRESS_LEGACY_STREAM, 1)

#define KILN__CU_DECLARE_CONSTANT(name, value) KILN__##name = (value),
enum { KILN__CU_CONSTANTS(KILN__CU_DECLARE_CONSTANT) };

/* This handle names another stream on each thread. */
#define KILN__CU_STREAM_PER_THREAD ((kiln__cu_stream)(uintptr_t)2)

typedef struct kiln__cu_launch_attribute {
    unsigned id;
    union {
        uint64_t room[8];
        int flag;
        unsigned cluster[3];
    } value;
} kiln__cu_launch_attribute;

typedef struct kiln__cu_launch_config {
    unsigned blocks[3], block[3], shared;
    kiln__cu_stream stream;
    kiln__cu_launch_attribute *attributes;
    unsigned attribute_count;
} kiln__cu_launch_config;

typedef struct kiln__cu_node_params {
    kiln__cu_function function;
    unsigned blocks[3], block[3], shared;
    void **args, **extra;
    void *kernel;
    kiln__cu_context context;
} kiln__cu_node_params;

typedef struct kiln__cu_edge {
    unsigned char from_port, to_port, type, reserved[5];
} kiln__cu_edge;

/* The driver's parameters of any node, as they are for a conditional one. It fills in `bodies`. */
typedef struct kiln__cu_conditional_params {
    unsigned node_type, reserved[3];
    kiln__cu_condition condition;
    unsigned kind, body_count;
    kiln__cu_graph *bodies;
    kiln__cu_context context;
    uint64_t room[26];
} kiln__cu_conditional_params;

typedef struct kiln__cu_pool_properties {
    unsigned allocation_type, handle_types, location_type;
    int location;
    uint64_t reserved[9];
} kiln__cu_pool_properties;

typedef struct kiln__cu_access {
    unsigned location_type;
    int location;
    unsigned flags;
} kiln__cu_access;

/* The name, the version that the prototype is from, and the parameters. Those after 12.0 may be NULL, and
 * so may those for graphics. */
/* clang-format off */
#define KILN__CU_FUNCTIONS(X)                                                                                \
    X(cuInit, 2000, (unsigned))                                                                              \
    X(cuGetErrorName, 6000, (kiln__cu_result, const char **))                                                \
    X(cuGetErrorString, 6000, (kiln__cu_result, const char **))                                              \
    X(cuDeviceGetCount, 2000, (int *))                                                                       \
    X(cuDeviceGet, 2000, (int *, int))                                                                       \
    X(cuDeviceGetName, 2000, (char *, int, int))                                                             \
    X(cuDeviceGetAttribute, 2000, (int *, unsigned, int))                                                    \
    X(cuDeviceTotalMem, 3020, (size_t *, int))                                                               \
    X(cuDeviceCanAccessPeer, 4000, (int *, int, int))                                                        \
    X(cuDevicePrimaryCtxRetain, 7000, (kiln__cu_context *, int))                                             \
    X(cuCtxGetCurrent, 4000, (kiln__cu_context *))                                                           \
    X(cuCtxSetCurrent, 4000, (kiln__cu_context))                                                             \
    X(cuCtxEnablePeerAccess, 4000, (kiln__cu_context, unsigned))                                             \
    X(cuCtxSynchronize, 2000, (void))                                                                        \
    X(cuModuleLoadData, 2000, (kiln__cu_module *, const void *))                                             \
    X(cuModuleUnload, 2000, (kiln__cu_module))                                                               \
    X(cuModuleGetFunction, 2000, (kiln__cu_function *, kiln__cu_module, const char *))                       \
    X(cuModuleGetGlobal, 3020, (kiln__cu_address *, size_t *, kiln__cu_module, const char *))                \
    X(cuFuncGetAttribute, 2020, (int *, unsigned, kiln__cu_function))                                        \
    X(cuFuncSetAttribute, 9000, (kiln__cu_function, unsigned, int))                                          \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, (int *, kiln__cu_function, int, size_t))            \
    X(cuLaunchKernel, 4000, (kiln__cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
                             unsigned, kiln__cu_stream, void **, void **))                                   \
    X(cuLaunchKernelEx, 11060, (const kiln__cu_launch_config *, kiln__cu_function, void **, void **))        \
    X(cuMemAlloc, 3020, (kiln__cu_address *, size_t))                                                        \
    X(cuMemFree, 3020, (kiln__cu_address))                                                                   \
    X(cuMemPoolCreate, 11020, (kiln__cu_pool *, const kiln__cu_pool_properties *))                           \
    X(cuMemPoolDestroy, 11020, (kiln__cu_pool))                                                              \
    X(cuMemPoolSetAttribute, 11020, (kiln__cu_pool, unsigned, void *))                                       \
    X(cuMemPoolSetAccess, 11020, (kiln__cu_pool, const kiln__cu_access *, size_t))                           \
    X(cuMemPoolTrimTo, 11020, (kiln__cu_pool, size_t))                                                       \
    X(cuMemAllocFromPoolAsync, 11020, (kiln__cu_address *, size_t, kiln__cu_pool, kiln__cu_stream))          \
    X(cuMemFreeAsync, 11020, (kiln__cu_address, kiln__cu_stream))                                            \
    X(cuMemHostAlloc, 2020, (void **, size_t, unsigned))                                                     \
    X(cuMemFreeHost, 2000, (void *))                                                                         \
    X(cuPointerGetAttributes, 7000, (unsigned, unsigned *, void **, kiln__cu_address))                       \
    X(cuMemcpyAsync, 4000, (kiln__cu_address, kiln__cu_address, size_t, kiln__cu_stream))                    \
    X(cuMemcpyHtoDAsync, 3020, (kiln__cu_address, const void *, size_t, kiln__cu_stream))                    \
    X(cuMemcpyDtoHAsync, 3020, (void *, kiln__cu_address, size_t, kiln__cu_stream))                          \
    X(cuMemcpyPeerAsync, 4000, (kiln__cu_address, kiln__cu_context, kiln__cu_address, kiln__cu_context,      \
                                size_t, kiln__cu_stream))                                                    \
    X(cuMemsetD8Async, 3020, (kiln__cu_address, unsigned char, size_t, kiln__cu_stream))                     \
    X(cuStreamCreate, 2000, (kiln__cu_stream *, unsigned))                                                   \
    X(cuStreamDestroy, 4000, (kiln__cu_stream))                                                              \
    X(cuStreamGetCtx, 9020, (kiln__cu_stream, kiln__cu_context *))                                           \
    X(cuStreamSynchronize, 2000, (kiln__cu_stream))                                                          \
    X(cuStreamWaitEvent, 3020, (kiln__cu_stream, kiln__cu_event, unsigned))                                  \
    X(cuEventCreate, 2000, (kiln__cu_event *, unsigned))                                                     \
    X(cuEventDestroy, 4000, (kiln__cu_event))                                                                \
    X(cuEventRecord, 2000, (kiln__cu_event, kiln__cu_stream))                                                \
    X(cuEventQuery, 2000, (kiln__cu_event))                                                                  \
    X(cuEventSynchronize, 2000, (kiln__cu_event))                                                            \
    X(cuEventElapsedTime, 2000, (float *, kiln__cu_event, kiln__cu_event))                                   \
    X(cuGraphicsGLRegisterBuffer, 3000, (kiln__cu_graphics *, unsigned, unsigned))                           \
    X(cuGraphicsUnregisterResource, 3000, (kiln__cu_graphics))                                               \
    X(cuGraphicsMapResources, 3000, (unsigned, kiln__cu_graphics *, kiln__cu_stream))                        \
    X(cuGraphicsUnmapResources, 3000, (unsigned, kiln__cu_graphics *, kiln__cu_stream))                      \
    X(cuGraphicsResourceGetMappedPointer, 3020, (kiln__cu_address *, size_t *, kiln__cu_graphics))           \
    X(cuGraphCreate, 10000, (kiln__cu_graph *, unsigned))                                                    \
    X(cuGraphDestroy, 10000, (kiln__cu_graph))                                                               \
    X(cuGraphAddKernelNode, 12000, (kiln__cu_node *, kiln__cu_graph, const kiln__cu_node *, size_t,          \
                                    const kiln__cu_node_params *))                                           \
    X(cuGraphAddDependencies, 12030, (kiln__cu_graph, const kiln__cu_node *, const kiln__cu_node *,          \
                                      const kiln__cu_edge *, size_t))                                        \
    X(cuGraphAddNode, 12030, (kiln__cu_node *, kiln__cu_graph, const kiln__cu_node *, const kiln__cu_edge *, \
                              size_t, kiln__cu_conditional_params *))                                        \
    X(cuGraphConditionalHandleCreate, 12030, (kiln__cu_condition *, kiln__cu_graph, kiln__cu_context,        \
                                              unsigned, unsigned))                                           \
    X(cuGraphInstantiateWithFlags, 11040, (kiln__cu_executable *, kiln__cu_graph, unsigned long long))       \
    X(cuGraphExecKernelNodeSetParams, 12000, (kiln__cu_executable, kiln__cu_node,                            \
                                              const kiln__cu_node_params *))                                 \
    X(cuGraphExecDestroy, 10000, (kiln__cu_executable))                                                      \
    X(cuGraphLaunch, 10000, (kiln__cu_executable, kiln__cu_stream))
/* clang-format on */

/* These two are found by their exported names. */
typedef kiln__cu_result kiln__cu_get_version(int *version);
typedef kiln__cu_result kiln__cu_get_function(const char *name, void **function, int version, uint64_t flags,
                                              unsigned *found);

#define KILN__CU_DECLARE_FUNCTION(name, since, parameters) kiln__cu_result(*name) parameters;
typedef struct kiln__cu_driver {
    int version; /* 13000 for 13.0 */
    KILN__CU_FUNCTIONS(KILN__CU_DECLARE_FUNCTION)
} kiln__cu_driver;

/* The version, without starting the driver; 0 if there is none. */
int kiln__cu_driver_version(void);

/* Loads and starts the driver, and returns what a back end's `count` does. */
int kiln__cu_driver_start(kiln__cu_driver *driver);

/* Makes each function of the table log its calls. */
void kiln__cu_driver_log(kiln__cu_driver *driver);

/* "<action> failed: <the driver's words>". */
kiln_status kiln__cu_fail(const kiln__cu_driver *driver, kiln_status status, const char *action,
                          kiln__cu_result result);

#endif
