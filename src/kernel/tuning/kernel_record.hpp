#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "kernel/tuning/search.hpp"

namespace pdlb::kernel {

/// Launches that are alike enough to have the same best variant.
struct SizeClass {
    std::uint64_t family = 0;     ///< A hash of their work-group, of what divides their range, and of their freedom.
    int scale = 0;                ///< Twice the binary logarithm of their operations.
    int width = 0;                ///< The binary logarithm of their first dimension.
    std::uint64_t constants = 0;  ///< A hash of the arguments that they all have. Zero if they may have any.

    static SizeClass of(const SearchSpace& space);
    auto operator<=>(const SizeClass&) const = default;
};

/// All that tuning has learned of one kernel on one device. For one thread at a time.
class KernelRecord {
public:
    /// Compiles may cost this share of the time that the kernel has taken.
    static constexpr double compile_share = 0.5;

    /// Text that is damaged, or of another version, gives an empty record.
    static KernelRecord from_json(std::string_view text);
    std::string to_json() const;

    /// The class of launches with these constants. It is their own once they have run long enough to repay a compile
    /// of `compile_s`.
    SizeClass class_of(const SearchSpace& space, const Constants& constants, double compile_s) const;
    /// A new one starts from the winner of the nearest class, or else from what the features suggest.
    Search& search_of(const SizeClass& size, const SearchSpace& space);
    void add_time(const Constants& constants, std::size_t launches, double seconds);

    /// Takes the price of a variant's compiles from the kernel's budget. False if that is too small.
    bool pay(const Variant& variant, const Constants& constants, double price_s);
    bool has_paid(const Variant& variant, const Constants& constants) const;

private:
    struct Use {
        std::size_t launches = 0;
        double total_s = 0;
    };

    std::map<SizeClass, Search> searches_;
    std::map<std::uint64_t, Use> uses_;  // By the hash of the constants.
    std::set<std::uint64_t> paid_;
    double budget_s_ = 0;
};

}  // namespace pdlb::kernel
