/* A stand-in for libcuda.so.1. Work on a stream runs as late as the real driver may run it, when something
 * waits for it, so a missing wait gives a wrong result. A call that breaks a rule counts as a misuse. */
#include "fakes/fake_cuda.h"
#include "backend/cuda/driver.h"

#include <elf.h>
#include <kiln/cuda/steering.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, clang-analyzer-*) */

typedef kiln__cu_result result;
enum { INVALID = 1, NO_CONTEXT = 201, ILLEGAL_ADDRESS = 700, MOST = 4096, SHARED_BY_DEFAULT = 48 << 10 };

fake_controls fake_cuda;

typedef struct work {
    struct work *next;
    enum { COPY, CLEAR, KERNEL, FOLLOW, GRAPH } kind;
    void *to, *owned;
    const void *from;
    size_t bytes;
    fake_args args;
    struct CUevent_st {
        struct CUstream_st *stream;
        long position;
    } leader;
} work;

static struct CUstream_st {
    work *first, *last;
    long queued, done;
    bool destroyed;
} streams[MOST]; /* their counts go on when they are reused, since events may outlast them; the first is the
                    default stream */
static struct block {
    char *start;
    size_t bytes;
    unsigned type;
    int device;
    kiln__cu_pool pool;
} blocks[MOST];
struct CUfunc_st {
    int shared_limit;
    bool idles;
    bool steers; /* it is the one kernel that does what its source says */
};
struct CUmod_st {
    struct CUfunc_st function;
};
struct CUgraph_st {
    size_t count;
    struct CUgraphNode_st {
        size_t index, inputs;
        enum { PLAIN, DECISION, IF, WHILE } kind;
        union {
            fake_args args;
            kiln_steering steering;
            kiln__cu_condition condition; /* the rest of the nodes are its body */
        };
    } nodes[256];
    kiln__cu_graph self; /* bodies are added to the same list */
    size_t condition_count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st { unsigned peers; } primaries[8];
static _Thread_local kiln__cu_context current;
static int stream_count = 1;

static void *pointer(kiln__cu_address address) { return (void *)(uintptr_t)address; }
static result misuse(result code) { return fake_cuda.misuses++, code; }

static kiln__cu_stream or_default(kiln__cu_stream stream) {
    static _Thread_local kiln__cu_stream own;
    if (stream == KILN__CU_STREAM_PER_THREAD && !own) {
        own = &streams[stream_count++];
        fake_cuda.thread_streams++;
    }
    return stream == KILN__CU_STREAM_PER_THREAD ? own : stream ? stream : streams;
}

static result refused(const char *call) { return fake_cuda.refusal ? fake_cuda.refusal(call) : 0; }

static result begin(const char *call) {
    pthread_mutex_lock(&lock);
    return !current ? misuse(NO_CONTEXT) : fake_cuda.fault ? fake_cuda.fault : refused(call);
}

static result end(result code) {
    pthread_mutex_unlock(&lock);
    return code;
}

/* Starts a call that needs no context. */
#define MAY_REFUSE                                                                                           \
    result refusal = refused(__func__);                                                                      \
    if (refusal)                                                                                             \
    return refusal

/* The body of a call that needs a working context. */
#define CALL(...)                                                                                            \
    result code = begin(__func__);                                                                           \
    if (!code)                                                                                               \
        code = (__VA_ARGS__);                                                                                \
    return end(code)

static void run_kernel(fake_args args) {
    if (args.cell)
        *args.cell = *args.cell * 3 + (uint32_t)args.add;
    else
        fake_cuda.fault = ILLEGAL_ADDRESS;
}

static void run_nodes(const struct CUgraph_st *graph, size_t first, bool *conditions) {
    for (const struct CUgraphNode_st *node = graph->nodes + first; node < graph->nodes + graph->count;
         node++) {
        const kiln_steering *s = &node->steering;
        if (node->kind == PLAIN) {
            run_kernel(node->args);
        } else if (node->kind == DECISION) {
            for (int i = 0; i < s->handle_count; i++)
                conditions[s->handles[i]] = (*s->condition != 0) != s->negated && !(s->fault && *s->fault);
            if (s->odd)
                *s->odd = s->turn_is_odd;
        } else {
            for (bool again = true; again && conditions[node->condition]; again = node->kind == WHILE)
                run_nodes(graph, node->index + 1, conditions);
            return;
        }
    }
}

static result run_until(kiln__cu_stream stream, long position) {
    for (; stream && stream->done < position; stream->done++) {
        work *w = stream->first;
        stream->first = w->next;
        if (w->kind == FOLLOW)
            run_until(w->leader.stream, w->leader.position);
        else if (w->kind == COPY)
            memcpy(w->to, w->from, w->bytes);
        else if (w->kind == CLEAR)
            memset(w->to, 0, w->bytes);
        else if (w->kind == GRAPH)
            run_nodes(w->owned, 0, (bool[3]){0});
        else
            run_kernel(w->args);
        free(w->owned);
        free(w);
    }
    return fake_cuda.fault;
}

static result drain(kiln__cu_stream stream) {
    return run_until(or_default(stream), or_default(stream)->queued);
}

static result drain_all(void) {
    for (int i = 0; i < stream_count; i++)
        drain(&streams[i]);
    return fake_cuda.fault;
}

static result enqueue(kiln__cu_stream stream, work w) {
    stream = or_default(stream);
    work *copy = memcpy(malloc(sizeof w), &w, sizeof w);
    *(stream->first ? &stream->last->next : &stream->first) = copy;
    stream->last = copy;
    stream->queued++;
    return 0;
}

/* A ruined context keeps its objects, which must not look like leaks. `objects` counts the real ones. */
static void *make(size_t bytes) {
    static void *volatile latest[MOST];
    static size_t count;
    fake_cuda.objects++;
    return latest[count++ % MOST] = calloc(1, bytes);
}

static result destroy(void *object) { return fake_cuda.objects--, free(object), 0; }

/* ---- Devices ---- */

static result cuInit(unsigned flags) {
    MAY_REFUSE;
    return fake_cuda.start_result;
}
static result cuGetErrorName(result code, const char **name) { return *name = "FAKE_ERROR", 0; }
static result cuGetErrorString(result code, const char **words) {
    return *words = code == ILLEGAL_ADDRESS ? "an illegal memory access" : "refused", 0;
}
static result cuDeviceGetCount(int *count) {
    MAY_REFUSE;
    return *count = fake_cuda.devices, 0;
}
static result cuDeviceGet(int *device, int ordinal) {
    MAY_REFUSE;
    return *device = ordinal, 0;
}
static result cuDeviceGetName(char *name, int room, int device) {
    MAY_REFUSE;
    return strncpy(name, "Fake GPU", room), 0;
}
static result cuDeviceTotalMem(size_t *bytes, int device) {
    MAY_REFUSE;
    return *bytes = fake_cuda.memory_bytes, 0;
}
static result cuDevicePrimaryCtxRetain(kiln__cu_context *context, int device) {
    MAY_REFUSE;
    return fake_cuda.context_result ? fake_cuda.context_result : (*context = &primaries[device], 0);
}
static result cuCtxGetCurrent(kiln__cu_context *context) {
    MAY_REFUSE;
    return *context = current, 0;
}
static result cuCtxSetCurrent(kiln__cu_context context) {
    MAY_REFUSE;
    return current = context, 0;
}
static result cuCtxSynchronize(void) { CALL(drain_all()); }

static result cuDeviceGetAttribute(int *value, unsigned which, int device) {
    MAY_REFUSE;
    switch (which) {
    case KILN__CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = fake_cuda.arch / 10, 0;
    case KILN__CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = fake_cuda.arch % 10, 0;
    case KILN__CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return *value = fake_cuda.has_pools, 0;
    case KILN__CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return *value = 200 << 10, 0;
    case KILN__CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return *value = 1024, 0;
    case KILN__CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: return *value = 0, 0;
    case KILN__CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES:
        return *value = fake_cuda.shares_page_tables, 0;
    default: return *value = 4, 0;
    }
}

/* ---- Modules and launches ---- */

static result load(kiln__cu_module *module, const char *image) {
    if (fake_cuda.takes_any_image)
        return *module = make(sizeof **module), fake_cuda.modules++, 0;
    if (memcmp(image, "\177ELF", 4) != 0 && !(fake_cuda.loaded_ptx = strstr(image, ".entry") != NULL))
        return misuse(INVALID);
    *module = make(sizeof **module);
    (*module)->function.shared_limit = SHARED_BY_DEFAULT;
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    for (size_t at = 0; image[0] == '\177' && at + 24 <= header.e_shoff; at++)
        (*module)->function.steers |= memcmp(image + at, "cudaGraphSetConditional", 24) == 0;
    return fake_cuda.modules++, 0;
}

static fake_args arguments_for(kiln__cu_function function, void **args) {
    static uint32_t unread;
    return function->idles ? (fake_args){&unread, 0} : *(fake_args *)args[0];
}

static result launch(kiln__cu_function function, const unsigned *block, unsigned shared,
                     kiln__cu_stream stream, void **args) {
    if ((int)shared > function->shared_limit)
        return misuse(INVALID);
    fake_cuda.launches++;
    memcpy(fake_cuda.last_block, block, sizeof fake_cuda.last_block);
    return enqueue(stream, (work){.kind = KERNEL, .args = arguments_for(function, args)});
}

static result cuModuleLoadData(kiln__cu_module *module, const void *image) { CALL(load(module, image)); }
static result cuModuleUnload(kiln__cu_module module) { CALL(fake_cuda.modules--, destroy(module)); }
static result cuModuleGetFunction(kiln__cu_function *function, kiln__cu_module module, const char *name) {
    CALL(module->function.idles = fake_cuda.only_kernel && !strstr(name, fake_cuda.only_kernel),
         *function = &module->function, 0);
}
static result cuModuleGetGlobal(kiln__cu_address *address, size_t *bytes, kiln__cu_module module,
                                const char *name) {
    CALL(strstr(name, "loose_record") ? (*address = (uintptr_t)&fake_cuda.loose_record, *bytes = 8, 0)
                                      : INVALID);
}
static result cuFuncGetAttribute(int *value, unsigned which, kiln__cu_function function) {
    CALL(*value = which == KILN__CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? function->shared_limit
                  : which == KILN__CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK       ? 1024
                                                                                 : 16,
         0);
}
static result cuFuncSetAttribute(kiln__cu_function function, unsigned which, int value) {
    CALL(which != KILN__CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? 0
         : value < function->shared_limit                               ? misuse(INVALID)
                                          : (function->shared_limit = value, 0));
}
static result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, kiln__cu_function function, int threads,
                                                          size_t shared) {
    CALL(*count = shared > SHARED_BY_DEFAULT ? 1 : 2048 / threads, 0);
}
static result cuLaunchKernel(kiln__cu_function function, unsigned gx, unsigned gy, unsigned gz, unsigned x,
                             unsigned y, unsigned z, unsigned shared, kiln__cu_stream stream, void **args,
                             void **extra) {
    CALL(gx && gy && gz ? launch(function, (unsigned[]){x, y, z}, shared, stream, args) : misuse(INVALID));
}
static result cuLaunchKernelEx(const kiln__cu_launch_config *config, kiln__cu_function function, void **args,
                               void **extra) {
    CALL(fake_cuda.dependent_launches +=
         config->attributes[0].id == KILN__CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
         launch(function, config->block, config->shared, config->stream, args));
}

