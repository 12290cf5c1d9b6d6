// Draft: a job that is being built, and what it borrows.

#include <array>
#include <cstring>

#include "frontend/python/module.hpp"

namespace pdlb::python {
namespace {

/// The bytes of `count` structs, or null if it has raised.
template <class T>
const T* read_structs(PyObject* bytes, std::size_t& count) {
    char* data = nullptr;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0) return nullptr;
    count = std::size_t(size) / sizeof(T);
    return reinterpret_cast<const T*>(data);
}

template <class T>
bool read_struct(PyObject* bytes, T& value) {
    std::size_t count = 0;
    const T* const data = bytes != nullptr ? read_structs<T>(bytes, count) : nullptr;
    if (data == nullptr) return false;
    if (count != 1) return PyErr_BadArgument() != 0;
    std::memcpy(&value, data, sizeof value);
    return true;
}

bool pack_by_call(PyObject* pack_other, PyObject* argument, pdlb_arg& arg) {
    return read_struct(Reference(PyObject_CallFunctionObjArgs(pack_other, argument, nullptr)).get(), arg);
}

bool pack_memory(Draft& draft, PyObject* argument, PyObject* pack_other, pdlb_arg& arg) {
    const auto& memory = as<Memory>(argument);
    arg = memory.arg;
    if (memory.layout != nullptr) draft.has_strided_arrays = 1;
    if (draft.has_strided_arrays != 0 && !pack_by_call(pack_other, argument, arg)) return false;
    if (PyList_Append(draft.objects, argument) < 0) return false;
    PyObject* const known = PyDict_GetItemWithError(draft.buffers, memory.place);
    if (known != nullptr && (is_written(known) || !is_written(argument))) return true;
    return PyErr_Occurred() == nullptr && PyDict_SetItem(draft.buffers, memory.place, argument) == 0;
}

bool pack_one(Draft& draft, PyObject* argument, PyObject* pack_other, pdlb_arg& arg) {
    if (is_memory(argument)) return pack_memory(draft, argument, pack_other, arg);
    if (PyLong_Check(argument)) {
        int overflow = 0;
        arg = pdlb_arg_integer(PyLong_AsLongLongAndOverflow(argument, &overflow));
        if (overflow == 0) return true;
    } else if (PyFloat_Check(argument)) {
        arg = pdlb_arg_real(PyFloat_AsDouble(argument));
        return true;
    }
    return pack_by_call(pack_other, argument, arg);
}

PyObject* pack(PyObject* self, PyObject* const* given) {
    const Py_ssize_t count = PyTuple_Size(given[0]);
    if (count < 0) return nullptr;
    Reference packed(PyBytes_FromStringAndSize(nullptr, count * Py_ssize_t{sizeof(pdlb_arg)}));
    if (!packed) return nullptr;
    auto* const args = reinterpret_cast<pdlb_arg*>(PyBytes_AsString(packed.get()));
    for (Py_ssize_t position = 0; position < count; ++position) {
        if (!pack_one(as<Draft>(self), PyTuple_GetItem(given[0], position), given[1], args[position])) return nullptr;
    }
    return packed.release();
}

PyObject* launch(PyObject* self, PyObject* const* given) {
    const char* const kernel = PyBytes_AsString(given[0]);
    pdlb_range range{};
    if (kernel == nullptr || !read_struct(given[1], range)) return nullptr;
    std::size_t count = 0;
    const auto* const args = read_structs<pdlb_arg>(given[2], count);
    if (args == nullptr) return nullptr;
    const int code = pdlb_job_launch(as<Draft>(self).job, kernel, &range, args, count);
    return code < 0 ? raise_error(code) : Py_NewRef(Py_None);
}

PyObject* draft_address(PyObject* self, void* /*closure*/) {
    return address_of(as<Draft>(self).job);
}

PyObject* is_submitted(PyObject* self, void* /*closure*/) {
    return PyBool_FromLong(as<Draft>(self).job == nullptr ? 1 : 0);
}

PyObject* release(PyObject* self, PyObject* const* /*given*/) {
    PyObject* const address = draft_address(self, nullptr);
    if (address != nullptr) as<Draft>(self).job = nullptr;
    return address;
}

PyObject* end_own_loan(PyObject* self, PyObject* const* /*given*/) {
    return end_loan(as<Draft>(self)) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* find_reachable_outputs(PyObject* self, PyObject* const* given) {
    return reachable_outputs(as<Draft>(self), given[0]).release();
}

PyObject* new_draft(PyTypeObject* type, PyObject* given, PyObject* /*keywords*/) {
    PyObject* const address = PyTuple_GetItem(given, 0);
    const pdlb_program* program = nullptr;
    if (address == nullptr || !read_address(address, program)) return nullptr;
    Reference self = allocate(type);
    if (!self) return nullptr;
    auto& draft = as<Draft>(self.get());
    draft.objects = PyList_New(0);
    draft.buffers = PyDict_New();
    if (draft.objects == nullptr || draft.buffers == nullptr) return nullptr;
    const int code = pdlb_job_create(program, &draft.job);
    return code < 0 ? raise_error(code) : self.release();
}

/// The list and the dict can break any cycle, so a draft needs no `tp_clear`.
int traverse_draft(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(as<Draft>(self).objects);
    Py_VISIT(as<Draft>(self).buffers);
    return 0;
}

void destroy_draft(PyObject* self) {
    PyObject_GC_UnTrack(self);
    const auto& draft = as<Draft>(self);
    pdlb_job_destroy(draft.job);
    Py_XDECREF(draft.objects);
    Py_XDECREF(draft.buffers);
    deallocate(self);
}

}  // namespace

Reference outputs_of(const Draft& draft) {
    Reference outputs(PyList_New(0));
    PyObject* memory = nullptr;
    for (Py_ssize_t position = 0; outputs && PyDict_Next(draft.buffers, &position, nullptr, &memory) != 0;) {
        if (is_written(memory) && PyList_Append(outputs.get(), as<Memory>(memory).array) < 0) return nullptr;
    }
    return outputs;
}

bool end_loan(const Draft& draft) {
    PyDict_Clear(draft.buffers);
    return PyList_SetSlice(draft.objects, 0, PY_SSIZE_T_MAX, nullptr) == 0;
}

PyType_Spec& draft_spec() {
    static std::array methods{method<pack, 2>("pack"),
                              method<launch, 3>("launch"),
                              method<release, 0>("release"),
                              method<end_own_loan, 0>("end_loan"),
                              method<find_reachable_outputs, 1>("reachable_outputs"),
                              PyMethodDef{}};
    static std::array members{PyMemberDef{"objects", T_OBJECT_EX, offsetof(Draft, objects), READONLY},
                              PyMemberDef{"buffers", T_OBJECT_EX, offsetof(Draft, buffers), READONLY}, PyMemberDef{}};
    static std::array properties{PyGetSetDef{"_as_parameter_", draft_address},
                                 PyGetSetDef{"is_submitted", is_submitted}, PyGetSetDef{}};
    static std::array slots{slot(Py_tp_new, new_draft),
                            slot(Py_tp_traverse, traverse_draft),
                            slot(Py_tp_dealloc, destroy_draft),
                            slot(Py_tp_methods, methods.data()),
                            slot(Py_tp_members, members.data()),
                            slot(Py_tp_getset, properties.data()),
                            PyType_Slot{}};
    static PyType_Spec spec{"pdlb._core.Draft", sizeof(Draft), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                            slots.data()};
    return spec;
}

}  // namespace pdlb::python
