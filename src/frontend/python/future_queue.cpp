// Handle, FutureBase and Queue: submitted jobs, and the completion of their futures.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "frontend/python/module.hpp"

namespace pdlb::python {
namespace {

struct Handle {
    PyObject base;
    pdlb_handle* handle;
    const pdlb_result* result;  ///< Null until a queue has seen the job end.
};

struct Future {
    PyObject base;
    PyObject* handle;
    PyObject* draft;  ///< Null for a job of a job file, and once the job is done.
    PyObject* state;
    PyObject* outputs;
    char has_condition;
    Future* next_ended;
};

struct Queue {
    PyObject base;
    pdlb_queue* queue;     ///< Its tags are the addresses of futures.
    PyObject* unfinished;  ///< A set, which owns those.
    PyObject* future_type;
    std::array<pdlb_handle*, 1024> dropped;  ///< Of done jobs. They are freed later, without the interpreter lock.
    std::size_t dropped_count;
};

/// The queue whose futures this thread is completing, if any.
thread_local Queue* completing = nullptr;

PyObject* decode(const char* text) {
    return PyUnicode_DecodeUTF8(text, Py_ssize_t(std::strlen(text)), "replace");
}

PyObject* read_predictions(const pdlb_result& result) {
    Reference predictions(PyDict_New());
    for (std::size_t device = 0; predictions && device < result.predicted_count; ++device) {
        const Reference seconds(PyFloat_FromDouble(result.predicted_s[device]));
        if (!seconds || PyDict_SetItemString(predictions.get(), result.predicted_devices[device], seconds.get()) < 0)
            return nullptr;
    }
    return predictions.release();
}

/// A list of what `read` gives for each item.
template <class T, class Read>
PyObject* read_list(std::span<T> items, const Read& read) {
    Reference list(PyList_New(0));
    if (!list) return nullptr;
    for (const T& item : items) {
        const Reference value(read(item));
        if (!value || PyList_Append(list.get(), value.get()) < 0) return nullptr;
    }
    return list.release();
}

PyObject* read_array(const pdlb_array* array) {
    return Py_BuildValue("NiNN", decode(array->name), array->type,
                         read_list(std::span(array->shape, array->dimensions), PyLong_FromSize_t),
                         PyBytes_FromStringAndSize(static_cast<const char*>(array->data), Py_ssize_t(array->bytes)));
}

PyObject* read_result(PyObject* self, PyObject* const* /*given*/) {
    const pdlb_result* const result = as<Handle>(self).result;
    if (result == nullptr) return PyErr_Format(PyExc_RuntimeError, "the job has no result");
    return Py_BuildValue("NiNNNddNN", decode(result->name), result->status, decode(result->error),
                         decode(result->device), PyBool_FromLong(result->stolen), result->start_s, result->end_s,
                         read_predictions(*result),
                         read_list(std::span(result->values, result->value_count), read_array));
}

PyObject* handle_address(PyObject* self, void* /*closure*/) {
    return address_of(as<Handle>(self).handle);
}

void destroy_handle(PyObject* self) {
    const auto& [base, handle, result] = as<Handle>(self);
    const bool holds_nothing = result != nullptr && result->status == PDLB_DONE && result->value_count == 0;
    if (holds_nothing && completing != nullptr && completing->dropped_count < completing->dropped.size()) {
        completing->dropped.at(completing->dropped_count++) = handle;
    } else {
        pdlb_handle_detach(handle);
    }
    deallocate(self);
}

int traverse_future(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(as<Future>(self).draft);
    Py_VISIT(as<Future>(self).outputs);
    return 0;
}

void destroy_future(PyObject* self) {
    PyObject_GC_UnTrack(self);
    const auto& future = as<Future>(self);
    for (PyObject* field : {future.handle, future.draft, future.state, future.outputs}) Py_XDECREF(field);
    deallocate(self);
}

pdlb_handle*& handle_of(PyObject* future) {
    return as<Handle>(as<Future>(future).handle).handle;
}

/// A pending future that counts as unfinished, and is yet to get its job. `draft` may be None.
Reference add_future(const Queue& queue, PyObject* draft) {
    if (draft != Py_None && Py_TYPE(draft) != constants.draft_type) {
        PyErr_BadArgument();
        return nullptr;
    }
    Reference self = allocate(&as<PyTypeObject>(queue.future_type));
    if (!self) return nullptr;
    auto& future = as<Future>(self.get());
    future.handle = allocate(constants.handle_type).release();
    future.draft = draft != Py_None ? Py_NewRef(draft) : nullptr;
    future.state = Py_NewRef(constants.pending);
    return future.handle != nullptr && PySet_Add(queue.unfinished, self.get()) == 0 ? std::move(self) : nullptr;
}

PyObject* watch_future(const Queue& queue, Reference future) {
    const int code =
        pdlb_queue_watch(queue.queue, handle_of(future.get()), reinterpret_cast<std::uintptr_t>(future.get()));
    if (code == PDLB_OK) return future.release();
    Py_XINCREF(as<Future>(future.get()).draft);  // Nothing will tell when the job has ended, so its loan never does.
    PySet_Discard(queue.unfinished, future.get());
    return raise_error(code);
}

PyObject* watch(PyObject* self, PyObject* const* given) {
    pdlb_handle* handle = nullptr;
    if (!read_address(given[0], handle)) return nullptr;
    Reference future = add_future(as<Queue>(self), given[1]);
    if (!future) return nullptr;
    handle_of(future.get()) = handle;
    return watch_future(as<Queue>(self), std::move(future));
}

// No Python code runs between submitting and watching, so neither Ctrl-C nor the job's host code can come between them.
PyObject* try_submit(PyObject* self, PyObject* const* given) {
    const auto& queue = as<Queue>(self);
    pdlb_pool* pool = nullptr;
    if (!read_address(given[0], pool)) return nullptr;
    if (given[1] == Py_None) return PyErr_Format(PyExc_TypeError, "expected a draft");
    Reference future = add_future(queue, given[1]);
    if (!future) return nullptr;
    pdlb_job*& job = as<Draft>(given[1]).job;
    const int code = pdlb_pool_try_submit(pool, job, &handle_of(future.get()));
    if (code != 0) job = nullptr;
    if (code > 0) return watch_future(queue, std::move(future));
    PySet_Discard(queue.unfinished, future.get());
    return code < 0 ? raise_error(code) : Py_NewRef(Py_None);
}

/// Lists the futures whose jobs have ended, oldest first, and gets their results. It needs no interpreter lock.
int take_ended(pdlb_queue* queue, double seconds, Future*& first) {
    std::uint64_t tag = 0;
    int code = pdlb_queue_take(queue, seconds, &tag);
    for (Future** last = &first; code > 0; code = pdlb_queue_take(queue, 0, &tag)) {
        *last = reinterpret_cast<Future*>(tag);  // NOLINT(performance-no-int-to-ptr)
        last = &(*last)->next_ended;
    }
    for (const Future* future = first; future != nullptr; future = future->next_ended) {
        auto& handle = as<Handle>(future->handle);
        pdlb_handle_peek(handle.handle, &handle.result);
    }
    return code;
}

/// False if it has raised.
bool complete_one(Future& future, PyObject* complete_other) {
    const pdlb_result* const result = as<Handle>(future.handle).result;
    const bool is_done = result != nullptr && result->status == PDLB_DONE;
    if (is_done && future.draft != nullptr) {
        const Reference draft(std::exchange(future.draft, nullptr));
        future.outputs = outputs_of(as<Draft>(draft.get())).release();
        if (future.outputs == nullptr || !end_loan(as<Draft>(draft.get()))) return false;
    }
    // Only now, since ending the loan may have let other threads run.
    if (is_done && future.has_condition == 0) {
        const Reference earlier(std::exchange(future.state, Py_NewRef(constants.finished)));
        return true;
    }
    return bool(
        Reference(PyObject_CallFunctionObjArgs(complete_other, &future.base, is_done ? Py_True : Py_False, nullptr)));
}

void free_dropped(Queue& queue) {
    std::for_each_n(queue.dropped.begin(), std::exchange(queue.dropped_count, 0), pdlb_handle_detach);
}

PyObject* complete(PyObject* self, PyObject* const* given) {
    auto& queue = as<Queue>(self);
    const double seconds = PyFloat_AsDouble(given[0]);
    if (PyErr_Occurred() != nullptr) return nullptr;
    Future* ended = nullptr;
    PyThreadState* const thread = PyEval_SaveThread();
    free_dropped(queue);
    const int code = take_ended(queue.queue, seconds, ended);
    PyEval_RestoreThread(thread);
    completing = &queue;
    while (ended != nullptr) {
        Future& future = *std::exchange(ended, ended->next_ended);
        if (!complete_one(future, given[1])) PyErr_WriteUnraisable(&future.base);  // The others must still complete.
        PySet_Discard(queue.unfinished, &future.base);
    }
    completing = nullptr;
    return code < 0 ? raise_error(code) : Py_NewRef(Py_None);
}

PyObject* new_queue(PyTypeObject* type, PyObject* given, PyObject* /*keywords*/) {
    PyObject* future_type = nullptr;
    if (PyArg_ParseTuple(given, "O!", &PyType_Type, &future_type) == 0) return nullptr;
    if (PyType_IsSubtype(&as<PyTypeObject>(future_type), constants.future_type) == 0)
        return PyErr_Format(PyExc_TypeError, "expected a subclass of FutureBase");
    Reference self = allocate(type);
    if (!self) return nullptr;
    auto& queue = as<Queue>(self.get());
    queue.future_type = Py_NewRef(future_type);
    queue.unfinished = PySet_New(nullptr);
    if (queue.unfinished == nullptr) return nullptr;
    const int code = pdlb_queue_create(&queue.queue);
    return code < 0 ? raise_error(code) : self.release();
}

void destroy_queue(PyObject* self) {
    auto& queue = as<Queue>(self);
    free_dropped(queue);
    pdlb_queue_destroy(queue.queue);
    Py_XDECREF(queue.unfinished);
    Py_XDECREF(queue.future_type);
    deallocate(self);
}

}  // namespace

PyType_Spec& handle_spec() {
    static std::array methods{method<read_result, 0>("read_result"), PyMethodDef{}};
    static std::array properties{PyGetSetDef{"_as_parameter_", handle_address}, PyGetSetDef{}};
    static std::array slots{slot(Py_tp_dealloc, destroy_handle), slot(Py_tp_methods, methods.data()),
                            slot(Py_tp_getset, properties.data()), PyType_Slot{}};
    static PyType_Spec spec{"pdlb._core.Handle", sizeof(Handle), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
    return spec;
}

PyType_Spec& future_spec() {
    static std::array members{PyMemberDef{"_handle", T_OBJECT_EX, offsetof(Future, handle), READONLY},
                              PyMemberDef{"_draft", T_OBJECT, offsetof(Future, draft), READONLY},
                              PyMemberDef{"_state", T_OBJECT_EX, offsetof(Future, state)},
                              PyMemberDef{"_outputs", T_OBJECT, offsetof(Future, outputs), READONLY},
                              PyMemberDef{"_has_condition", T_BOOL, offsetof(Future, has_condition)},
                              PyMemberDef{}};
    static std::array slots{slot(Py_tp_new, PyType_GenericNew), slot(Py_tp_traverse, traverse_future),
                            slot(Py_tp_dealloc, destroy_future), slot(Py_tp_members, members.data()), PyType_Slot{}};
    static PyType_Spec spec{"pdlb._core.FutureBase", sizeof(Future), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
    return spec;
}

PyType_Spec& queue_spec() {
    static std::array methods{method<watch, 2>("watch"), method<try_submit, 2>("try_submit"),
                              method<complete, 2>("complete"), PyMethodDef{}};
    static std::array members{PyMemberDef{"unfinished", T_OBJECT_EX, offsetof(Queue, unfinished), READONLY},
                              PyMemberDef{}};
    static std::array slots{slot(Py_tp_new, new_queue), slot(Py_tp_dealloc, destroy_queue),
                            slot(Py_tp_methods, methods.data()), slot(Py_tp_members, members.data()), PyType_Slot{}};
    static PyType_Spec spec{"pdlb._core.Queue", sizeof(Queue), 0, Py_TPFLAGS_DEFAULT, slots.data()};
    return spec;
}

}  // namespace pdlb::python
