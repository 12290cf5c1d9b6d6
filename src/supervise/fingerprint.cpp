#include "supervise/fingerprint.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {

std::optional<Fingerprint> fingerprint_of(const std::string& path, const Fingerprint* earlier) {
    try {
        const FileStamp stamp = FileStamp::of(path);
        if (earlier != nullptr && earlier->stamp == stamp) return *earlier;
        Hasher hasher;
        hasher.add(stamp.size);
        if (stamp.size > max_hashed_file_bytes) {
            return Fingerprint{stamp, hasher.add(std::uint64_t(stamp.modified_ns)).digest()};
        }
        const File file(path, O_RDONLY);
        std::array<std::byte, 131072> block;
        for (std::uint64_t offset = 0; offset < stamp.size; offset += block.size()) {
            const auto piece = std::span(block).first(std::min<std::uint64_t>(block.size(), stamp.size - offset));
            file.read_at(offset, piece);
            hasher.append(piece);
        }
        return FileStamp::of(path) == stamp ? std::optional(Fingerprint{stamp, hasher.digest()}) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace pdlb::core
