#include "frontend/offload/unweighed_calls.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "frontend/offload/target.hpp"

namespace pdlb::offload {
namespace {

struct Allowance {
    std::atomic<std::uint64_t> key = 0;
    std::atomic<int> allowed = 0;
    std::atomic<int> passed = 0;
};

constinit std::array<Allowance, 256> allowances{};

/// Its top byte is its position among the allowances.
std::uint64_t allowance_key(const void* nest, double estimate_ns) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (reinterpret_cast<std::uintptr_t>(nest) << 12U | std::uint64_t(size_class(estimate_ns))) * golden_ratio;
}

Allowance& allowance_for(std::uint64_t key) {
    return allowances[key >> 56U];
}

}  // namespace

void allow_unweighed_calls(const void* nest, double estimate_ns, int count) {
    const std::uint64_t key = allowance_key(nest, estimate_ns);
    Allowance& allowance = allowance_for(key);
    allowance.passed = 0;
    allowance.allowed = count;
    allowance.key = key;
}

bool passes_unweighed(const void* nest, double estimate_ns) {
    const std::uint64_t key = allowance_key(nest, estimate_ns);
    Allowance& allowance = allowance_for(key);
    return allowance.key == key && allowance.passed++ < allowance.allowed;
}

int take_unweighed_calls(const void* nest, double estimate_ns) {
    std::uint64_t key = allowance_key(nest, estimate_ns);
    Allowance& allowance = allowance_for(key);
    return allowance.key.compare_exchange_strong(key, 0) ? std::min<int>(allowance.passed, allowance.allowed) : 0;
}

}  // namespace pdlb::offload
