/* Other libraries' memory, other devices, .npy files, OpenGL and DLPack. Part of kiln.h. */
#ifndef KILN_INTEROP_H
#define KILN_INTEROP_H

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Foreign memory ---- */

/* Zero means the default throughout; `size` may be left zero in C. */
typedef struct kiln_wrap_options {
    size_t size;
    bool read_only;         /* a write through the handle is an error */
    const int64_t *strides; /* in elements, for each axis; any but row-major ones make it read-only */
    kiln_stream *stream;    /* whose work so far comes before kiln's; NULL is the device's own */

    /* Called once, when no array, DLPack tensor or launched work needs the memory any more: from some later
     * call on the device or its kiln_close, with no lock held. Not called if kiln_wrap fails. */
    void (*release)(void *user);
    void *user;
} kiln_wrap_options;

/* kiln_wrap(dev, type, shape, address, options): an array whose elements are the device memory at `address`,
 * which must be aligned as `type` is. Writes through the handle land there, and arrays made from it earlier
 * keep their meaning. Others may change the memory only between kiln_borrow for writing and kiln_return. It
 * must last until `release` is called or kiln_unwrap returns, since lazy arrays may outlive the handle.
 * `options` may be NULL. */
#define kiln_wrap(dev, type, shape, address, ...)                                                            \
    kiln_wrap_v(dev, type, KILN__ADDRESS(shape), address, __VA_ARGS__, KILN__POINTEE(address))
KILN_API kiln_array *kiln_wrap_v(kiln_device *dev, const char *type, const kiln_shape *shape, void *address,
                                 const kiln_wrap_options *options, const char *pointee);

/* Gives the memory back now: moves the arrays that still need it to a copy, waits, and reports a failure of
 * the work that wrote it. The handle can then only be released. It is refused while the memory is borrowed.
 */
KILN_API kiln_status kiln_unwrap(kiln_array *a);

/* Evaluates `value`, an array that broadcasts to the shape of `a` or a number, and writes it through `a`
 * without waiting. Wrapped memory is written by the kernel that computes the value. The two handles then
 * share that memory, so release `value` before the next write, or it will be moved to a copy. */
#define kiln_assign(a, value) kiln_assign_v(a, KILN__ARG(value))
KILN_API kiln_status kiln_assign_v(kiln_array *a, const kiln_arg *value);

/* ---- Other devices ---- */

/* Evaluates `a` and gives its values as an array on `dev`, where a type from kiln_define must be defined
 * alike. Between GPUs it goes peer to peer where they can, and does not wait. */
KILN_API kiln_array *kiln_copy_to(kiln_device *dev, kiln_array *a);

/* ---- NumPy's files ----
 * Here and in DLPack, "float2" and "double2" are the complex types. Any other vector type leaves kiln as a
 * last axis, and a struct cannot leave. */

/* An array with the file's type, shape and values. */
KILN_API kiln_array *kiln_load_npy(kiln_device *dev, const char *path);

/* Evaluates `a` and waits. The file is replaced whole, or not at all. */
KILN_API kiln_status kiln_save_npy(kiln_array *a, const char *path);

/* ---- OpenGL ----
 * Each call needs the buffer's context, of OpenGL 3.2 or OpenGL ES 3.0 or later, current on its thread. */

typedef struct kiln_gl_buffer kiln_gl_buffer;

/* eglGetProcAddress, glfwGetProcAddress, or the like. */
typedef void (*kiln_gl_function)(void);
typedef kiln_gl_function (*kiln_gl_loader)(const char *name);

/* `name` is from glGenBuffers, and has its storage. Register it again after a glBufferData. */
KILN_API kiln_gl_buffer *kiln_gl_register(kiln_device *dev, unsigned name, kiln_gl_loader loader);

/* The start of the buffer as a wrapped array, after OpenGL's work so far. OpenGL must leave the buffer alone
 * until kiln_gl_unmap. With KILN_WRITE, the elements start undefined. */
#define kiln_gl_map(buffer, type, shape, access) kiln_gl_map_v(buffer, type, KILN__ADDRESS(shape), access)
KILN_API kiln_array *kiln_gl_map_v(kiln_gl_buffer *buffer, const char *type, const kiln_shape *shape,
                                   kiln_access access);

/* Unwraps the array and waits for the device, so that OpenGL's later work comes after kiln's. */
KILN_API kiln_status kiln_gl_unmap(kiln_gl_buffer *buffer);

/* Unmaps it if need be. Call it before the buffer or its context is deleted. NULL is ignored. */
KILN_API kiln_status kiln_gl_release(kiln_gl_buffer *buffer);

/* ---- DLPack ----
 * The structs are dlpack.h's, which kiln does not need. `stream` is the other side's. */

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* Wraps the tensor, and calls its deleter as kiln_wrap calls `release`. After a failure it is still the
 * caller's. */
KILN_API kiln_array *kiln_from_dlpack(kiln_device *dev, struct DLManagedTensorVersioned *tensor,
                                      kiln_stream *stream);

/* Borrows `a` until the tensor's deleter is called, from any thread, even after the handle's end or
 * kiln_close. With KILN_READ the tensor is marked read-only, and keeps its values if `a` is written. */
KILN_API struct DLManagedTensorVersioned *kiln_to_dlpack(kiln_array *a, kiln_access access,
                                                         kiln_stream *stream);

/* The same for the structs from before DLPack 1.0, which have no mark for read-only. */
KILN_API kiln_array *kiln_from_dlpack_legacy(kiln_device *dev, struct DLManagedTensor *tensor,
                                             kiln_stream *stream);
KILN_API struct DLManagedTensor *kiln_to_dlpack_legacy(kiln_array *a, kiln_access access,
                                                       kiln_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
