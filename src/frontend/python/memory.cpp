// MemoryBase: an array as a job uses it.

#include <array>

#include "frontend/python/module.hpp"

namespace pdlb::python {
namespace {

/// False if it has raised.
bool check_array(PyObject* array, long kind) {
    if (Py_TYPE(array) != constants.array_type && (!is_array(array) || PyObject_HasAttrString(array, "mask") != 0)) {
        if (const Reference name{PyObject_GetAttrString(reinterpret_cast<PyObject*>(Py_TYPE(array)), "__name__")})
            PyErr_Format(PyExc_TypeError, "a job's memory must be a plain NumPy array, not %S", name.get());
        return false;
    }
    if (kind == PDLB_ARG_IN || (as<NumpyArray>(array).flags & NumpyArray::writeable) != 0) return true;
    raise_error(PDLB_ERROR_INPUT, "the array is read-only: pass it with in_(), or pass a copy");
    return false;
}

PyObject* root_of(PyObject* array) {
    while (as<NumpyArray>(array).base != nullptr && is_array(as<NumpyArray>(array).base))
        array = as<NumpyArray>(array).base;
    return array;
}

/// While the result exists, NumPy refuses to resize the array's memory, and an mmap refuses to close.
PyObject* hold(PyObject* root) {
    if (PyObject* const owner = as<NumpyArray>(root).base) {
        if (PyObject* const view = PyMemoryView_FromObject(owner)) return view;
        const auto is_raised = [](PyObject* kind) { return PyErr_ExceptionMatches(kind) != 0; };
        if (!is_raised(PyExc_TypeError) && !is_raised(PyExc_ValueError) && !is_raised(PyExc_BufferError))
            return nullptr;
        PyErr_Clear();  // Not every owner of memory offers a buffer.
    }
    return PyWeakref_NewRef(root, nullptr);
}

PyObject* shape_of(const NumpyArray& array) {
    Reference shape(PyTuple_New(array.dimensions));
    for (int axis = 0; shape && axis < array.dimensions; ++axis) {
        PyObject* const extent = PyLong_FromSsize_t(array.shape[axis]);
        if (extent == nullptr || PyTuple_SetItem(shape.get(), axis, extent) < 0) return nullptr;
    }
    return shape.release();
}

/// Sets the fields that say where the elements lie. False if it has raised.
bool locate(Memory& memory, PyObject* describe_element, PyObject* layout_of) {
    const Reference element(PyObject_CallFunctionObjArgs(describe_element, memory.dtype, nullptr));
    Py_ssize_t parts = 0;
    Py_ssize_t item_bytes = 0;
    int is_swapped = 0;
    if (!element || PyArg_ParseTuple(element.get(), "innp", &memory.arg.type, &parts, &item_bytes, &is_swapped) == 0)
        return false;
    const auto& array = as<NumpyArray>(memory.array);
    Py_ssize_t size = 1;
    for (int axis = 0; axis < array.dimensions; ++axis) size *= array.shape[axis];
    memory.arg.count = std::size_t(size * parts);
    memory.arg.as.pointer = array.data;
    if ((array.flags & NumpyArray::c_contiguous) != 0 && is_swapped == 0) {
        const std::array<const char*, 2> range{array.data, array.data + size * item_bytes};
        memory.place = PyBytes_FromStringAndSize(reinterpret_cast<const char*>(range.data()), sizeof range);
    } else {
        memory.layout = PyObject_CallFunction(layout_of, "On", memory.array, parts);
        const Reference first(memory.layout != nullptr ? PyObject_GetAttr(memory.layout, constants.first) : nullptr);
        if (!first || !read_address(first.get(), memory.arg.as.pointer)) return false;
        memory.place = Py_BuildValue("On", memory.layout, size * item_bytes);
    }
    return memory.place != nullptr;
}

PyObject* borrow(PyObject* type, PyObject* const* given) {
    const long kind = PyLong_AsLong(given[0]);
    PyObject* const array = given[1];
    if (PyErr_Occurred() != nullptr || !check_array(array, kind)) return nullptr;
    Reference self = allocate(&as<PyTypeObject>(type));
    if (!self) return nullptr;
    auto& memory = as<Memory>(self.get());
    memory.arg.kind = std::int32_t(kind);
    memory.array = Py_NewRef(array);
    memory.dtype = Py_NewRef(as<NumpyArray>(array).dtype);
    memory.hold = hold(root_of(array));
    if (memory.hold == nullptr || !locate(memory, given[2], given[3])) return nullptr;
    memory.shape = shape_of(as<NumpyArray>(array));
    return memory.shape != nullptr ? self.release() : nullptr;
}

PyObject* packed_arg(PyObject* self, void* /*closure*/) {
    return PyBytes_FromStringAndSize(reinterpret_cast<const char*>(&as<Memory>(self).arg), sizeof(pdlb_arg));
}

std::array<PyObject*, 6> fields_of(const Memory& memory) {
    return {memory.hold, memory.array, memory.dtype, memory.shape, memory.layout, memory.place};
}

int traverse_memory(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    for (PyObject* field : fields_of(as<Memory>(self))) Py_VISIT(field);
    return 0;
}

void destroy_memory(PyObject* self) {
    PyObject_GC_UnTrack(self);
    for (PyObject* field : fields_of(as<Memory>(self))) Py_XDECREF(field);
    deallocate(self);
}

PyObject* expect_array(PyObject* object) {
    return is_array(object) ? object : PyErr_Format(PyExc_TypeError, "expected a NumPy array");
}

PyObject* find_address(PyObject* /*module*/, PyObject* const* given) {
    return expect_array(given[0]) != nullptr ? PyLong_FromVoidPtr(as<NumpyArray>(given[0]).data) : nullptr;
}

PyObject* find_root(PyObject* /*module*/, PyObject* const* given) {
    return expect_array(given[0]) != nullptr ? Py_NewRef(root_of(given[0])) : nullptr;
}

}  // namespace

PyMethodDef* array_functions() {
    static std::array functions{method<find_address, 1>("address_of"), method<find_root, 1>("root_of"), PyMethodDef{}};
    return functions.data();
}

PyType_Spec& memory_spec() {
    static std::array methods{method<borrow, 4>("_borrow", METH_CLASS), PyMethodDef{}};
    static std::array members{PyMemberDef{"array", T_OBJECT_EX, offsetof(Memory, array), READONLY},
                              PyMemberDef{"dtype", T_OBJECT_EX, offsetof(Memory, dtype), READONLY},
                              PyMemberDef{"shape", T_OBJECT_EX, offsetof(Memory, shape), READONLY},
                              PyMemberDef{"_kind", T_INT, offsetof(Memory, arg.kind), READONLY},
                              PyMemberDef{"_layout", T_OBJECT, offsetof(Memory, layout), READONLY},
                              PyMemberDef{"_place", T_OBJECT_EX, offsetof(Memory, place), READONLY},
                              PyMemberDef{}};
    static std::array properties{PyGetSetDef{"_arg", packed_arg}, PyGetSetDef{}};
    static std::array slots{slot(Py_tp_new, PyType_GenericNew),
                            slot(Py_tp_traverse, traverse_memory),
                            slot(Py_tp_dealloc, destroy_memory),
                            slot(Py_tp_methods, methods.data()),
                            slot(Py_tp_members, members.data()),
                            slot(Py_tp_getset, properties.data()),
                            PyType_Slot{}};
    static PyType_Spec spec{"pdlb._core.MemoryBase", sizeof(Memory), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
    return spec;
}

}  // namespace pdlb::python
