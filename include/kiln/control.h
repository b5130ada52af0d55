/* Functions, control flow, recordings and transfers that do not wait. Part of kiln.h. */
#ifndef KILN_CONTROL_H
#define KILN_CONTROL_H

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Functions ---- */

typedef struct kiln_function kiln_function;

/* Fills in each output with array calls on the inputs, on the calling thread and in a scope of its own. A
 * NULL output is a failure. kiln runs it once for each list of input types and shapes and remembers the
 * work, so C values that it reads must not change: pass those as inputs. It runs on every call if it does
 * more than build lazy arrays: if it reads, evaluates, uploads, writes or launches. */
typedef void kiln_body(void *user, kiln_array *const *inputs, kiln_array **outputs);

/* A function has up to 64 inputs, and 1 to 64 outputs. It lives until its release or kiln_close. */
KILN_API kiln_function *kiln_function_new(kiln_device *dev, kiln_body *body, void *user, size_t inputs,
                                          size_t outputs);
KILN_API void kiln_function_release(kiln_function *f); /* NULL is ignored */

/* kiln_call(f, outputs, inputs...) evaluates the inputs, launches the work and does not wait. An input is an
 * array, or a number, which the body sees as a rank-0 array of the number's C type. `outputs` gets new
 * handles, or NULLs after a failure. */
#define kiln_call(f, ...) kiln_call_v(f, KILN__HEAD_AND_ARGS(__VA_ARGS__))
KILN_API kiln_status kiln_call_v(kiln_function *f, kiln_array **outputs, size_t count,
                                 const kiln_arg *inputs);

/* ---- Control flow ----
 * The first inputs, one for each of the function's outputs, are the state. A turn calls the function and
 * writes its outputs through the state's handles, as a kernel would: arrays made from those earlier keep
 * their meaning. A condition is a rank-0 "bool" array. */

/* Takes `turns` turns, several to a launch where they fuse. */
#define kiln_repeat(turns, f, ...) kiln_repeat_v(turns, f, KILN__ARGS(__VA_ARGS__))
KILN_API kiln_status kiln_repeat_v(int64_t turns, kiln_function *f, size_t count, const kiln_arg *inputs);

/* Takes turns while the first array of the state, which is the condition, is true. */
#define kiln_while(f, ...) kiln_while_v(f, KILN__ARGS(__VA_ARGS__))
KILN_API kiln_status kiln_while_v(kiln_function *f, size_t count, const kiln_arg *inputs);

/* Takes one turn of `f` if the condition is true, and otherwise none, or one of `other`. */
#define kiln_if(condition, f, ...) kiln_if_v(condition, f, KILN__ARGS(__VA_ARGS__))
KILN_API kiln_status kiln_if_v(kiln_array *condition, kiln_function *f, size_t count, const kiln_arg *inputs);
#define kiln_if_else(condition, f, other, ...) kiln_if_else_v(condition, f, other, KILN__ARGS(__VA_ARGS__))
KILN_API kiln_status kiln_if_else_v(kiln_array *condition, kiln_function *f, kiln_function *other,
                                    size_t count, const kiln_arg *inputs);

/* ---- Recordings ---- */

typedef struct kiln_recording kiln_recording;

/* Until kiln_record_end, this thread's kiln_launch calls on `dev` are checked and recorded, and do not run.
 * One that is refused fails the whole recording. It keeps its kernels and its arrays' handles alive. */
KILN_API kiln_recording *kiln_record_begin(kiln_device *dev);
KILN_API kiln_status kiln_record_end(kiln_recording *recording);

/* Does what the same kiln_launch calls would do now, in order and all on `stream`. */
KILN_API kiln_status kiln_replay(kiln_recording *recording, kiln_stream *stream);
KILN_API void kiln_recording_release(kiln_recording *recording); /* NULL is ignored */

/* ---- Transfers on a stream ----
 * Memory from kiln_pinned_new is copied when `stream` gets there, and must be left alone until a wait that
 * covers the stream has returned. Any other memory is done with when the call returns. */

#define kiln_upload_async(dev, type, shape, data, bytes, stream)                                             \
    kiln_upload_async_v(dev, type, KILN__ADDRESS(shape), data, bytes, KILN__POINTEE(data), stream)
KILN_API kiln_array *kiln_upload_async_v(kiln_device *dev, const char *type, const kiln_shape *shape,
                                         const void *data, size_t bytes, const char *pointee,
                                         kiln_stream *stream);

#define kiln_write_async(a, data, bytes, stream)                                                             \
    kiln_write_async_v(a, data, bytes, KILN__POINTEE(data), stream)
KILN_API kiln_status kiln_write_async_v(kiln_array *a, const void *data, size_t bytes, const char *pointee,
                                        kiln_stream *stream);

#define kiln_read_async(a, out, bytes, stream) kiln_read_async_v(a, out, bytes, KILN__POINTEE(out), stream)
KILN_API kiln_status kiln_read_async_v(kiln_array *a, void *out, size_t bytes, const char *pointee,
                                       kiln_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
