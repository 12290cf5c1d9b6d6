// pdlb's C API, and the whole of its binary interface: the C++ headers and the Python package call only this.
//
// Errors. A function that returns int gives a negative PDLB_ERROR_ code when it fails, and pdlb_last_error() says why.
// Pointers that it was to set are then NULL. Destroying NULL does nothing.
// Data. Strings and arrays are copied unless a comment says that they are borrowed. A list of strings ends with NULL,
// and may be NULL itself.
// Threads. A job that is being built belongs to one thread at a time. All else is safe from any thread.
// Forks. In the child of a process that has made a pool or listed the devices, every call on a pool, a handle or a
// queue fails, as does making a pool. Destroying them there does nothing.
//
// Growth. Later releases only add: functions, constants, and fields at the end of the structs that say so.

#ifndef PDLB_PDLB_H
#define PDLB_PDLB_H

#include <stddef.h>
#include <stdint.h>

#define PDLB_VERSION_MAJOR 0
#define PDLB_VERSION_MINOR 1
#define PDLB_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pdlb_program pdlb_program;  ///< OpenCL C, read once with the files that it includes.
typedef struct pdlb_job pdlb_job;          ///< Steps that run in order on one device, with their data.
typedef struct pdlb_shared pdlb_shared;    ///< Data for many jobs, which goes to each device once.
typedef struct pdlb_pool pdlb_pool;        ///< Runs jobs on all its devices at once.
typedef struct pdlb_handle pdlb_handle;    ///< A submitted job. It may outlive its pool.
typedef struct pdlb_queue pdlb_queue;      ///< Reports jobs in the order in which they end.
typedef struct pdlb_pinned pdlb_pinned;    ///< Host memory that a GPU reads and writes directly.
typedef struct pdlb_report pdlb_report;    ///< What a pool has run. It may outlive its pool.

#pragma GCC visibility push(default)
// NOLINTBEGIN(modernize-use-nullptr)

/// The version of the library that is loaded, as in "1.2.3".
const char* pdlb_version(void);

// Errors

enum {
    PDLB_OK = 0,
    PDLB_ERROR_OTHER = -1,   ///< Such as a machine with no device.
    PDLB_ERROR_INPUT = -2,   ///< A call, an option or a file is wrong.
    PDLB_ERROR_MEMORY = -3,  ///< The host is out of memory.
    PDLB_ERROR_JOB = -4      ///< The job is not done. The pool goes on.
};

/// The message of this thread's last error, valid until its next one.
const char* pdlb_last_error(void);
/// Lets host code fail its job with a message: `return pdlb_fail("it diverged");`.
int pdlb_fail(const char* message);

// Arguments

/// OpenCL C's scalar types. Vectors are given as their scalars. pdlb_struct_type makes more types.
typedef int32_t pdlb_type;
enum {
    PDLB_BYTES = 0,  ///< Of no known layout. They fit any pointer, but must make a whole number of its structs.
    PDLB_CHAR = 1,
    PDLB_UCHAR = 2,
    PDLB_SHORT = 3,
    PDLB_USHORT = 4,
    PDLB_INT = 5,
    PDLB_UINT = 6,
    PDLB_LONG = 7,
    PDLB_ULONG = 8,
    PDLB_HALF = 9,
    PDLB_FLOAT = 10,
    PDLB_DOUBLE = 11
};

/// A number, a vector or an array of those within a struct.
typedef struct pdlb_field {
    const char* name;
    size_t offset;
    pdlb_type type;  ///< A scalar type, or PDLB_BYTES for what is not to be checked.
    size_t count;    ///< Of elements of `type`.
} pdlb_field;

/// A type for structs of `size` bytes, which lasts as long as the process. A job that gives them to a kernel whose
/// struct has another layout fails. With no `fields`, only the size is checked. List a nested struct's own fields.
int pdlb_struct_type(size_t size, const pdlb_field* fields, size_t count, pdlb_type* type);

