#pragma once

#include <memory>
#include <vector>

#include "job/buffer.hpp"

// Sources that are made from other contents.

namespace pdlb::inline job {

std::shared_ptr<const Source> bytes_source(std::vector<std::byte> bytes);
std::shared_ptr<const Source> pattern_source(const Filled& filled);

/// `source`, of `size` bytes. If it cannot read pieces, it is read whole on first use, and kept.
std::shared_ptr<const Source> piecewise_source(std::shared_ptr<const Source> source, std::size_t size);

/// What `whole`, which has `size` bytes and reads pieces, holds from `start` on.
std::shared_ptr<const Source> tail_source(std::shared_ptr<const Source> whole, std::size_t size, std::size_t start);

}  // namespace pdlb::inline job
