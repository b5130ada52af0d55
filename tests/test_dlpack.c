/* DLPack from C. tests/interop/test_python.py has real libraries on the other side. */
#include "support/foreign.h"

#include "array/interop/dlpack.h"

#include <limits.h>
#include <string.h>

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif

enum { N = 24 };

static void declarations_match_the_header(void **state) {
    (void)state;
#ifdef DLPACK_DLPACK_H_
#define SAME_MEMBER(ours, mine, theirs, member)                                                              \
    assert_int_equal(offsetof(ours, mine), offsetof(theirs, member));                                        \
    assert_int_equal(sizeof(((ours *)0)->mine), sizeof(((theirs *)0)->member))
#define SAME_IN_TENSOR(mine, member) SAME_MEMBER(kiln__dl_tensor, mine, DLTensor, member)
    SAME_IN_TENSOR(data, data);
    SAME_IN_TENSOR(device_type, device.device_type);
    SAME_IN_TENSOR(device_id, device.device_id);
    SAME_IN_TENSOR(rank, ndim);
    SAME_IN_TENSOR(code, dtype.code);
    SAME_IN_TENSOR(bits, dtype.bits);
    SAME_IN_TENSOR(lanes, dtype.lanes);
    SAME_IN_TENSOR(shape, shape);
    SAME_IN_TENSOR(strides, strides);
    SAME_IN_TENSOR(byte_offset, byte_offset);
    SAME_MEMBER(kiln__dl_legacy, tensor, DLManagedTensor, dl_tensor);
    SAME_MEMBER(kiln__dl_legacy, manager, DLManagedTensor, manager_ctx);
    SAME_MEMBER(kiln__dl_legacy, deleter, DLManagedTensor, deleter);
    const int constants[][2] = {
        {KILN__DL_CPU, kDLCPU},     {KILN__DL_CUDA, kDLCUDA},     {KILN__DL_CUDA_HOST, kDLCUDAHost},
        {KILN__DL_INT, kDLInt},     {KILN__DL_UINT, kDLUInt},     {KILN__DL_CUDA_MANAGED, kDLCUDAManaged},
        {KILN__DL_FLOAT, kDLFloat}, {KILN__DL_BFLOAT, kDLBfloat}, {KILN__DL_COMPLEX, kDLComplex}};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        assert_int_equal(constants[i][0], constants[i][1]);
#ifdef DLPACK_MAJOR_VERSION
    SAME_MEMBER(kiln__dl_versioned, major, struct DLManagedTensorVersioned, version.major);
    SAME_MEMBER(kiln__dl_versioned, minor, struct DLManagedTensorVersioned, version.minor);
    SAME_MEMBER(kiln__dl_versioned, manager, struct DLManagedTensorVersioned, manager_ctx);
    SAME_MEMBER(kiln__dl_versioned, deleter, struct DLManagedTensorVersioned, deleter);
    SAME_MEMBER(kiln__dl_versioned, flags, struct DLManagedTensorVersioned, flags);
    SAME_MEMBER(kiln__dl_versioned, tensor, struct DLManagedTensorVersioned, dl_tensor);
    assert_int_equal(KILN__DL_MAJOR, DLPACK_MAJOR_VERSION);
    assert_int_equal(KILN__DL_BOOL, kDLBool);
    assert_int_equal(KILN__DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
#else
    print_message("dlpack.h is older than 1.0, so only the legacy structs were compared\n");
#endif
#else
    skip();
#endif
}

static kiln__dl_versioned *lend(kiln_array *a, kiln_access access) {
    kiln__dl_versioned *managed = (kiln__dl_versioned *)kiln_to_dlpack(a, access, NULL);
    assert_made(managed);
    return managed;
}

static kiln_array *take(kiln_device *dev, kiln__dl_versioned *managed) {
    return kiln_from_dlpack(dev, (struct DLManagedTensorVersioned *)managed, NULL);
}

static void types_and_shapes_come_back(void **state) {
    static const char *const types[][2] = {
        {"bool", "bool"},         {"char", CHAR_MIN < 0 ? "int8_t" : "uint8_t"},
        {"size_t", "uint64_t"},   {"half", "half"},
        {"bfloat16", "bfloat16"}, {"float2", "float2"},
        {"double2", "double2"},   {"uchar3", "uint8_t"}};
    const kiln_shape shapes[] = {KILN_SHAPE(), KILN_SHAPE(2, 0, 3), KILN_SHAPE(1, 2, 1, 2, 1, 2, 3)};
    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++) {
            kiln_array *a = kiln_zeros(*state, types[t][0], shapes[s]);
            kiln_array *back =
                s == 1 ? kiln_from_dlpack_legacy(*state, kiln_to_dlpack_legacy(a, KILN_READ, NULL), NULL)
                       : take(*state, lend(a, KILN_READ));
            assert_made(back);
            assert_string_equal(kiln_type_of(back), types[t][1]);
            kiln_shape shape = kiln_shape_of(back), wanted = shapes[s];
            if (strcmp(types[t][0], "uchar3") == 0)
                wanted.dims[wanted.rank++] = 3;
            assert_int_equal(shape.rank, wanted.rank);
            assert_memory_equal(shape.dims, wanted.dims, sizeof shape.dims);
            assert_true(s == 1 || kiln_borrow(back, KILN_READ, NULL) == kiln_borrow(a, KILN_READ, NULL));
        }
    }
}

