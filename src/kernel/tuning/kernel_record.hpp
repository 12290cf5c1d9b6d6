#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "kernel/tuning/search.hpp"

namespace pdlb::kernel {

/// Launches that are alike enough to have the same best variant.
struct SizeClass {
    std::uint64_t family = 0;  ///< A hash of their work-group, of what divides their range, and of their freedom.
    int scale = 0;             ///< Twice the binary logarithm of their operations.
    int width = 0;             ///< The number of bits in their first dimension.
    int fit = 0;  ///< Zero, or how often 2 divides their range, where that is too seldom for the others' winner.
    std::uint64_t constants = 0;  ///< A hash of the arguments that they all have. Zero if they may have any.

    static SizeClass of(const SearchSpace& space);
    auto operator<=>(const SizeClass&) const = default;
};

/// All that tuning has learned of one kernel on one device. For one thread at a time.
class KernelRecord {
public:
    /// A kernel is expected to run as long again, and a compile to save this share of that. Its compiles may cost as
    /// much.
    static constexpr double compile_share = 0.5;

    /// Text that is damaged, or of another version, gives an empty record.
    static KernelRecord from_json(std::string_view text);
    std::string to_json() const;

    /// The class of launches with these constants. It is their own once they have run long enough to repay a compile
    /// of `expected_s`.
    SizeClass class_of(const SearchSpace& space, const Constants& constants, double expected_s) const;
    /// A new one starts from what the features suggest, with the winner of the nearest class as its hint.
    Search& search_of(const SizeClass& size, const SearchSpace& space);
    void add_time(const Constants& constants, std::size_t launches, double seconds);

    double budget_s = 0;   ///< What its compiles may still cost.
    double compile_s = 0;  ///< What the next is expected to take. Zero until one has been timed.

private:
    struct Use {
        std::size_t launches = 0;
        double total_s = 0;
    };

    std::map<SizeClass, Search> searches_;
    std::map<std::uint64_t, Use> uses_;  // By the hash of the constants.
};

}  // namespace pdlb::kernel
