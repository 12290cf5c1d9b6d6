#pragma once

#include <cstddef>
#include <span>

#include "job/buffer.hpp"

namespace pdlb::device {

/// Host memory that is copied past the processor's caches, for data that no core will read soon. That spares the
/// memory a third of its traffic, and memory is what limits staging.
class StreamingSource final : public Source {
public:
    explicit StreamingSource(std::span<const std::byte> bytes) : bytes_(bytes) {}

    void read(std::size_t offset, std::span<std::byte> out) const override;

private:
    std::span<const std::byte> bytes_;
};

}  // namespace pdlb::device