enum {
    PDLB_ARG_IN = 1,
    PDLB_ARG_OUT = 2,
    PDLB_ARG_INOUT = 3,
    PDLB_ARG_INTEGER = 4,
    PDLB_ARG_REAL = 5,
    PDLB_ARG_VALUE = 6,
    PDLB_ARG_LOCAL = 7,
    PDLB_ARG_SCRATCH = 8,
    PDLB_ARG_SHARED = 9,
    PDLB_ARG_NULL = 10,
    PDLB_ARG_SAMPLER = 11
};

/// Anything that a kernel can be given. Made by the functions below and by pdlb_job_scratch.
typedef struct pdlb_arg {
    int32_t kind;
    pdlb_type type;
    size_t count;  ///< Of elements of `type`.
    union {
        const void* pointer;
        int64_t integer;
        double real;
    } as;
} pdlb_arg;

/// Memory that is read and never changed. Like the next two, it is borrowed until the job ends.
static inline pdlb_arg pdlb_arg_in(pdlb_type type, const void* data, size_t count) {
    const pdlb_arg arg = {PDLB_ARG_IN, type, count, {data}};
    return arg;
}

/// Memory that is written. Elements that the job does not write keep their values.
static inline pdlb_arg pdlb_arg_out(pdlb_type type, void* data, size_t count) {
    const pdlb_arg arg = {PDLB_ARG_OUT, type, count, {data}};
    return arg;
}

static inline pdlb_arg pdlb_arg_inout(pdlb_type type, void* data, size_t count) {
    const pdlb_arg arg = {PDLB_ARG_INOUT, type, count, {data}};
    return arg;
}

/// A number, which is converted to the parameter's type if it fits.
static inline pdlb_arg pdlb_arg_integer(int64_t value) {
    pdlb_arg arg = {PDLB_ARG_INTEGER, PDLB_BYTES, 1, {NULL}};
    arg.as.integer = value;
    return arg;
}

static inline pdlb_arg pdlb_arg_real(double value) {
    pdlb_arg arg = {PDLB_ARG_REAL, PDLB_BYTES, 1, {NULL}};
    arg.as.real = value;
    return arg;
}

/// A number or a vector's components, converted likewise; or a struct. The call that takes it copies it.
static inline pdlb_arg pdlb_arg_value(pdlb_type type, const void* data, size_t count) {
    const pdlb_arg arg = {PDLB_ARG_VALUE, type, count, {data}};
    return arg;
}

/// A work-group's local memory.
static inline pdlb_arg pdlb_arg_local(pdlb_type type, size_t count) {
    const pdlb_arg arg = {PDLB_ARG_LOCAL, type, count, {NULL}};
    return arg;
}

static inline pdlb_arg pdlb_arg_shared(const pdlb_shared* data) {
    const pdlb_arg arg = {PDLB_ARG_SHARED, PDLB_BYTES, 0, {data}};
    return arg;
}

/// A null pointer to global or constant memory.
static inline pdlb_arg pdlb_arg_null(void) {
    const pdlb_arg arg = {PDLB_ARG_NULL, PDLB_BYTES, 0, {NULL}};
    return arg;
}

/// What a sampler gives outside an image. The last two need PDLB_SAMPLER_NORMALIZED.
enum {
    PDLB_ADDRESS_CLAMP_TO_EDGE = 0,
    PDLB_ADDRESS_CLAMP = 1,
    PDLB_ADDRESS_NONE = 2,
    PDLB_ADDRESS_REPEAT = 3,
    PDLB_ADDRESS_MIRRORED_REPEAT = 4
};
enum {
    PDLB_SAMPLER_LINEAR = 8,      ///< It interpolates, and does not take the nearest pixel.
    PDLB_SAMPLER_NORMALIZED = 16  ///< Coordinates run from 0 to 1, and not in pixels.
};

/// `flags` is one PDLB_ADDRESS_ constant, with any PDLB_SAMPLER_ constants.
static inline pdlb_arg pdlb_arg_sampler(int flags) {
    pdlb_arg arg = {PDLB_ARG_SAMPLER, PDLB_BYTES, 0, {NULL}};
    arg.as.integer = flags;
    return arg;
}

/// Where the items of an array lie that is not contiguous, such as a column or a transpose. Its elements are divided
/// evenly among the items, which kernels see packed in C order.
typedef struct pdlb_strides {
    size_t dimensions;
    const size_t* shape;       ///< Slowest first.
    const ptrdiff_t* strides;  ///< In bytes. They may be negative, or zero if the array is only read.
} pdlb_strides;

