#include "support/digest.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <new>

namespace pdlb::inline support {

std::string Digest::hex() const {
    return fmt::format("{:016x}{:016x}", high, low);
}

Digest digest_of(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return {hash.high64, hash.low64};
}

Hasher::Hasher() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
    if (!state_) throw std::bad_alloc();
    XXH3_128bits_reset(state_.get());
}

Hasher& Hasher::add(std::string_view field) {
    return add(field.size()).append(std::as_bytes(std::span(field)));
}

Hasher& Hasher::add(std::uint64_t field) {
    return append(std::as_bytes(std::span(&field, 1)));
}

Hasher& Hasher::add(const Digest& field) {
    return add(field.high).add(field.low);
}

Hasher& Hasher::append(std::span<const std::byte> bytes) {
    XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
    return *this;
}

Digest Hasher::digest() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
    return {hash.high64, hash.low64};
}

}  // namespace pdlb::inline support
