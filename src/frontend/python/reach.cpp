// Tells by reference counts which of a job's written arrays the program can still reach.

#include <map>

#include "frontend/python/module.hpp"

namespace pdlb::python {
namespace {

/// For each object that leads to a job's written memory, the number of references that the job has to it.
class Census {
public:
    /// Counts one reference. The first to a Memory also counts those from it to its array, and from there to the base.
    void count(PyObject* object) {
        if (!is_written(object) || references_[object]++ > 0) return;
        PyObject* const array = as<Memory>(object).array;
        if (references_[array]++ == 0 && as<NumpyArray>(array).base != nullptr)
            ++references_[as<NumpyArray>(array).base];
    }

    /// An array's base is never another view.
    bool is_reachable(PyObject* memory) {
        PyObject* const array = as<Memory>(memory).array;
        PyObject* const owner = as<NumpyArray>(array).base != nullptr ? as<NumpyArray>(array).base : array;
        const bool owns_elements = is_array(owner) && (as<NumpyArray>(owner).flags & NumpyArray::owns_data) != 0;
        return !owns_elements || is_held(memory) || is_held(array) || is_held(owner);
    }

private:
    bool is_held(PyObject* object) { return Py_REFCNT(object) != references_[object]; }

    std::map<PyObject*, Py_ssize_t> references_;
};

}  // namespace

Reference reachable_outputs(const Draft& draft, PyObject* calls) {
    Census census;
    for (Py_ssize_t position = 0; position < PyList_Size(draft.objects); ++position)
        census.count(PyList_GetItem(draft.objects, position));
    PyObject* memory = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(draft.buffers, &position, nullptr, &memory) != 0;) census.count(memory);
    for (Py_ssize_t number = 0; number < PyList_Size(calls); ++number) {
        PyObject* const arguments = PyTuple_GetItem(PyList_GetItem(calls, number), 1);
        for (Py_ssize_t position = 0; arguments != nullptr && position < PyTuple_Size(arguments); ++position)
            census.count(PyTuple_GetItem(arguments, position));
    }
    if (PyErr_Occurred() != nullptr) return nullptr;

    Reference reachable(PySet_New(nullptr));
    for (Py_ssize_t position = 0; reachable && position < PyList_Size(draft.objects); ++position) {
        PyObject* const item = PyList_GetItem(draft.objects, position);
        if (is_written(item) && census.is_reachable(item) && PySet_Add(reachable.get(), item) < 0) return nullptr;
    }
    return reachable;
}

}  // namespace pdlb::python