/* ---- Memory ---- */

static struct block *block_at(const char *address) {
    for (struct block *b = blocks; b < blocks + MOST; b++)
        if (address ? b->start && address >= b->start && address < b->start + b->bytes : !b->start)
            return b;
    return NULL;
}

static result allocate(void *out, size_t bytes, unsigned type) {
    size_t counted = type == KILN__CU_MEMORYTYPE_DEVICE ? bytes : 0;
    if (!bytes)
        return misuse(INVALID);
    if (counted > fake_cuda.memory_bytes - fake_cuda.used_bytes)
        return KILN__CUDA_ERROR_OUT_OF_MEMORY;
    struct block *b = block_at(NULL);
    *b =
        (struct block){aligned_alloc(256, (bytes + 255) / 256 * 256), bytes, type, current - primaries, NULL};
    fake_cuda.used_bytes += counted;
    fake_cuda.objects++;
    return memcpy(out, &b->start, sizeof b->start), 0;
}

static result release(void *address) {
    struct block *b = block_at(address);
    fake_cuda.used_bytes -= b->type == KILN__CU_MEMORYTYPE_DEVICE ? b->bytes : 0;
    b->start = NULL;
    return destroy(address);
}

/* Ordinary memory is read at once and filled at once; memory that the driver knows, only later. */
static result copy(void *to, const void *from, size_t bytes, kiln__cu_stream stream) {
    work w = {.kind = COPY, .to = to, .from = from, .bytes = bytes};
    if (!block_at(from) && !fake_cuda.shares_page_tables)
        w.from = w.owned = memcpy(malloc(bytes), from, bytes);
    enqueue(stream, w);
    return block_at(to) ? 0 : drain(stream);
}