typedef void pdlb_release_fn(void* object);

/// Read-only data. It borrows `data`, which only jobs may change, until this and the last job that uses it have gone.
/// Then, or if this call fails, `release(owner)` is called, unless `release` is NULL.
int pdlb_shared_create(pdlb_type type, const void* data, size_t count, pdlb_release_fn* release, void* owner,
                       pdlb_shared** shared);
/// Likewise for an array whose first item is at `data`.
int pdlb_shared_create_strided(pdlb_type type, const void* data, size_t count, const pdlb_strides* strides,
                               pdlb_release_fn* release, void* owner, pdlb_shared** shared);
void pdlb_shared_destroy(pdlb_shared* shared);

// Programs

/// Options may grow. Set `struct_size` to the struct's sizeof; zero in any other field, or NULL for the whole, is the
/// default.
typedef struct pdlb_build_options {
    size_t struct_size;
    const char* const* defines;  ///< "NAME=VALUE" or "NAME".
    const char* const* include;  ///< Folders, searched after that of the file that includes.
    const char* options;         ///< Any others, as in "-cl-fast-relaxed-math".
} pdlb_build_options;

/// Each device compiles a program when a job first needs it; if that fails, the job does.
int pdlb_program_from_file(const char* path, const pdlb_build_options* options, pdlb_program** program);
/// The files of the list are joined in order.
int pdlb_program_from_files(const char* const* paths, const pdlb_build_options* options, pdlb_program** program);
int pdlb_program_from_source(const char* text, const pdlb_build_options* options, pdlb_program** program);
/// The program with its headers and options, for another process or a later release. Give `bytes` to free().
int pdlb_program_to_bytes(const pdlb_program* program, void** bytes, size_t* size);
int pdlb_program_from_bytes(const void* bytes, size_t size, pdlb_program** program);
/// Its jobs may still exist.
void pdlb_program_destroy(pdlb_program* program);

// Jobs. Building one runs nothing. After a call on a job has failed, later ones and its submission fail with the same
// error, so it is enough to check the submission.

/// The work-items of a launch, fastest dimension first. With no local size, a kernel that uses its work-group gets the
/// same one, of up to 256 work-items, on every device.
typedef struct pdlb_range {
    size_t dimensions;  ///< 1 to 3.
    size_t global[3];   ///< A zero skips the launch.
    size_t local[3];    ///< Must divide `global`. If all are zero, pdlb chooses.
    size_t offset[3];
} pdlb_range;

/// The device that the pool chose for a job. The pool owns these handles. May grow.
typedef struct pdlb_opencl {
    void* context;         ///< A cl_context.
    void* device;          ///< A cl_device_id.
    void* queue;           ///< An in-order cl_command_queue. What is left in it runs before the job's next step.
    void* const* buffers;  ///< A cl_mem for each buffer of the step.
    size_t buffer_count;
} pdlb_opencl;

/// Host code runs on a worker thread and must not wait for other jobs. Any result but 0 fails the job.
typedef int pdlb_host_fn(void* user);
typedef int pdlb_opencl_fn(void* user, const pdlb_opencl* opencl);
/// Positive for another pass, 0 to end the loop, negative to fail the job.
typedef int pdlb_condition_fn(void* user);

/// `program` may be NULL for a job with no launch.
int pdlb_job_create(const pdlb_program* program, pdlb_job** job);
/// Only for a job that is not submitted.
void pdlb_job_destroy(pdlb_job* job);

/// For results and messages. The default is the first kernel's.
int pdlb_job_name(pdlb_job* job, const char* name);
/// Keeps the job to "cpu", "gpu" or one device's id.
int pdlb_job_device(pdlb_job* job, const char* selector);
/// An isolated pool stops the job if it runs longer, not counting the wait for a device or its compiler. Any other pool
/// cannot, and warns.
int pdlb_job_timeout(pdlb_job* job, double seconds);
/// The job starts only when `earlier` is done, and is skipped if that does not succeed.
int pdlb_job_after(pdlb_job* job, const pdlb_handle* earlier);
/// Calls `release(object)` when the job has ended or is destroyed, or if this call fails. After a job that does not
/// succeed, that waits until its end has been seen.
int pdlb_job_own(pdlb_job* job, pdlb_release_fn* release, void* object);

