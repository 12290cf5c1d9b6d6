#include "frontend/python/module.hpp"

namespace pdlb::python {
namespace {

PyObject* import_from(const char* module_name, const char* name) {
    const Reference module(PyImport_ImportModule(module_name));
    return module ? PyObject_GetAttrString(module.get(), name) : nullptr;
}

PyObject* add_type(PyObject* module, PyType_Spec& spec) {
    Reference type(PyType_FromSpec(&spec));
    return type && PyModule_AddType(module, &as<PyTypeObject>(type.get())) == 0 ? type.release() : nullptr;
}

template <class T>
bool keep(T*& constant, PyObject* value) {
    constant = reinterpret_cast<T*>(value);
    return value != nullptr;
}

bool fill(PyObject* module) {
    return keep(constants.raise_error, import_from("pdlb._native", "raise_error")) &&
           keep(constants.array_type, import_from("numpy", "ndarray")) &&
           keep(constants.pending, import_from("concurrent.futures._base", "PENDING")) &&
           keep(constants.finished, import_from("concurrent.futures._base", "FINISHED")) &&
           keep(constants.first, PyUnicode_InternFromString("first")) &&
           keep(constants.memory_type, add_type(module, memory_spec())) &&
           keep(constants.draft_type, add_type(module, draft_spec())) &&
           keep(constants.handle_type, add_type(module, handle_spec())) &&
           keep(constants.future_type, add_type(module, future_spec())) && Reference(add_type(module, queue_spec())) &&
           PyModule_AddIntConstant(module, "INTERFACE", 2) == 0;
}

}  // namespace

PyObject* raise_error(int code, const char* message) {
    return PyObject_CallFunction(constants.raise_error, "iy", code, message);
}

}  // namespace pdlb::python

PyMODINIT_FUNC PyInit__core() {
    static PyModuleDef definition{PyModuleDef_HEAD_INIT, "pdlb._core", nullptr, -1, pdlb::python::array_functions()};
    pdlb::python::Reference module(PyModule_Create(&definition));
    return module && pdlb::python::fill(module.get()) ? module.release() : nullptr;
}
