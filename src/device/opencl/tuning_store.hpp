#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace pdlb::device {

/// Keeps what tuning has learned between runs: a text for each kernel and device. Both are safe from any thread.
struct TuningStore {
    std::function<std::string(std::uint64_t key)> load;  ///< Empty if there is none.
    std::function<void(const std::map<std::uint64_t, std::string>&)> save;
};

}  // namespace pdlb::device