/// `count` zeros that exist only on the device, for this job.
int pdlb_job_scratch(pdlb_job* job, pdlb_type type, size_t count, pdlb_arg* scratch);
/// Leaves the scratch buffer's final contents on the device. A job that is given `kept` follows this one, which must
/// be submitted first, and updates `kept` if it writes to it and succeeds.
int pdlb_job_keep(pdlb_job* job, const pdlb_arg* scratch, pdlb_shared** kept);
/// Gives the job's steps `packed` in place of `memory`, which points to the first item of a strided array. The job
/// takes a copy when it is ready to run, and writes it back if it succeeds. If an item is written, no different array
/// of the job may hold it.
int pdlb_job_strided(pdlb_job* job, const pdlb_arg* memory, const pdlb_strides* strides, pdlb_arg* packed);

enum { PDLB_IMAGE_INTEGER = 1 };  ///< Channels of 8 or 16 bits are read as they are, and not as fractions.

/// Lets the job's kernels take a buffer of numbers as an image2d_t. Its size must give each pixel 1, 2 or 4 channels.
int pdlb_job_image(pdlb_job* job, const pdlb_arg* buffer, size_t width, size_t height, int flags);

/// Memory that is named in several steps is one buffer, which goes to the device before the first step and comes back
/// after the last. Arguments that do not fit the kernel fail the job, not this call.
int pdlb_job_launch(pdlb_job* job, const char* kernel, const pdlb_range* range, const pdlb_arg* args, size_t count);
/// Sets every element of a buffer to a number, or repeats a vector through it.
int pdlb_job_fill(pdlb_job* job, const pdlb_arg* buffer, const pdlb_arg* number);
/// Copies a buffer to another of the same type and size.
int pdlb_job_copy(pdlb_job* job, const pdlb_arg* from, const pdlb_arg* to);
/// Exchanges the contents of two scratch or kept buffers of one type and size, without copying.
int pdlb_job_swap(pdlb_job* job, const pdlb_arg* first, const pdlb_arg* second);
/// Promises that the job's one launch can be cut along `dimension`, and shared among devices. Call it for each buffer
/// that divides: the work-items at index i write only the i-th `share` numbers of it (bytes, for structs), and read
/// only those and `halo` more shares on each side. They must write no other buffer, and one that they write can have no
/// halo.
int pdlb_job_split(pdlb_job* job, size_t dimension, const pdlb_arg* buffer, size_t share, size_t halo);
/// Runs `code` between launches. `memory` says what it reads (in) and writes (out) of the job's memory.
int pdlb_job_host(pdlb_job* job, pdlb_host_fn* code, void* user, const pdlb_arg* memory, size_t count);
/// Runs the caller's own OpenCL code on `buffers`. It must not write to those that are read-only. An isolated pool
/// refuses such a job.
int pdlb_job_opencl(pdlb_job* job, pdlb_opencl_fn* code, void* user, const pdlb_arg* buffers, size_t count);
/// Repeats the steps up to the matching pdlb_job_end_while. `condition` is host code, and is tested before each pass.
/// The job fails if it needs more than `max_passes`.
int pdlb_job_begin_while(pdlb_job* job, pdlb_condition_fn* condition, void* user, size_t max_passes,
                         const pdlb_arg* memory, size_t count);
int pdlb_job_end_while(pdlb_job* job);

// Devices

/// May grow.
typedef struct pdlb_device {
    const char* id;  ///< "cpu0", "gpu1".
    const char* name;
    const char* platform;
    int32_t is_gpu;
    uint32_t compute_units;
    size_t memory_bytes;  ///< What jobs may use.
} pdlb_device;

typedef struct pdlb_device_list {
    const pdlb_device* const* devices;
    size_t count;
} pdlb_device_list;

/// The devices of `pool`; or for NULL every usable device of the machine, with an error if there is none.
int pdlb_list_devices(const pdlb_pool* pool, pdlb_device_list** list);
void pdlb_device_list_destroy(pdlb_device_list* list);

