#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <unordered_set>

#include "frontend/icd/api.hpp"

// The objects behind OpenCL's handles. Each lasts while the program or another object refers to it.

namespace pdlb::icd {

struct Dispatched {
    const cl_icd_dispatch* table = &dispatch_table();
};

/// `invalid` is the status for a handle that is not one of these.
template <class Object, cl_int invalid>
class Counted : public Dispatched, public std::enable_shared_from_this<Object> {
    friend Object;
    Counted() { living().insert(this); }

public:
    Counted(const Counted&) = delete;  // NOLINT(bugprone-crtp-constructor-accessibility)
    Counted& operator=(const Counted&) = delete;
    ~Counted() { living().erase(this); }

    static bool exists(const Object* handle) { return handle != nullptr && living().contains(handle); }
    static Object& at(Object* handle) {
        require(exists(handle), invalid);
        return *handle;
    }

    /// Gives the program a reference.
    Object* hand_out() {
        ++references;
        self_ = this->shared_from_this();
        return self_.get();
    }
    static void retain(Object* handle) { at(handle).hand_out(); }
    static void release(Object* handle) {
        Counted& object = at(handle);
        require(object.references > 0, invalid);
        if (--object.references == 0) std::exchange(object.self_, nullptr);
    }

    cl_uint references = 0;  ///< The program's.

private:
    /// It is never destroyed, since a program may release objects while it exits.
    static std::unordered_set<const void*>& living() {
        static auto* const objects = new std::unordered_set<const void*>;
        return *objects;
    }

    std::shared_ptr<Object> self_;
};

/// The program's functions that are called, the last first, when an object has gone.
struct DestructorCallbacks : std::vector<std::function<void()>> {
    ~DestructorCallbacks();
};

/// A region of a buffer or an image that is mapped.
struct Mapping {
    void* pointer = nullptr;
    calls::Transfer transfer;
    bool is_written = false;
};

struct ImageShape {
    cl_image_format format{};
    calls::Triple size{};  ///< As a region: an array's length is its last extent.
    std::size_t pixel_bytes = 0;
    calls::Layout host;  ///< Of the program's memory, or else packed. A 1D array's images count as rows.
};

/// A command's use of a buffer or an image.
struct Use {
    std::shared_ptr<_cl_mem> memory;
    bool writes = false;
};

}  // namespace pdlb::icd

struct _cl_platform_id : pdlb::icd::Dispatched {};
struct _cl_device_id : pdlb::icd::Dispatched {};

struct _cl_context : pdlb::icd::Counted<_cl_context, CL_INVALID_CONTEXT> {
    std::vector<cl_context_properties> properties;
    pdlb::icd::DestructorCallbacks callbacks;
};

struct _cl_command_queue : pdlb::icd::Counted<_cl_command_queue, CL_INVALID_COMMAND_QUEUE> {
    std::shared_ptr<_cl_context> context;
    cl_command_queue_properties properties = 0;
    std::vector<cl_queue_properties> property_list;
    std::uint64_t last_command = 0;  ///< That has been sent.
};

struct _cl_mem : pdlb::icd::Counted<_cl_mem, CL_INVALID_MEM_OBJECT> {
    ~_cl_mem();

    std::shared_ptr<_cl_context> context;
    cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
    cl_mem_flags flags = 0;
    std::vector<cl_mem_properties> properties;
    std::shared_ptr<_cl_mem> parent;    ///< Of a sub-buffer, or of an image that is made from a buffer.
    pdlb::icd::calls::ObjectId id = 0;  ///< A sub-buffer has its parent's.
    std::size_t offset = 0;
    std::size_t size = 0;
    std::optional<pdlb::icd::ImageShape> image;

    std::byte* host = nullptr;  ///< The program's own memory, if it uses that.
    std::uint64_t uploaded_in_epoch = 0;
    std::unique_ptr<std::byte[], void (*)(void*)> mapped{nullptr, std::free};  ///< For maps, if it has no other.
    std::vector<pdlb::icd::Mapping> mappings;
    pdlb::icd::DestructorCallbacks callbacks;

    bool is_sub_buffer() const { return parent && !image; }
    pdlb::icd::calls::Range range() const { return {id, offset, size}; }
    /// All of it, between the device and memory that is laid out as its own is.
    pdlb::icd::calls::Transfer whole_transfer(const void* memory, bool is_write) const;
    /// Where its first byte is when it is mapped.
    std::byte* map_base();
};

struct _cl_sampler : pdlb::icd::Counted<_cl_sampler, CL_INVALID_SAMPLER> {
    std::shared_ptr<_cl_context> context;
    pdlb::icd::calls::Sampler value;
    std::vector<cl_sampler_properties> properties;
};

struct _cl_program : pdlb::icd::Counted<_cl_program, CL_INVALID_PROGRAM> {
    ~_cl_program();