static result describe(const struct block *b, unsigned count, const unsigned *which, void **out) {
    for (unsigned i = 0; i < count; i++)
        *(unsigned *)out[i] = !b                                                      ? 0
                              : which[i] == KILN__CU_POINTER_ATTRIBUTE_MEMORY_TYPE    ? b->type
                              : which[i] == KILN__CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? (unsigned)b->device
                                                                                      : 0;
    return 0;
}

static result cuMemAlloc(kiln__cu_address *address, size_t bytes) {
    CALL(allocate(address, bytes, KILN__CU_MEMORYTYPE_DEVICE));
}
static result cuMemFree(kiln__cu_address address) { CALL(release(pointer(address))); }
static result cuMemPoolCreate(kiln__cu_pool *pool, const kiln__cu_pool_properties *properties) {
    /* It holds a bit for each device with access. */
    CALL(fake_cuda.pool_result ? fake_cuda.pool_result : (*pool = make(sizeof(unsigned)), 0));
}
static result cuMemPoolDestroy(kiln__cu_pool pool) { CALL(destroy(pool)); }
static result cuMemPoolSetAttribute(kiln__cu_pool pool, unsigned which, void *value) { CALL(0); }
static result cuMemPoolTrimTo(kiln__cu_pool pool, size_t bytes) { CALL(0); }
static result cuMemAllocFromPoolAsync(kiln__cu_address *address, size_t bytes, kiln__cu_pool pool,
                                      kiln__cu_stream stream) {
    CALL(allocate(address, bytes, KILN__CU_MEMORYTYPE_DEVICE)
             ?: (block_at(pointer(*address))->pool = pool, 0));
}
static result cuMemFreeAsync(kiln__cu_address address, kiln__cu_stream stream) {
    CALL(drain(stream), release(pointer(address)));
}
static result cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    CALL(fake_cuda.pin_result ? fake_cuda.pin_result : allocate(address, bytes, KILN__CU_MEMORYTYPE_HOST));
}
static result cuMemFreeHost(void *address) { CALL(release(address)); }
static result cuPointerGetAttributes(unsigned count, unsigned *which, void **out, kiln__cu_address address) {
    CALL(describe(block_at(pointer(address)), count, which, out));
}
static result cuMemcpyAsync(kiln__cu_address to, kiln__cu_address from, size_t bytes,
                            kiln__cu_stream stream) {
    CALL(copy(pointer(to), pointer(from), bytes, stream));
}
static result cuMemcpyHtoDAsync(kiln__cu_address to, const void *from, size_t bytes, kiln__cu_stream stream) {
    CALL(copy(pointer(to), from, bytes, stream));
}
static result cuMemcpyDtoHAsync(void *to, kiln__cu_address from, size_t bytes, kiln__cu_stream stream) {
    CALL(copy(to, pointer(from), bytes, stream));
}
static result cuMemsetD8Async(kiln__cu_address to, unsigned char value, size_t bytes,
                              kiln__cu_stream stream) {
    CALL(enqueue(stream, (work){.kind = CLEAR, .to = pointer(to), .bytes = bytes}));
}