static void a_tensor_for_reading_keeps_its_values(void **state) {
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(N));
    kiln__dl_versioned *managed = lend(a, KILN_READ);
    assert_int_equal(managed->flags, KILN__DL_READ_ONLY);
    assert_ok(kiln_write(a, ((uint32_t[N]){0}), sizeof(uint32_t[N])));
    kiln_array *back = take(*state, managed);
    assert_elements(uint32_t, back, scrambled(i));
    assert_null(kiln_borrow(back, KILN_WRITE, NULL));
    assert_error_has("read-only");
}

static void a_tensor_for_writing_has_the_array_until_it_is_deleted(void **state) {
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(N)), *earlier = kiln_copy(a);
    kiln_array *back = take(*state, lend(a, KILN_READ_WRITE));
    assert_ok(kiln_assign(back, 7));
    assert_null(kiln_copy(a));
    assert_error_has("until its DLPack tensor is deleted");
    assert_int_equal(kiln_return(a, NULL), KILN_ERROR_ARGUMENT);
    assert_ok(kiln_unwrap(back));
    assert_elements(uint32_t, a, 7);
    assert_elements(uint32_t, earlier, scrambled(i));
}

static void a_tensor_outlives_its_device(void **state) {
    kiln_device *other = kiln_open(support_device_name());
    kiln__dl_versioned *first = lend(scrambled_array(other, KILN_SHAPE(N)), KILN_READ_WRITE);
    kiln_array *own = take(other, lend(scrambled_array(other, KILN_SHAPE(N)), KILN_READ));
    kiln__dl_versioned *second = lend(own, KILN_READ);
    kiln_close(other);
    assert_elements(uint32_t, take(*state, first), scrambled(i));
    assert_elements(uint32_t, take(*state, second), scrambled(i));
}

static void wrapped_memory_that_is_lent_on_is_not_written(void **state) {
    kiln_array *a = kiln_wrap(*state, "uint32_t", KILN_SHAPE(N), foreign_scrambled(*state, N), NULL);
    kiln__dl_versioned *managed = lend(a, KILN_READ);
    assert_null(kiln_borrow(a, KILN_WRITE, NULL));
    assert_error_has("still lent out");
    managed->deleter(managed);
    assert_made(kiln_borrow(a, KILN_WRITE, NULL));
}

static void a_refused_tensor_stays_with_the_caller(void **state) {
    kiln__dl_versioned *sound = lend(scrambled_array(*state, KILN_SHAPE(N)), KILN_READ), bad;
#define ASSERT_REFUSED(change, words)                                                                        \
    bad = *sound;                                                                                            \
    bad.change;                                                                                              \
    assert_null(take(*state, &bad));                                                                         \
    assert_error_has(words)
    ASSERT_REFUSED(major = 2, "DLPack 2.0");
    ASSERT_REFUSED(tensor.device_type = 10, "device type 10");
    ASSERT_REFUSED(tensor.device_type ^= KILN__DL_CPU ^ KILN__DL_CUDA, "and the device is");
    ASSERT_REFUSED(tensor.bits = 4, "code 1, 4 bits");
    ASSERT_REFUSED(tensor.lanes = 2, "2 lanes");
    ASSERT_REFUSED(tensor.rank = -1, "0 to 8 axes");
    ASSERT_REFUSED(tensor.shape = NULL, "shape is NULL");
    ASSERT_REFUSED(tensor.byte_offset = 2, "not aligned");
    sound->tensor.byte_offset = 8;
    sound->tensor.shape[0] -= 2;
    sound->tensor.strides = NULL;
    assert_elements(uint32_t, take(*state, sound), scrambled(i + 2));

    assert_ok(kiln_define(*state, "typedef struct { float a; int b; } pair;"));
    assert_null(kiln_to_dlpack(kiln_zeros(*state, "pair", KILN_SHAPE(2)), KILN_READ, NULL));
    assert_error_has("cannot hold the struct pair");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declarations_match_the_header),
        cmocka_unit_test(types_and_shapes_come_back),
        cmocka_unit_test(a_tensor_for_reading_keeps_its_values),
        cmocka_unit_test(a_tensor_for_writing_has_the_array_until_it_is_deleted),
        cmocka_unit_test(a_tensor_outlives_its_device),
        cmocka_unit_test(wrapped_memory_that_is_lent_on_is_not_written),
        cmocka_unit_test(a_refused_tensor_stays_with_the_caller),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
