// Events, markers and barriers.

#include "frontend/icd/ordering.hpp"

namespace pdlb::icd {
namespace {

cl_event create_user_event(cl_context context) {
    const auto event = std::make_shared<_cl_event>();
    event->context = _cl_context::at(context).shared_from_this();
    event->status = CL_SUBMITTED;
    return event->hand_out();
}

void end_user_event(cl_event handle, cl_int status) {
    _cl_event& event = _cl_event::at(handle);
    require(event.type == CL_COMMAND_USER, CL_INVALID_EVENT);
    require(status <= CL_COMPLETE);
    require(event.status > CL_COMPLETE, CL_INVALID_OPERATION);
    set_user_status(event, status);
}

void wait_for_events(cl_uint count, const cl_event* handles) {
    require(count > 0 && handles != nullptr);
    std::vector<std::shared_ptr<_cl_event>> events;
    for (cl_event handle : std::span(handles, count)) {
        events.push_back(_cl_event::at(handle).shared_from_this());
        require(handle->context == events.front()->context, CL_INVALID_CONTEXT);
    }
    for (const auto& event : events) wait_for(*event);
    for (const auto& event : events)
        require(event->status == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

std::string event_info(cl_event handle, cl_event_info name) {
    const std::shared_ptr<_cl_event> event = _cl_event::at(handle).shared_from_this();
    switch (name) {
        case CL_EVENT_COMMAND_QUEUE:
            return value_info(event->queue.get());
        case CL_EVENT_CONTEXT:
            return value_info(event->context.get());
        case CL_EVENT_COMMAND_TYPE:
            return value_info(event->type);
        case CL_EVENT_REFERENCE_COUNT:
            return value_info(event->references);
        case CL_EVENT_COMMAND_EXECUTION_STATUS:
            refresh(*event);
            return value_info(event->status);
        default:
            throw Failure{CL_INVALID_VALUE};
    }
}

std::string profiling_info(cl_event handle, cl_profiling_info name) {
    const std::shared_ptr<_cl_event> event = _cl_event::at(handle).shared_from_this();
    if (event->is_profiled) refresh(*event);
    require(event->is_profiled && event->status == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE);
    require(name >= CL_PROFILING_COMMAND_QUEUED && name <= CL_PROFILING_COMMAND_COMPLETE);
    return value_info(
        event->times.at(std::min<cl_profiling_info>(name, CL_PROFILING_COMMAND_END) - CL_PROFILING_COMMAND_QUEUED));
}

void add_event_callback(cl_event handle, cl_int status, void (*notify)(cl_event, cl_int, void*), void* data) {
    _cl_event& event = _cl_event::at(handle);
    require(notify != nullptr && status >= CL_COMPLETE && status <= CL_SUBMITTED);
    add_callback(event, {status, [=](cl_int reached) { notify(handle, reached, data); }});
}

template <cl_command_type type>
void enqueue_point(cl_command_queue queue, cl_uint count, const cl_event* events, cl_event* made) {
    enqueue(_cl_command_queue::at(queue), {type}, {count, events, made});
}

void enqueue_old_marker(cl_command_queue queue, cl_event* made) {
    _cl_command_queue::at(queue);
    require(made != nullptr);
    enqueue_point<CL_COMMAND_MARKER>(queue, 0, nullptr, made);
}

void enqueue_old_barrier(cl_command_queue queue) {
    enqueue_point<CL_COMMAND_BARRIER>(queue, 0, nullptr, nullptr);
}

void enqueue_old_wait(cl_command_queue queue, cl_uint count, const cl_event* events) {
    _cl_command_queue::at(queue);
    require(count > 0 && events != nullptr);
    std::ranges::for_each(std::span(events, count), _cl_event::at);
    enqueue_point<CL_COMMAND_BARRIER>(queue, count, events, nullptr);
}

}  // namespace

void add_event_functions(cl_icd_dispatch& table) {
    table.clCreateUserEvent = entry<create_user_event>;
    table.clSetUserEventStatus = entry<end_user_event>;
    table.clWaitForEvents = entry<wait_for_events>;
    table.clRetainEvent = entry<_cl_event::retain>;
    table.clReleaseEvent = entry<_cl_event::release>;
    table.clGetEventInfo = entry<event_info>;
    table.clGetEventProfilingInfo = entry<profiling_info>;
    table.clSetEventCallback = entry<add_event_callback>;
    table.clEnqueueMarkerWithWaitList = entry<enqueue_point<CL_COMMAND_MARKER>>;
    table.clEnqueueBarrierWithWaitList = entry<enqueue_point<CL_COMMAND_BARRIER>>;
    table.clEnqueueMarker = entry<enqueue_old_marker>;
    table.clEnqueueBarrier = entry<enqueue_old_barrier>;
    table.clEnqueueWaitForEvents = entry<enqueue_old_wait>;
}

}  // namespace pdlb::icd
