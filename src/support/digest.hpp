#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace pdlb::inline support {

/// A 128-bit content hash (XXH3). The same on every machine and in every release, so it may be stored.
struct Digest {
    std::uint64_t high = 0;
    std::uint64_t low = 0;

    std::string hex() const;
    auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::string_view bytes);

/// Hashes a sequence of fields.
class Hasher {
public:
    Hasher();

    /// Adds one field with its length, so that ("ab", "c") differs from ("a", "bc").
    Hasher& add(std::string_view field);
    Hasher& add(std::uint64_t field);
    Hasher& add(const Digest& field);
    /// Adds bytes with no boundary, for content that arrives in pieces.
    Hasher& append(std::span<const std::byte> bytes);

    Digest digest() const;

private:
    std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace pdlb::inline support