// Pools

enum {
    PDLB_POOL_NO_LEARNING = 1,  ///< Neither use the history of measured times nor add to it.
    /// Run the devices in a worker process, so that a job which crashes or passes its timeout fails alone.
    PDLB_POOL_ISOLATED = 2,
    PDLB_POOL_NO_TUNING = 4  ///< Run kernels as they are written, with their own work-groups.
};

typedef void pdlb_warning_fn(void* user, const char* message);

/// As pdlb_build_options, this may grow.
typedef struct pdlb_pool_options {
    size_t struct_size;
    const char* const* devices;  ///< Ids, "cpu" or "gpu". By default all.
    const char* policy;          ///< By default "auto".
    size_t memory_bytes;         ///< The most job data to hold at once, on all devices together.
    const char* model;           ///< A file from pdlb-train.
    size_t max_unfinished;       ///< Submitting blocks while this many jobs are unfinished. By default 65,536.
    uint64_t flags;              ///< PDLB_POOL_ constants.
    /// Receives warnings about speed or accuracy, on any thread, one at a time. By default they go to stderr.
    pdlb_warning_fn* on_warning;
    void* user;
} pdlb_pool_options;

/// As pdlb_build_options, this may grow.
typedef struct pdlb_job_file_options {
    size_t struct_size;
    const char* const* set;  ///< Parameters, as "NAME=VALUE".
    const char* out;         ///< Where `save` paths start. By default the job file's folder.
} pdlb_job_file_options;

/// The devices open in the background.
int pdlb_pool_create(const pdlb_pool_options* options, pdlb_pool** pool);
/// Waits for all jobs. Not for callbacks or host code.
void pdlb_pool_destroy(pdlb_pool* pool);
/// Returns once every device is open and ready to run at full speed. Only timings need this.
int pdlb_pool_wait_until_open(pdlb_pool* pool);

/// Waits up to `seconds` until submitting would not block. Returns 1 if that is so, and else 0.
int pdlb_pool_wait_for_room(pdlb_pool* pool, double seconds);
/// Takes the job, even if it fails. With NULL for `handle`, the job is detached.
///
/// Jobs whose memory overlaps, with one of them writing, run in the order of submission. A job that reads what an
/// earlier one was to write is skipped if that does not succeed, unless its end had been seen: by a call that waits for
/// it or cancels it, by a callback, or by being submitted with no handle.
int pdlb_pool_submit(pdlb_pool* pool, pdlb_job* job, pdlb_handle** handle);
/// Likewise, and returns 1. It returns 0 instead, and leaves the job to the caller, if it would have to wait for room
/// or for the program's analysis, or to copy a strided array.
int pdlb_pool_try_submit(pdlb_pool* pool, pdlb_job* job, pdlb_handle** handle);
/// As pdlb_pool_submit for `count` jobs, all or none, which are planned together before any of them starts.
int pdlb_pool_submit_many(pdlb_pool* pool, pdlb_job* const* jobs, size_t count, pdlb_handle** handles);
/// Submits all of a job file's jobs or none, in its order except that a job comes before those that need it. The caller
/// owns each handle, and gives the array to free().
int pdlb_pool_submit_file(pdlb_pool* pool, const char* path, const pdlb_job_file_options* options,
                          pdlb_handle*** handles, size_t* count);

/// Copies memory to a new kept buffer, and waits for that. `device` is as for pdlb_job_device. With NULL, it is a GPU
/// if the pool has one with room. Jobs that are given the buffer tend to run where it is.
int pdlb_pool_upload(pdlb_pool* pool, const pdlb_arg* memory, const char* device, pdlb_shared** kept);
/// Copies a kept buffer to `memory`, after the jobs that have been submitted, and waits for that.
int pdlb_pool_download(pdlb_pool* pool, const pdlb_shared* kept, const pdlb_arg* memory);

/// Returns when no job is unfinished. Not for callbacks or host code.
int pdlb_pool_wait_all(pdlb_pool* pool);
/// Cancels every job that has not started.
int pdlb_pool_cancel_all(pdlb_pool* pool);
/// Likewise, and an isolated pool also cancels the jobs that are running. The pool can be used again.
int pdlb_pool_abort(pdlb_pool* pool);