    std::shared_ptr<_cl_context> context;
    pdlb::icd::calls::ObjectId id = 0;
    std::optional<std::string> source;
    std::optional<std::string> given_binary;
    std::vector<pdlb::icd::calls::BuildStep> steps;  ///< That have made it. Empty unless the worker has it.

    cl_build_status status = CL_BUILD_NONE;
    cl_program_binary_type binary_type = CL_PROGRAM_BINARY_TYPE_NONE;
    std::string options;
    bool hides_parameters = false;  ///< It was built from source with options, but without -cl-kernel-arg-info.
    std::string log;
    std::optional<std::string> binary;
    std::vector<std::string> kernel_names;
    std::map<std::string, pdlb::icd::calls::KernelFacts> facts;
    std::size_t kernels = 0;  ///< That exist.

    bool is_executable() const {
        return status == CL_BUILD_SUCCESS && binary_type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    }
};

struct _cl_kernel : pdlb::icd::Counted<_cl_kernel, CL_INVALID_KERNEL> {
    struct Argument {
        std::optional<pdlb::icd::calls::Argument> value;
        std::weak_ptr<_cl_mem> memory;
    };

    ~_cl_kernel() { --program->kernels; }

    std::shared_ptr<_cl_program> program;
    std::string name;
    const pdlb::icd::calls::KernelFacts* facts = nullptr;  ///< Its program's.
    std::vector<Argument> arguments;
    /// The work-items and the local memory of the largest group that the driver has been seen to take.
    std::optional<std::pair<std::uint64_t, std::uint64_t>> accepted;

    std::uint64_t local_bytes() const;
};

struct _cl_event : pdlb::icd::Counted<_cl_event, CL_INVALID_EVENT> {
    struct Callback {
        cl_int status;
        std::function<void(cl_int)> call;
    };

    std::shared_ptr<_cl_context> context;
    std::shared_ptr<_cl_command_queue> queue;  ///< Null for a user event.
    cl_command_type type = CL_COMMAND_USER;
    cl_int status = CL_QUEUED;
    std::uint64_t number = 0;  ///< Of its command. Zero until that has been sent.
    bool is_profiled = false;
    std::array<cl_ulong, 4> times{};  ///< When it was queued, was sent, started and ended.
    std::vector<Callback> callbacks;

    // Until it is sent.
    pdlb::icd::calls::Command command;
    std::vector<std::shared_ptr<_cl_event>> after;
    std::shared_ptr<_cl_program> program;
    /// Likewise, or until it has ended if it reaches the program's memory.
    std::vector<pdlb::icd::Use> uses;
};

namespace pdlb::icd {

cl_platform_id the_platform();
cl_device_id the_device();
/// Throws CL_INVALID_DEVICE unless each is that one, and CL_INVALID_VALUE if only one of the two is given.
void check_devices(cl_uint count, const cl_device_id* devices);
/// For a type by which a program looks for devices. It gets that one whichever it asks for.
void check_device_type(cl_device_type type);
/// Whether the program has asked for GPUs and for nothing else.
bool wants_only_gpus();

/// As the device's own driver answers. Throws its status.
const std::string& drivers_info(cl_device_info name);
bool driver_is_pocl();

template <class Value>
Value device_value(cl_device_info name) {
    Value value{};
    const std::string& bytes = drivers_info(name);
    std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
    return value;
}

/// A list of properties, with the zero that ends it. Empty for null. Throws `repeated` if a name comes twice.
template <class Property>
std::vector<Property> copy_properties(const Property* list, cl_int repeated) {
    std::vector<Property> copy;
    for (; list != nullptr && *list != 0; list += 2) {
        for (std::size_t earlier = 0; earlier < copy.size(); earlier += 2) require(copy[earlier] != *list, repeated);
        copy.insert(copy.end(), list, list + 2);
    }
    if (list != nullptr) copy.push_back(0);
    return copy;
}

// For buffers and images alike.

/// Completes the flags of a new object, also with what it inherits from `parent`, which may be null.
cl_mem_flags checked_flags(cl_mem_flags flags, const void* host, const _cl_mem* parent);
/// For an object that the worker has just made: takes what `flags` say of `host`, and gives the handle.
cl_mem take_host_memory(const std::shared_ptr<_cl_mem>& memory, void* host);
/// Of a region, `bytes` wide, in the program's memory. A pitch of zero is the least that fits.
calls::Layout host_layout_of(cl_mem_object_type type, const calls::Triple& bytes, const void* start,
                             std::size_t row_pitch, std::size_t slice_pitch, cl_int invalid = CL_INVALID_VALUE);
/// As OpenCL reports it.
std::size_t slice_pitch_of(const _cl_mem& image);

}  // namespace pdlb::icd
