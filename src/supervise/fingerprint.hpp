#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/digest.hpp"
#include "formats/file_stamp.hpp"

namespace pdlb::core {

/// A larger file is known by its size and its time of change, so that it is not read twice.
constexpr std::uint64_t max_hashed_file_bytes = std::uint64_t{256} << 20U;

/// What a file held.
struct Fingerprint {
    FileStamp stamp;
    Digest contents;
};

/// None if no regular file can be read at `path`. If its stamp is still that of `earlier`, it is not read.
std::optional<Fingerprint> fingerprint_of(const std::string& path, const Fingerprint* earlier = nullptr);

}  // namespace pdlb::core