/* ---- Peers and OpenGL ---- */

static result copy_from_peer(void *to, kiln__cu_context to_context, const void *from,
                             kiln__cu_context from_context, size_t bytes, kiln__cu_stream stream) {
    const struct block *source = block_at(from);
    if (block_at(to)->device != to_context - primaries || source->device != from_context - primaries)
        return misuse(INVALID);
    unsigned welcome = !fake_cuda.has_peers ? 0
                       : source->pool       ? *(unsigned *)source->pool
                                            : from_context->peers;
    ++*(welcome >> (to_context - primaries) & 1 ? &fake_cuda.direct_peer_copies
                                                : &fake_cuda.staged_peer_copies);
    return copy(to, from, bytes, stream);
}

static result cuDeviceCanAccessPeer(int *can, int device, int peer) {
    MAY_REFUSE;
    return *can = fake_cuda.has_peers, 0;
}
static result cuCtxEnablePeerAccess(kiln__cu_context peer, unsigned flags) {
    CALL(fake_cuda.has_peers && peer != current ? (peer->peers |= 1U << (current - primaries), 0)
                                                : misuse(INVALID));
}
static result cuMemPoolSetAccess(kiln__cu_pool pool, const kiln__cu_access *access, size_t count) {
    CALL(fake_cuda.has_peers ? (*(unsigned *)pool |= 1U << access->location, 0) : misuse(INVALID));
}
static result cuMemcpyPeerAsync(kiln__cu_address to, kiln__cu_context to_context, kiln__cu_address from,
                                kiln__cu_context from_context, size_t bytes, kiln__cu_stream stream) {
    CALL(copy_from_peer(pointer(to), to_context, pointer(from), from_context, bytes, stream));
}

