#pragma once

#include <string>
#include <vector>

#include "frontend/cc/polyhedral/arrangement.hpp"
#include "frontend/cc/polyhedral/storage.hpp"

namespace pdlb::cc {

/// An array, a web's scratch or a value, as pdlb/nest.h's list of data has it.
struct Datum {
    enum class Kind { array, scratch, value };

    Kind kind = Kind::array;
    std::size_t index = 0;  ///< Among the nest's arrays, webs or values.
    std::string name;
    Scalar type = Scalar::f64;
};

/// All the data that the plan's kernels use.
std::vector<Datum> data_of(const AnalyzedNest& nest, const StoredPlan& plan);

struct Kernel {
    std::string source;
    std::vector<std::size_t> data;  ///< Its first arguments, as positions in data_of.
    Names numbers;                  ///< The rest: sizes, counters, and `low0` to `low2`, where its points start.
};

Kernel write_kernel(const std::string& name, const AnalyzedNest& nest, const StoredPlan& plan,
                    const Arrangement& arrangement, DeviceKind kind);

}  // namespace pdlb::cc
