#pragma once

// What the files of pdlb._core share. python/pdlb/_core.pyi describes the module.

#include <Python.h>
#include <structmember.h>

#include <memory>

#include "pdlb/pdlb.h"

namespace pdlb::python {

struct DropReference {
    void operator()(PyObject* object) const { Py_DECREF(object); }
};
/// An owned reference. It is null if the call that was to give it has raised.
using Reference = std::unique_ptr<PyObject, DropReference>;

/// What the module looks up once, and never frees.
struct Constants {
    PyObject* raise_error;
    PyTypeObject* array_type;
    PyTypeObject* memory_type;
    PyTypeObject* draft_type;
    PyTypeObject* handle_type;
    PyTypeObject* future_type;
    // The states of a concurrent.futures.Future.
    PyObject* pending;
    PyObject* finished;
    PyObject* first;  ///< The name of that field of a Layout.
};
inline Constants constants;

/// Raises the exception for one of the library's codes. Returns null.
PyObject* raise_error(int code, const char* message = pdlb_last_error());

/// From an address, or from None for null. False if it has raised.
template <class T>
bool read_address(PyObject* address, T*& pointer) {
    pointer = address == Py_None ? nullptr : static_cast<T*>(PyLong_AsVoidPtr(address));
    return pointer != nullptr || PyErr_Occurred() == nullptr;
}

inline PyObject* address_of(void* pointer) {
    return pointer != nullptr ? PyLong_FromVoidPtr(pointer) : Py_NewRef(Py_None);
}

/// The struct of one of the module's objects, which starts with a PyObject.
template <class T>
T& as(PyObject* object) {
    return *reinterpret_cast<T*>(object);
}

/// A new object whose fields are zero.
inline Reference allocate(PyTypeObject* type) {
    return Reference(PyType_GenericAlloc(type, 0));
}

/// The last step of a `tp_dealloc`.
inline void deallocate(PyObject* object) {
    PyTypeObject* const type = Py_TYPE(object);
    reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

template <class Function>
PyType_Slot slot(int number, Function* function) {
    return {number, reinterpret_cast<void*>(function)};
}

/// A method with `count` positional parameters.
template <PyObject* (*function)(PyObject* self, PyObject* const* given), Py_ssize_t count>
PyMethodDef method(const char* name, int flags = 0) {
    const auto checked = +[](PyObject* self, PyObject* const* given, Py_ssize_t given_count) {
        return given_count == count ? function(self, given)
                                    : PyErr_Format(PyExc_TypeError, "expected %zd arguments", count);
    };
    return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(checked)), METH_FASTCALL | flags, nullptr};
}

/// The start of an ndarray in the binary interface of NumPy 1 and 2.
struct NumpyArray {
    static constexpr int c_contiguous = 0x1;
    static constexpr int owns_data = 0x4;
    static constexpr int writeable = 0x400;

    PyObject object;
    char* data;
    int dimensions;
    Py_ssize_t* shape;
    Py_ssize_t* strides;
    PyObject* base;
    PyObject* dtype;
    int flags;
};

inline bool is_array(PyObject* object) {
    return PyObject_TypeCheck(object, constants.array_type) != 0;
}

struct Memory {
    PyObject base;
    pdlb_arg arg;
    PyObject* hold;
    PyObject* array;
    PyObject* dtype;
    PyObject* shape;
    PyObject* layout;  ///< Null if a kernel can take the array as it lies.
    PyObject* place;
};

/// False, too, for one that `_borrow` has not made.
inline bool is_memory(PyObject* object) {
    return PyObject_TypeCheck(object, constants.memory_type) != 0 && as<Memory>(object).place != nullptr;
}

inline bool is_written(PyObject* object) {
    return is_memory(object) && as<Memory>(object).arg.kind != PDLB_ARG_IN;
}

struct Draft {
    PyObject base;
    pdlb_job* job;      ///< Null once it is submitted.
    PyObject* objects;  ///< A list.
    PyObject* buffers;  ///< A dict.
    char has_strided_arrays;
};

/// A list of the arrays that the job writes, in the order first passed.
Reference outputs_of(const Draft& draft);
/// A set of the written Memory that more than the job refers to. `calls` is the list `Job._calls`.
Reference reachable_outputs(const Draft& draft, PyObject* calls);
/// Lets go of all that the job has borrowed. False if it has raised.
bool end_loan(const Draft& draft);

PyMethodDef* array_functions();
PyType_Spec& memory_spec();
PyType_Spec& draft_spec();
PyType_Spec& handle_spec();
PyType_Spec& future_spec();
PyType_Spec& queue_spec();

}  // namespace pdlb::python