/// Zeroed memory that skips the staging on the way to and from the pool's first GPU. It may outlive the pool.
int pdlb_pinned_create(pdlb_pool* pool, size_t count, size_t element_size, pdlb_pinned** pinned);
void* pdlb_pinned_data(const pdlb_pinned* pinned);
void pdlb_pinned_destroy(pdlb_pinned* pinned);

// Results

enum { PDLB_DONE = 0, PDLB_FAILED = 1, PDLB_TIMEOUT = 2, PDLB_SKIPPED = 3, PDLB_CANCELLED = 4 };

/// A job file's buffer that is marked `report`. May grow.
typedef struct pdlb_array {
    const char* name;
    pdlb_type type;
    uint32_t dimensions;
    const size_t* shape;  ///< Slowest first. A vector's components are the last extent.
    const void* data;     ///< With no padding.
    size_t bytes;
} pdlb_array;

/// How a job ended. May grow.
typedef struct pdlb_result {
    const char* name;
    int32_t status;  ///< PDLB_DONE, or why not.
    int32_t stolen;
    const char* error;   ///< Empty if it is done.
    const char* device;  ///< Its id. Empty if the job never started.
    double start_s;      ///< Since the pool was made.
    double end_s;
    const char* const* predicted_devices;  ///< The ids of the devices that could take it.
    const double* predicted_s;             ///< Its time on each of those.
    size_t predicted_count;
    const pdlb_array* const* values;
    size_t value_count;
} pdlb_result;

/// The job's name. It lives as long as the handle, as results do.
const char* pdlb_handle_name(const pdlb_handle* handle);
/// Waits for the job, and returns PDLB_ERROR_JOB unless it is done. `result` is set even then, and may be NULL.
int pdlb_handle_get(const pdlb_handle* handle, const pdlb_result** result);
/// Likewise, but the job's end does not count as seen. It is for bindings that take results before their users do.
int pdlb_handle_peek(const pdlb_handle* handle, const pdlb_result** result);
/// Waits up to `seconds`, which may be 0 or INFINITY. Returns 1 if the job has ended, whichever way, and else 0.
int pdlb_handle_wait_for(const pdlb_handle* handle, double seconds);
/// Returns 1 if the job had not started, and now never will, and else 0. Jobs that follow it are skipped. Its memory
/// stays borrowed until it has ended.
int pdlb_handle_cancel(const pdlb_handle* handle);

typedef void pdlb_completion_fn(void* user, const pdlb_result* result);

/// Calls `callback` once when the job has ended: on one of the pool's threads, on one that cancels, or at once on this
/// one if it has ended already. It may submit jobs, but must not wait for other jobs. `result` lasts for the call.
int pdlb_handle_on_completion(const pdlb_handle* handle, pdlb_completion_fn* callback, void* user);
/// Waits for the job, since that may still use the caller's memory, and frees the handle.
void pdlb_handle_destroy(pdlb_handle* handle);
/// Frees the handle without waiting. The job's memory must outlive the job all the same.
void pdlb_handle_detach(pdlb_handle* handle);

/// For taking results on threads of one's own, where a callback would hold up a device.
int pdlb_queue_create(pdlb_queue** queue);
/// Puts `tag` in the queue when the job has ended.
int pdlb_queue_watch(pdlb_queue* queue, const pdlb_handle* handle, uint64_t tag);
/// Waits up to `seconds`, which may be 0 or INFINITY. Returns 1 with the oldest tag, or 0 if none came.
int pdlb_queue_take(pdlb_queue* queue, double seconds, uint64_t* tag);
/// The jobs that it watches need not have ended.
void pdlb_queue_destroy(pdlb_queue* queue);

// Reports

/// From now on, the pool remembers how its last 10,000 jobs ended.
int pdlb_report_create(pdlb_pool* pool, pdlb_report** report);
/// Those jobs as pdlb-run gives them. `format` is "summary", "html", "json", "csv" or "trace". Give `text` to free().
int pdlb_report_text(const pdlb_report* report, const char* format, char** text);
void pdlb_report_destroy(pdlb_report* report);

// NOLINTEND(modernize-use-nullptr)
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
