/* Foreign memory and copies between GPUs on the fake driver, which runs work as late as it may. */
#include "support/fake.h"
#include "support/foreign.h"

#include "array/interop/dlpack.h"

enum { SMALL = 100, POOLED = 1 << 19 };

static fake_controls *fake;
static kiln_device *gpus[2];

static int open_gpus(void **state) {
    (void)state;
    *fake = (fake_controls){
        .version = 13000, .devices = 2, .arch = 90, .has_pools = 1, .has_peers = 1, .memory_bytes = 1 << 28};
    return !(gpus[0] = kiln_open("cuda:0")) || !(gpus[1] = kiln_open("cuda:1"));
}

static int close_gpus(void **state) {
    (void)state;
    kiln_close(gpus[0]);
    kiln_close(gpus[1]);
    return fake->misuses || fake->objects;
}

/* The source is overwritten, and waited for, before anything waits for the copy. */
static void copy_both_ways(void) {
    for (int turn = 0; turn < 4; turn++) {
        int64_t count = turn < 2 ? SMALL : POOLED;
        kiln_array *a = scrambled_array(gpus[turn % 2], KILN_SHAPE(count));
        int waits = fake->waits;
        kiln_array *b = kiln_copy_to(gpus[1 - turn % 2], kiln_slice(a, 0, 0, KILN_END, 1));
        assert_int_equal(fake->waits, waits);
        assert_elements(uint32_t, b, scrambled(i));

        a = scrambled_array(gpus[turn % 2], KILN_SHAPE(count));
        b = kiln_copy_to(gpus[1 - turn % 2], a);
        uint32_t *zeros = must_allocate(count, sizeof *zeros);
        assert_ok(kiln_write(a, zeros, (size_t)count * sizeof *zeros));
        free(zeros);
        assert_elements(uint32_t, a, 0);
        assert_elements(uint32_t, b, scrambled(i));
    }
}

static void peers_copy_directly(void **state) {
    (void)state;
    copy_both_ways();
    assert_int_equal(fake->direct_peer_copies, 8);
}

static void other_gpus_copy_through_the_driver(void **state) {
    (void)state;
    fake->has_peers = 0;
    copy_both_ways();
    assert_int_equal(fake->staged_peer_copies, 8);
}

static void values_pass_through_the_cpu_and_a_file(void **state) {
    (void)state;
    kiln_device *cpu = kiln_open("cpu"), *again = kiln_open("cuda:0");
    kiln_array *a = kiln_copy_to(again, kiln_copy_to(gpus[0], scrambled_array(cpu, KILN_SHAPE(POOLED))));
    const char *path = support_path(support_temp_dir(), "a.npy");
    assert_ok(kiln_save_npy(a, path));
    kiln_close(again);
    assert_elements(uint32_t, kiln_copy_to(cpu, kiln_load_npy(gpus[1], path)), scrambled(i));
    kiln_close(cpu);
}

static void memory_that_the_gpu_cannot_use_is_refused(void **state) {
    (void)state;
    uint32_t on_host[4] = {0}, *memory = foreign_scrambled(gpus[1], POOLED);
    assert_null(kiln_wrap(gpus[0], "uint32_t", KILN_SHAPE(4), on_host, NULL));
    assert_error_has("host memory that the GPU cannot reach");
    assert_null(kiln_wrap(gpus[0], "uint32_t", KILN_SHAPE(4), memory, NULL));
    assert_error_has("is memory of cuda:1, and the device is cuda:0");
    assert_null(kiln_wrap(gpus[1], "uint32_t", KILN_SHAPE(POOLED + 1), memory, NULL));
    assert_error_has("ends sooner");
    assert_made(
        kiln_wrap(gpus[0], "uint32_t", KILN_SHAPE(4), kiln_pinned_new(gpus[0], sizeof on_host), NULL));

    struct DLManagedTensor *tensor =
        kiln_to_dlpack_legacy(scrambled_array(gpus[1], KILN_SHAPE(4)), KILN_READ, NULL);
    assert_null(kiln_from_dlpack_legacy(gpus[0], tensor, NULL));
    assert_error_has("the tensor is on cuda:1, and the device is cuda:0");
    assert_made(kiln_from_dlpack_legacy(gpus[1], tensor, NULL));
}

static void count_release(void *user) { ++*(int *)user; }

static void wrapped_memory_is_ordered_with_its_stream(void **state) {
    (void)state;
    kiln_device *dev = gpus[0];
    uint32_t *memory = foreign_scrambled(dev, SMALL), *pinned = kiln_pinned_new(dev, sizeof *pinned);
    assert_ok(kiln_wait(dev));
    kiln_stream *producer = kiln_stream_new(dev), *consumer = kiln_stream_new(dev);
    *pinned = 7;
    assert_ok(kiln_copy_async(dev, memory, pinned, sizeof *pinned, producer));
    int released = 0;
    kiln_array *a =
        kiln_wrap(dev, "uint32_t", KILN_SHAPE(1), memory,
                  &(kiln_wrap_options){.stream = producer, .release = count_release, .user = &released});
    kiln_array *earlier = kiln_copy(a);
    assert_ok(kiln_write(a, &(uint32_t){8}, sizeof *pinned));
    assert_ok(kiln_read_async(a, pinned, sizeof *pinned, consumer));
    kiln_release(a);
    assert_made(kiln_copy(earlier));
    assert_int_equal(released, 0);
    assert_elements(uint32_t, earlier, 7);
    assert_int_equal(released, 1);
    assert_int_equal(*pinned, 8);
}

static void a_tensor_is_ordered_with_its_stream(void **state) {
    (void)state;
    kiln_device *dev = gpus[0];
    kiln_stream *stream = kiln_stream_new(dev);
    uint32_t *pinned = kiln_pinned_new(dev, sizeof *pinned);
    kiln_array *a = scrambled_array(dev, KILN_SHAPE(2));
    kiln__dl_legacy *managed = (kiln__dl_legacy *)kiln_to_dlpack_legacy(a, KILN_READ_WRITE, stream);
    uint32_t *data = managed->tensor.data;
    assert_ok(kiln_copy_async(dev, pinned, data, sizeof *pinned, stream));
    assert_ok(kiln_copy_async(dev, data + 1, pinned, sizeof *pinned, stream));
    managed->deleter(managed);
    assert_elements(uint32_t, a, scrambled(0));
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_gpus, close_gpus)
    const struct CMUnitTest tests[] = {
        TEST(peers_copy_directly),
        TEST(other_gpus_copy_through_the_driver),
        TEST(values_pass_through_the_cpu_and_a_file),
        TEST(memory_that_the_gpu_cannot_use_is_refused),
        TEST(wrapped_memory_is_ordered_with_its_stream),
        TEST(a_tensor_is_ordered_with_its_stream),
    };
    return (fake = support_load_fake()) ? cmocka_run_group_tests(tests, NULL, NULL) : 77;
}
