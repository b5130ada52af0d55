/* kiln's own declarations of NVIDIA's interfaces, against NVIDIA's headers. */
#include "support/support.h"

#include "backend/cuda/driver.h"
#include "backend/cuda/toolkit.h"

#if defined(KILN_HAVE_CUDA_HEADERS) && __has_include(<nvJitLink.h>)
#include <cuda.h>
#endif

/* Earlier headers lack the newest of the declarations. */
#if defined(CUDA_VERSION) && CUDA_VERSION >= 12030
#include <cudaTypedefs.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#if __has_include(<GL/gl.h>)
#include <GL/gl.h>

#include <cudaGLTypedefs.h>
#else
#define PFN_cuGraphicsGLRegisterBuffer_v3000 __typeof__(((kiln__cu_driver *)0)->cuGraphicsGLRegisterBuffer)
#endif

#define SAME_TYPE(a, b) assert_true(__builtin_types_compatible_p(a, b) && #b);
#define SAME_PLACE(ours, mine, theirs, member)                                                               \
    assert_int_equal(offsetof(ours, mine), offsetof(theirs, member))

static void constants_match(void **state) {
    (void)state;
#define SAME_VALUE(name, value) assert_int_equal(name, value);
    KILN__CU_CONSTANTS(SAME_VALUE)
    KILN__TOOLKIT_CONSTANTS(SAME_VALUE)
}

static void structs_match(void **state) {
    (void)state;
    assert_int_equal(sizeof(kiln__cu_launch_attribute), sizeof(CUlaunchAttribute));
    SAME_PLACE(kiln__cu_launch_attribute, value.flag, CUlaunchAttribute, value.cooperative);
    SAME_PLACE(kiln__cu_launch_attribute, value.flag, CUlaunchAttribute,
               value.programmaticStreamSerializationAllowed);
    SAME_PLACE(kiln__cu_launch_attribute, value.cluster[2], CUlaunchAttribute, value.clusterDim.z);
    assert_int_equal(sizeof(kiln__cu_launch_config), sizeof(CUlaunchConfig));
    SAME_PLACE(kiln__cu_launch_config, block, CUlaunchConfig, blockDimX);
    SAME_PLACE(kiln__cu_launch_config, shared, CUlaunchConfig, sharedMemBytes);
    SAME_PLACE(kiln__cu_launch_config, stream, CUlaunchConfig, hStream);
    SAME_PLACE(kiln__cu_launch_config, attributes, CUlaunchConfig, attrs);
    SAME_PLACE(kiln__cu_launch_config, attribute_count, CUlaunchConfig, numAttrs);
    assert_int_equal(sizeof(kiln__cu_node_params), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
    SAME_PLACE(kiln__cu_node_params, blocks, CUDA_KERNEL_NODE_PARAMS_v2, gridDimX);
    SAME_PLACE(kiln__cu_node_params, block, CUDA_KERNEL_NODE_PARAMS_v2, blockDimX);
    SAME_PLACE(kiln__cu_node_params, shared, CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes);
    SAME_PLACE(kiln__cu_node_params, args, CUDA_KERNEL_NODE_PARAMS_v2, kernelParams);
    assert_int_equal(sizeof(kiln__cu_edge), sizeof(CUgraphEdgeData));
    SAME_PLACE(kiln__cu_edge, from_port, CUgraphEdgeData, from_port);
    SAME_PLACE(kiln__cu_edge, type, CUgraphEdgeData, type);
    assert_int_equal(sizeof(kiln__cu_conditional_params), sizeof(CUgraphNodeParams));
    SAME_PLACE(kiln__cu_conditional_params, node_type, CUgraphNodeParams, type);
    SAME_PLACE(kiln__cu_conditional_params, condition, CUgraphNodeParams, conditional.handle);
    SAME_PLACE(kiln__cu_conditional_params, kind, CUgraphNodeParams, conditional.type);
    SAME_PLACE(kiln__cu_conditional_params, body_count, CUgraphNodeParams, conditional.size);
    SAME_PLACE(kiln__cu_conditional_params, bodies, CUgraphNodeParams, conditional.phGraph_out);
    SAME_PLACE(kiln__cu_conditional_params, context, CUgraphNodeParams, conditional.ctx);
    assert_int_equal(sizeof(kiln__cu_pool_properties), sizeof(CUmemPoolProps));
    SAME_PLACE(kiln__cu_pool_properties, location_type, CUmemPoolProps, location.type);
    SAME_PLACE(kiln__cu_pool_properties, location, CUmemPoolProps, location.id);
    assert_int_equal(sizeof(kiln__cu_access), sizeof(CUmemAccessDesc));
    SAME_PLACE(kiln__cu_access, location, CUmemAccessDesc, location.id);
    SAME_PLACE(kiln__cu_access, flags, CUmemAccessDesc, flags);
}

/* With their layouts checked, NVIDIA's structs stand in for kiln's. */
#define kiln__cu_launch_config CUlaunchConfig
#define kiln__cu_node_params CUDA_KERNEL_NODE_PARAMS_v2
#define kiln__cu_conditional_params CUgraphNodeParams
#define kiln__cu_access CUmemAccessDesc
#define kiln__cu_edge CUgraphEdgeData
#define kiln__cu_pool_properties CUmemPoolProps

static void prototypes_match(void **state) {
    (void)state;
#define SAME_DRIVER_CALL(name, since, parameters)                                                            \
    SAME_TYPE(kiln__cu_result(*) parameters, PFN_##name##_v##since)
#define SAME_NVRTC_CALL(name, parameters) SAME_TYPE(unsigned parameters, __typeof__(nvrtc##name))
#define SAME_LINKER_CALL(name, parameters) SAME_TYPE(unsigned parameters, __typeof__(nvJitLink##name))
    KILN__CU_FUNCTIONS(SAME_DRIVER_CALL)
    KILN__NVRTC_FUNCTIONS(SAME_NVRTC_CALL)
    KILN__LINKER_FUNCTIONS(SAME_LINKER_CALL)
    SAME_TYPE(kiln__cu_get_version *, PFN_cuDriverGetVersion_v2020)
    SAME_TYPE(kiln__cu_get_function *, PFN_cuGetProcAddress_v12000)
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_match),
        cmocka_unit_test(structs_match),
        cmocka_unit_test(prototypes_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
    print_message("skipped: NVIDIA's headers, of CUDA 12.3 or later, are not installed\n");
    return 77;
}
#endif
