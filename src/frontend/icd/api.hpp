#pragma once

// How the functions of pdlb's OpenCL platform are written. Each has OpenCL's own parameters, and throws its status:
//
// - One that returns nothing gives its status to the caller.
// - One that returns a std::string is a query, and lacks the three parameters for the answer.
// - One that returns a pointer lacks the last parameter, for the status.
//
// They all run under one lock.

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_1_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl_icd.h>

#include <cstring>
#include <functional>
#include <new>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "worker/platform/calls.hpp"

namespace pdlb::icd {

namespace calls = worker::platform;

struct Failure {
    cl_int status;
    void* object = nullptr;  ///< That the caller gets all the same.
};

inline void require(bool holds, cl_int status = CL_INVALID_VALUE) {
    if (!holds) throw Failure{status};
}

inline void check(cl_int status) {
    require(status == CL_SUCCESS, status);
}

// The answers to queries.

template <class Value>
std::string value_info(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(Value)};  // NOLINT(bugprone-sizeof-expression)
}

template <class Item>
std::string list_info(const std::vector<Item>& items) {
    return {reinterpret_cast<const char*>(items.data()),
            items.size() * sizeof(Item)};  // NOLINT(bugprone-sizeof-expression)
}

inline std::string text_info(const std::string& text) {
    return text + '\0';
}

/// Copies an answer to the caller.
void give(const std::string& answer, std::size_t room, void* value, std::size_t* size);

/// Holds the lock for one call. When it ends, it calls the program's functions that have become due.
class ApiCall {
public:
    ApiCall();
    ApiCall(const ApiCall&) = delete;
    ApiCall& operator=(const ApiCall&) = delete;
    ~ApiCall();
};

template <class Body>
Failure run_locked(const Body& body) noexcept {
    const ApiCall call;
    try {
        body();
        return {CL_SUCCESS};
    } catch (const Failure& failure) {
        return failure;
    } catch (const std::exception&) {
        return {CL_OUT_OF_HOST_MEMORY};
    }
}

template <auto function>
struct Entry;

template <class... Parameters, void (*function)(Parameters...)>
struct Entry<function> {
    static cl_int call(Parameters... arguments) {
        return run_locked([&] { function(arguments...); }).status;
    }
};

template <class... Parameters, std::string (*function)(Parameters...)>
struct Entry<function> {
    static cl_int call(Parameters... arguments, std::size_t room, void* value, std::size_t* size) {
        return run_locked([&] { give(function(arguments...), room, value, size); }).status;
    }
};

template <class Object, class... Parameters, Object* (*function)(Parameters...)>
struct Entry<function> {
    static Object* call(Parameters... arguments, cl_int* status) {
        Object* made = nullptr;
        const Failure failure = run_locked([&] { made = function(arguments...); });
        if (status != nullptr) *status = failure.status;
        return made != nullptr ? made : static_cast<Object*>(failure.object);
    }
};

template <auto function>
constexpr auto entry = &Entry<function>::call;

/// What the loader finds at the start of every object.
const cl_icd_dispatch& dispatch_table();

// Each file adds its own functions to that table.
void add_device_functions(cl_icd_dispatch& table);
void add_context_functions(cl_icd_dispatch& table);
void add_memory_functions(cl_icd_dispatch& table);
void add_image_functions(cl_icd_dispatch& table);
void add_transfer_functions(cl_icd_dispatch& table);
void add_image_command_functions(cl_icd_dispatch& table);
void add_program_functions(cl_icd_dispatch& table);
void add_kernel_functions(cl_icd_dispatch& table);
void add_event_functions(cl_icd_dispatch& table);
void add_unsupported_functions(cl_icd_dispatch& table);

}  // namespace pdlb::icd
