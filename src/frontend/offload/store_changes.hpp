#pragma once

#include <cstring>
#include <span>

#include "job/visit_scalar.hpp"

namespace pdlb::offload {

/// Writes the elements of `now` that differ from those of `before`, and no other.
inline void store_changes(Scalar type, const std::byte* before, const std::byte* now, std::span<std::byte> to) {
    visit_scalar(type, [&]<class Stored>(Stored) {
        for (std::size_t at = 0; at < to.size(); at += sizeof(Stored)) {
            if (std::memcmp(now + at, before + at, sizeof(Stored)) != 0) std::memcpy(&to[at], now + at, sizeof(Stored));
        }
    });
}

}  // namespace pdlb::offload
