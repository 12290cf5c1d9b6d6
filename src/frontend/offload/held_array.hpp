#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

#include "job/buffer.hpp"
#include "pdlb/nest.h"
#include "worker/lineage.hpp"

namespace pdlb::offload {

/// A stretch of the program's memory whose latest contents a GPU has. The program's own are those of the last fetch.
struct HeldArray {
    std::span<std::byte> memory;
    const std::byte* base = nullptr;  ///< The pointer through which a nest first reached it.
    /// Nests are sure to reach both ends, so it lies within one object. Otherwise it may take in others, and stands
    /// only for what is reached through `base`.
    bool is_exact = true;
    /// It is not exact, and `base` may point to a small variable, which the program uses unseen. So no nest writes it
    /// here, and each call compares the bytes `near_base`.
    bool may_be_named = false;
    std::string near_base;

    std::shared_ptr<SharedData> contents;
    std::shared_ptr<SharedData> next;  ///< What the running job makes of them.
    bool is_kept = false;              ///< Its contents are those of KeptArrays, so they outlast it.

    bool was_written = false;
    std::span<std::byte> changed;  ///< Since the last fetch.
    Scalar unit = Scalar::u64;     ///< The narrowest type that was written.
    /// The contents at the last fetch, if other code may write between the nests' elements.
    worker::Block snapshot;

    /// The least and greatest of some of its numbers, by their first, their count, their type and their distance.
    std::map<std::tuple<const std::byte*, std::size_t, Scalar, std::size_t>, pdlb_nest_interval> scans;

    std::size_t offset_of(const std::byte* address) const { return std::size_t(address - memory.data()); }
    /// Where the bytes `near_base` start.
    std::size_t near_base_offset() const { return offset_beside_base(-PDLB_NEST_SMALL_BYTES); }
    /// What the program's memory has there now.
    std::string_view bytes_near_base() const {
        return {reinterpret_cast<const char*>(memory.data()) + near_base_offset(),
                offset_beside_base(PDLB_NEST_SMALL_BYTES) - near_base_offset()};
    }
    /// As they were at the last fetch.
    std::shared_ptr<SharedData> fetched_contents() const {
        return worker::share_bytes({snapshot ? snapshot.get() : memory.data(), memory.size()}, snapshot);
    }

private:
    std::size_t offset_beside_base(std::ptrdiff_t distance) const {
        return std::size_t(std::clamp<std::ptrdiff_t>(base - memory.data() + distance, 0, std::ssize(memory)));
    }
};

}  // namespace pdlb::offload
