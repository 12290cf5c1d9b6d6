#pragma once

// What every entry point of pdlb.h does: check what it is given, and turn exceptions into codes.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "frontend/api/fork_guard.hpp"
#include "job/data_type.hpp"
#include "pdlb/error.hpp"
#include "pdlb/pdlb.h"

namespace pdlb::api {

/// Makes `message` this thread's last error, and returns `code`.
int report_error(int code, const char* message) noexcept;
/// Likewise for the exception that is being handled.
int report_exception() noexcept;

/// Runs an entry point's body, and returns what that does, or PDLB_OK, or the code of what it throws.
template <class Body>
int guarded(const Body& body) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return PDLB_OK;
        } else {
            return body();
        }
    } catch (...) {
        return report_exception();
    }
}

template <class T>
T* need(T* pointer, const char* name) {
    if (pointer == nullptr) throw InputError(std::string(name) + " must not be NULL");
    return pointer;
}

/// For a pool, a handle or a queue, which only the process that made it can use.
template <class T>
T* need_own(T* pointer, const char* name) {
    refuse_forked_child();
    return need(pointer, name);
}

template <class T>
std::span<T> need_array(T* items, std::size_t count, const char* name) {
    return {count == 0 ? items : need(items, name), count};
}

/// An entry point that hands out what `make` returns, or NULL.
template <class T, class Make>
int creating(T** created, const Make& make) noexcept {
    return guarded([&] {
        *need(created, "the place for the result") = nullptr;
        *created = make();
    });
}

/// A copy, with a NUL after it, that the caller gives to free().
char* copy_for_caller(std::string_view bytes);

/// The caller's object, which is released with the last copy of this.
std::shared_ptr<void> adopt_object(pdlb_release_fn* release, void* object);

/// Runs the caller's host code, and returns its result. Throws if that is negative, or above `highest`.
template <class Code>
int run_host_code(int highest, const Code& code) {
    report_error(PDLB_OK, "");
    const int result = code();
    if (result >= 0 && result <= highest) return result;
    const std::string message = pdlb_last_error();
    throw Error(message.empty() ? "the job's host code returned " + std::to_string(result) : message);
}

/// Fills `known` from options of any release. Throws InputError if they set a field that this one lacks.
void copy_options(const void* given, std::span<std::byte> known);

template <class Options>
Options read_options(const Options* given) {
    Options options{};
    if (given != nullptr) copy_options(given, std::as_writable_bytes(std::span(&options, 1)));
    return options;
}

inline std::string text_or_empty(const char* text) {
    return text != nullptr ? text : "";
}
std::vector<std::string> read_list(const char* const* list);
/// From "NAME=VALUE". A bare name is an error unless there is an `implied` value.
std::vector<std::pair<std::string, std::string>> read_assignments(const char* const* list, const char* implied);

/// None for PDLB_BYTES and for structs.
std::optional<DataType> data_type_of(pdlb_type type);
pdlb_type public_type_of(Scalar scalar);
/// Throws InputError if no memory could hold them.
std::size_t count_bytes(std::size_t count, std::size_t element_size);
std::size_t bytes_of(pdlb_type type, std::size_t count);

}  // namespace pdlb::api