struct CUgraphicsResource_st {
    bool mapped;
};

static result set_mapped(kiln__cu_graphics resource, bool mapped) {
    return resource->mapped == mapped ? misuse(INVALID) : (resource->mapped = mapped, 0);
}

static result cuGraphicsGLRegisterBuffer(kiln__cu_graphics *resource, unsigned buffer, unsigned flags) {
    CALL(fake_cuda.graphics_result
             ?: (*resource = make(sizeof **resource),
                 allocate(&fake_cuda.gl_memory, FAKE_GL_BYTES, KILN__CU_MEMORYTYPE_DEVICE)));
}
static result cuGraphicsUnregisterResource(kiln__cu_graphics resource) {
    CALL(drain_all(), release(fake_cuda.gl_memory), destroy(resource));
}
static result cuGraphicsMapResources(unsigned count, kiln__cu_graphics *resources, kiln__cu_stream stream) {
    CALL(set_mapped(*resources, true));
}
static result cuGraphicsUnmapResources(unsigned count, kiln__cu_graphics *resources, kiln__cu_stream stream) {
    CALL(drain(stream), set_mapped(*resources, false));
}
static result cuGraphicsResourceGetMappedPointer(kiln__cu_address *address, size_t *bytes,
                                                 kiln__cu_graphics resource) {
    CALL(*address = (uintptr_t)fake_cuda.gl_memory, *bytes = FAKE_GL_BYTES,
         resource->mapped ? 0 : misuse(INVALID));
}

/* ---- Streams and events ---- */

static kiln__cu_stream new_stream(void) {
    kiln__cu_stream stream = streams + 1;
    while (stream < streams + stream_count && (!stream->destroyed || stream->first))
        stream++;
    stream_count += stream == streams + stream_count;
    stream->destroyed = false;
    return stream;
}

static result cuStreamCreate(kiln__cu_stream *stream, unsigned flags) {
    CALL(fake_cuda.objects++, *stream = new_stream(), 0);
}
static result cuStreamDestroy(kiln__cu_stream stream) { CALL(stream->destroyed = true, destroy(NULL)); }
static result cuStreamGetCtx(kiln__cu_stream stream, kiln__cu_context *context) {
    CALL(*context = current, 0);
}
static result cuStreamSynchronize(kiln__cu_stream stream) { CALL(fake_cuda.waits++, drain(stream)); }
static result cuStreamWaitEvent(kiln__cu_stream stream, kiln__cu_event event, unsigned flags) {
    CALL(enqueue(stream, (work){.kind = FOLLOW, .leader = *event}));
}
static result cuEventCreate(kiln__cu_event *event, unsigned flags) { CALL(*event = make(sizeof **event), 0); }
static result cuEventDestroy(kiln__cu_event event) { CALL(destroy(event)); }
static result cuEventRecord(kiln__cu_event event, kiln__cu_stream stream) {
    CALL(*event = (struct CUevent_st){or_default(stream), or_default(stream)->queued}, 0);
}
static result cuEventSynchronize(kiln__cu_event event) { CALL(run_until(event->stream, event->position)); }
static result cuEventQuery(kiln__cu_event event) {
    CALL(event->stream->done < event->position ? KILN__CUDA_ERROR_NOT_READY : 0);
}
static result cuEventElapsedTime(float *ms, kiln__cu_event from, kiln__cu_event to) {
    CALL(*ms = (float)(to->position - from->position), 0);
}

/* ---- Graphs ---- */

static void set_arguments(kiln__cu_node node, const kiln__cu_node_params *params) {
    node->kind = params->function->steers ? DECISION : PLAIN;
    if (node->kind == PLAIN)
        node->args = arguments_for(params->function, params->args);
    else
        memcpy(&node->steering, params->args[0], sizeof node->steering);
}

static result add_node(kiln__cu_node *node, kiln__cu_graph graph, size_t inputs,
                       const kiln__cu_node_params *params) {
    if (!params->blocks[0] || (int)params->shared > params->function->shared_limit)
        return misuse(INVALID);
    *node = &graph->nodes[graph->count];
    **node = (struct CUgraphNode_st){.index = graph->count++, .inputs = inputs};
    return set_arguments(*node, params), 0;
}

