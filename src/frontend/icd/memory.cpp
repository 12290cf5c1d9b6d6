// Buffers, and what they have in common with images.

#include <bit>

#include "frontend/icd/connection.hpp"
#include "frontend/icd/ordering.hpp"

_cl_mem::~_cl_mem() {
    if (id != 0 && !is_sub_buffer()) pdlb::icd::Connection::get().release(id);
}

pdlb::icd::calls::Transfer _cl_mem::whole_transfer(const void* memory, bool is_write) const {
    const auto address = reinterpret_cast<std::uintptr_t>(memory);
    if (!image) return {is_write, {id, {offset}}, {size, 1, 1}, {address}};
    return {is_write, {id}, image->size, {address, image->host.row_pitch, image->host.slice_pitch}};
}

std::byte* _cl_mem::map_base() {
    constexpr std::size_t alignment = 4096;
    if (host != nullptr) return host;
    if (is_sub_buffer()) return parent->map_base() + offset;
    if (!mapped)
        mapped.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, (size / alignment + 1) * alignment)));
    pdlb::icd::require(mapped != nullptr, CL_MAP_FAILURE);
    return mapped.get();
}

namespace pdlb::icd {
namespace {

constexpr cl_mem_flags kernel_access = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
constexpr cl_mem_flags host_access = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags host_memory = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host) {
    const auto buffer = std::make_shared<_cl_mem>();
    buffer->context = _cl_context::at(context).shared_from_this();
    require(size > 0, CL_INVALID_BUFFER_SIZE);
    buffer->flags = checked_flags(flags, host, nullptr);
    constexpr cl_uint nvidia = 0x10DE;  // Its driver takes more than it promises.
    require(size <= device_value<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE) ||
                device_value<cl_uint>(CL_DEVICE_VENDOR_ID) == nvidia,
            CL_INVALID_BUFFER_SIZE);
    buffer->size = size;
    const calls::ObjectId id = Connection::get().new_id();
    check(Connection::get().ask(calls::CreateBuffer{id, size}, true).status);
    buffer->id = id;
    return take_host_memory(buffer, host);
}

cl_mem create_buffer_with_list(cl_context context, const cl_mem_properties* list, cl_mem_flags flags, std::size_t size,
                               void* host) {
    require(list == nullptr || *list == 0, CL_INVALID_PROPERTY);
    cl_mem buffer = create_buffer(context, flags, size, host);
    buffer->properties = copy_properties(list, CL_INVALID_PROPERTY);
    return buffer;
}

cl_mem create_sub_buffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type, const void* description) {
    _cl_mem& parent = _cl_mem::at(handle);
    require(!parent.image && !parent.parent, CL_INVALID_MEM_OBJECT);
    const auto buffer = std::make_shared<_cl_mem>();
    buffer->flags = checked_flags(flags, nullptr, &parent);
    require(type == CL_BUFFER_CREATE_TYPE_REGION && description != nullptr);
    const auto [origin, size] = *static_cast<const cl_buffer_region*>(description);
    require(size > 0, CL_INVALID_BUFFER_SIZE);
    require(origin <= parent.size && size <= parent.size - origin);
    require(origin % (device_value<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8) == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET);
    buffer->context = parent.context;
    buffer->parent = parent.shared_from_this();
    buffer->id = parent.id;
    buffer->offset = origin;
    buffer->size = size;
    buffer->host = parent.host != nullptr ? parent.host + origin : nullptr;
    return buffer->hand_out();
}

std::string memory_info(cl_mem handle, cl_mem_info name) {
    const _cl_mem& memory = _cl_mem::at(handle);
    switch (name) {
        case CL_MEM_TYPE:
            return value_info(memory.type);
        case CL_MEM_FLAGS:
            return value_info(memory.flags);
        case CL_MEM_SIZE:
            return value_info(memory.size);
        case CL_MEM_HOST_PTR:
            return value_info(memory.host);
        case CL_MEM_MAP_COUNT:
            return value_info(cl_uint(memory.mappings.size()));
        case CL_MEM_REFERENCE_COUNT:
            return value_info(memory.references);
        case CL_MEM_CONTEXT:
            return value_info(memory.context.get());
        case CL_MEM_ASSOCIATED_MEMOBJECT:
            return value_info(memory.parent.get());
        case CL_MEM_OFFSET:
            return value_info(memory.offset);
        case CL_MEM_USES_SVM_POINTER:
            return value_info<cl_bool>(CL_FALSE);
        case CL_MEM_PROPERTIES:
            return list_info(memory.properties);
        default:
            throw Failure{CL_INVALID_VALUE};
    }
}

void add_memory_callback(cl_mem handle, void (*notify)(cl_mem, void*), void* data) {
    _cl_mem& memory = _cl_mem::at(handle);
    require(notify != nullptr);
    memory.callbacks.emplace_back([=] { notify(handle, data); });
}

void release_memory(cl_mem handle) {
    const bool has_callbacks = !_cl_mem::at(handle).callbacks.empty();
    _cl_mem::release(handle);
    if (has_callbacks && _cl_mem::exists(handle) && handle->references == 0) watch_sent_commands();
}

}  // namespace

cl_mem_flags checked_flags(cl_mem_flags flags, const void* host, const _cl_mem* parent) {
    require((flags & ~(kernel_access | host_access | host_memory)) == 0);
    require(std::popcount(flags & kernel_access) <= 1 && std::popcount(flags & host_access) <= 1);
    require((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & host_memory) == CL_MEM_USE_HOST_PTR);
    require(parent == nullptr || (flags & host_memory) == 0);
    require((host != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0), CL_INVALID_HOST_PTR);
    if (parent == nullptr) return flags == 0 ? CL_MEM_READ_WRITE : flags;
    for (const cl_mem_flags access : {kernel_access, host_access}) {
        const cl_mem_flags own = flags & access;
        const cl_mem_flags inherited = parent->flags & access;
        require(own == 0 || own == inherited || own == CL_MEM_HOST_NO_ACCESS || inherited == 0 ||
                inherited == CL_MEM_READ_WRITE);
        if (own == 0) flags |= inherited;
    }
    return flags | (parent->flags & host_memory);
}

cl_mem take_host_memory(const std::shared_ptr<_cl_mem>& memory, void* host) {
    if ((memory->flags & CL_MEM_USE_HOST_PTR) != 0) {
        memory->host = memory->parent ? memory->parent->host : static_cast<std::byte*>(host);
    } else if (host != nullptr) {
        run_at_once(memory->whole_transfer(host, true), memory->image.has_value());
    }
    return memory->hand_out();
}

void add_memory_functions(cl_icd_dispatch& table) {
    table.clCreateBuffer = entry<create_buffer>;
    table.clCreateBufferWithProperties = entry<create_buffer_with_list>;
    table.clCreateSubBuffer = entry<create_sub_buffer>;
    table.clRetainMemObject = entry<_cl_mem::retain>;
    table.clReleaseMemObject = entry<release_memory>;
    table.clGetMemObjectInfo = entry<memory_info>;
    table.clSetMemObjectDestructorCallback = entry<add_memory_callback>;
}

}  // namespace pdlb::icd
