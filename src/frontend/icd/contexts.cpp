// Contexts and queues, of which the worker knows nothing.

#include "frontend/icd/connection.hpp"
#include "frontend/icd/ordering.hpp"

namespace pdlb::icd {
namespace {

using OnError = void (*)(const char*, const void*, std::size_t, void*);

constexpr cl_command_queue_properties known_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

cl_context create_context(const cl_context_properties* list, cl_uint count, const cl_device_id* devices, OnError notify,
                          void* data) {
    const auto context = std::make_shared<_cl_context>();
    context->properties = copy_properties(list, CL_INVALID_PROPERTY);
    for (; list != nullptr && *list != 0; list += 2) {
        require(*list == CL_CONTEXT_PLATFORM || *list == CL_CONTEXT_INTEROP_USER_SYNC, CL_INVALID_PROPERTY);
        require(*list != CL_CONTEXT_PLATFORM || list[1] == reinterpret_cast<cl_context_properties>(the_platform()),
                CL_INVALID_PLATFORM);
    }
    require(count > 0 && (notify != nullptr || data == nullptr));
    check_devices(count, devices);
    return context->hand_out();
}

cl_context create_context_of_type(const cl_context_properties* list, cl_device_type type, OnError notify, void* data) {
    check_device_type(type);
    cl_device_id device = the_device();
    return create_context(list, 1, &device, notify, data);
}

std::string context_info(cl_context handle, cl_context_info name) {
    const _cl_context& context = _cl_context::at(handle);
    switch (name) {
        case CL_CONTEXT_REFERENCE_COUNT:
            return value_info(context.references);
        case CL_CONTEXT_NUM_DEVICES:
            return value_info<cl_uint>(1);
        case CL_CONTEXT_DEVICES:
            return value_info(the_device());
        case CL_CONTEXT_PROPERTIES:
            return list_info(context.properties);
        default:
            throw Failure{CL_INVALID_VALUE};
    }
}

void add_context_callback(cl_context handle, void (*notify)(cl_context, void*), void* data) {
    _cl_context& context = _cl_context::at(handle);
    require(notify != nullptr);
    context.callbacks.emplace_back([=] { notify(handle, data); });
}

cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties) {
    const auto queue = std::make_shared<_cl_command_queue>();
    queue->context = _cl_context::at(context).shared_from_this();
    check_devices(1, &device);
    if ((properties & CL_QUEUE_ON_DEVICE) != 0 && device_value<cl_uint>(CL_DEVICE_MAX_ON_DEVICE_QUEUES) > 0)
        Connection::get().ask(calls::Unsupported{"clCreateCommandQueue for a queue on the device"});
    require((properties & CL_QUEUE_ON_DEVICE) == 0, CL_INVALID_QUEUE_PROPERTIES);
    require((properties & ~known_queue_properties) == 0);
    queue->properties = properties;
    return queue->hand_out();
}

cl_command_queue create_queue_with_list(cl_context context, cl_device_id device, const cl_queue_properties* list) {
    std::vector<cl_queue_properties> given = copy_properties(list, CL_INVALID_VALUE);
    cl_command_queue_properties properties = 0;
    for (; list != nullptr && *list != 0; list += 2) {
        require(*list == CL_QUEUE_PROPERTIES || *list == CL_QUEUE_SIZE);
        if (*list == CL_QUEUE_PROPERTIES) properties = list[1];
    }
    cl_command_queue queue = create_queue(context, device, properties);
    queue->property_list = std::move(given);
    return queue;
}

std::string queue_info(cl_command_queue handle, cl_command_queue_info name) {
    const _cl_command_queue& queue = _cl_command_queue::at(handle);
    switch (name) {
        case CL_QUEUE_CONTEXT:
            return value_info(queue.context.get());
        case CL_QUEUE_DEVICE:
            return value_info(the_device());
        case CL_QUEUE_REFERENCE_COUNT:
            return value_info(queue.references);
        case CL_QUEUE_PROPERTIES:
            return value_info(queue.properties);
        case CL_QUEUE_PROPERTIES_ARRAY:
            return list_info(queue.property_list);
        case CL_QUEUE_DEVICE_DEFAULT:
            return value_info<cl_command_queue>(nullptr);
        default:
            throw Failure{name == CL_QUEUE_SIZE ? CL_INVALID_COMMAND_QUEUE : CL_INVALID_VALUE};
    }
}

void set_queue_property(cl_command_queue handle, cl_command_queue_properties changed, cl_bool enables,
                        cl_command_queue_properties* before) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    require((changed & ~known_queue_properties) == 0);
    finish(queue);
    if (before != nullptr) *before = queue.properties;
    queue.properties = enables != CL_FALSE ? queue.properties | changed : queue.properties & ~changed;
}

/// Every command is sent as soon as it can be.
void flush_queue(cl_command_queue queue) {
    _cl_command_queue::at(queue);
}

void finish_queue(cl_command_queue queue) {
    finish(_cl_command_queue::at(queue));
}

}  // namespace

void add_context_functions(cl_icd_dispatch& table) {
    table.clCreateContext = entry<create_context>;
    table.clCreateContextFromType = entry<create_context_of_type>;
    table.clRetainContext = entry<_cl_context::retain>;
    table.clReleaseContext = entry<_cl_context::release>;
    table.clGetContextInfo = entry<context_info>;
    table.clSetContextDestructorCallback = entry<add_context_callback>;
    table.clCreateCommandQueue = entry<create_queue>;
    table.clCreateCommandQueueWithProperties = entry<create_queue_with_list>;
    table.clRetainCommandQueue = entry<_cl_command_queue::retain>;
    table.clReleaseCommandQueue = entry<_cl_command_queue::release>;
    table.clGetCommandQueueInfo = entry<queue_info>;
    table.clSetCommandQueueProperty = entry<set_queue_property>;
    table.clFlush = entry<flush_queue>;
    table.clFinish = entry<finish_queue>;
}

}  // namespace pdlb::icd