static result add_conditional(kiln__cu_node *node, kiln__cu_graph graph, size_t inputs,
                              kiln__cu_conditional_params *params) {
    if (params->node_type != KILN__CU_GRAPH_NODE_TYPE_CONDITIONAL || params->body_count != 1 ||
        params->condition != graph->condition_count || params->context != current)
        return misuse(INVALID);
    *node = &graph->nodes[graph->count];
    **node = (struct CUgraphNode_st){.index = graph->count++,
                                     .inputs = inputs,
                                     .kind = params->kind == KILN__CU_GRAPH_COND_TYPE_IF ? IF : WHILE,
                                     .condition = params->condition};
    graph->self = graph;
    params->bodies = &graph->self;
    return 0;
}

static result instantiate(kiln__cu_executable *executable, kiln__cu_graph graph) {
    for (size_t i = 1; i < graph->count; i++)
        if (graph->nodes[i].inputs != (graph->nodes[i - 1].kind < IF))
            return misuse(INVALID);
    return *executable = memcpy(make(sizeof *graph), graph, sizeof *graph), 0;
}

static result launch_graph(kiln__cu_graph graph, kiln__cu_stream stream) {
    enqueue(stream, (work){.kind = GRAPH, .owned = memcpy(malloc(sizeof *graph), graph, sizeof *graph)});
    return fake_cuda.graph_launches++, 0;
}

static result cuGraphCreate(kiln__cu_graph *graph, unsigned flags) { CALL(*graph = make(sizeof **graph), 0); }
static result cuGraphDestroy(kiln__cu_graph graph) { CALL(destroy(graph)); }
static result cuGraphAddKernelNode(kiln__cu_node *node, kiln__cu_graph graph, const kiln__cu_node *inputs,
                                   size_t count, const kiln__cu_node_params *params) {
    CALL(add_node(node, graph, count && *inputs == &graph->nodes[graph->count - 1], params));
}
static result cuGraphAddDependencies(kiln__cu_graph graph, const kiln__cu_node *from, const kiln__cu_node *to,
                                     const kiln__cu_edge *edge, size_t count) {
    CALL((*to)->inputs += *from + 1 == *to, fake_cuda.early_edges += edge->type, 0);
}
static result cuGraphAddNode(kiln__cu_node *node, kiln__cu_graph graph, const kiln__cu_node *inputs,
                             const kiln__cu_edge *edges, size_t count, kiln__cu_conditional_params *params) {
    CALL(add_conditional(node, graph, count && *inputs == &graph->nodes[graph->count - 1], params));
}
static result cuGraphConditionalHandleCreate(kiln__cu_condition *condition, kiln__cu_graph graph,
                                             kiln__cu_context context, unsigned initial, unsigned flags) {
    CALL(*condition = ++graph->condition_count, 0);
}
static result cuGraphInstantiateWithFlags(kiln__cu_executable *executable, kiln__cu_graph graph,
                                          unsigned long long flags) {
    CALL(fake_cuda.graph_result ? fake_cuda.graph_result : instantiate(executable, graph));
}
static result cuGraphExecKernelNodeSetParams(kiln__cu_executable executable, kiln__cu_node node,
                                             const kiln__cu_node_params *params) {
    CALL(set_arguments(&((kiln__cu_graph)executable)->nodes[node->index], params), fake_cuda.node_updates++,
         0);
}
static result cuGraphExecDestroy(kiln__cu_executable executable) { CALL(destroy(executable)); }
static result cuGraphLaunch(kiln__cu_executable executable, kiln__cu_stream stream) {
    CALL(launch_graph((kiln__cu_graph)executable, stream));
}

/* ---- Exports ---- */

result cuDriverGetVersion(int *version) { return *version = fake_cuda.version, 0; }

result cuGetProcAddress_v2(const char *wanted, void **function, int version, uint64_t flags,
                           unsigned *found) {
#define SET(name, since, parameters) .name = name,
#define FIND(name, since, parameters)                                                                        \
    if (strcmp(wanted, #name) == 0 && version == (since))                                                    \
        *function = (void *)table.name;
    static const kiln__cu_driver table = {KILN__CU_FUNCTIONS(SET)};
    *function = NULL;
    if (!fake_cuda.missing_function || strcmp(wanted, fake_cuda.missing_function) != 0) {
        KILN__CU_FUNCTIONS(FIND)
    }
    return version > fake_cuda.version ? INVALID : 0;
}

/* NOLINTEND(misc-unused-parameters, clang-analyzer-*) */
