#pragma once

// What the C++ headers share in calling pdlb.h. Nothing here is part of the API.

#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "pdlb/error.hpp"
#include "pdlb/pdlb.h"

namespace pdlb::detail {

inline int check(int code) {
    if (code >= 0) return code;
    if (code == PDLB_ERROR_MEMORY) throw std::bad_alloc();
    if (code == PDLB_ERROR_INPUT) throw InputError(pdlb_last_error());
    throw Error(pdlb_last_error());
}

template <auto destroy>
struct Destroyer {
    void operator()(auto* object) const { destroy(object); }
};

template <class T, auto destroy>
using Owned = std::unique_ptr<T, Destroyer<destroy>>;

/// Calls a function whose last parameter receives a new object.
template <class T>
T* create(auto function, const auto&... arguments) {
    T* object = nullptr;
    check(function(arguments..., &object));
    return object;
}

template <class T>
void delete_as(void* object) {
    delete static_cast<T*>(object);
}

/// Runs host code for the library, which takes a failure as a code.
int catching(const auto& code) noexcept {
    try {
        return code();
    } catch (const std::exception& error) {
        return pdlb_fail(error.what());
    } catch (...) {
        return pdlb_fail("the job's host code threw something that is not a std::exception");
    }
}

/// A list of strings as pdlb.h takes it.
class StringList {
public:
    /// From strings, paths, or pairs, which become "NAME=VALUE".
    explicit StringList(const auto& items) {
        for (const auto& item : items) {
            if constexpr (requires { item.second; }) {
                strings_.push_back(item.first + "=" + item.second);
            } else {
                strings_.emplace_back(item.c_str());
            }
        }
        for (const std::string& text : strings_) pointers_.push_back(text.c_str());
        pointers_.push_back(nullptr);
    }
    StringList(const StringList&) = delete;
    StringList& operator=(const StringList&) = delete;

    const char* const* get() const { return pointers_.data(); }

private:
    std::vector<std::string> strings_;
    std::vector<const char*> pointers_;
};

}  // namespace pdlb::detail
