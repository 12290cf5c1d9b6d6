#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <vector>

#include "io/formats/array_file.hpp"
#include "pdlb/error.hpp"

// What the formats' readers and writers share.

namespace pdlb::io {

struct FileLoad {
    std::function<void(std::size_t offset, std::span<std::byte> out)> load;
    bool reads_pieces = false;
    double decoding_s = 0;
};

/// Contents that are loaded when their job runs, which fails if any of `files` has changed by then.
std::shared_ptr<const Source> file_source(std::vector<StampedFile> files, FileLoad load);

/// Runs `action`, and puts the path before its complaint.
template <class Action>
auto about_file(const std::filesystem::path& path, const Action& action) {
    try {
        return action();
    } catch (const InputError& error) {
        throw InputError(fmt::format("{} {}", path.string(), error.what()));
    }
}

std::string read_bytes(const File& file, std::uint64_t offset, std::size_t count);
/// Enough of the file's start for `known_format_in`.
std::string read_signature(const std::filesystem::path& path, std::uint64_t size);
/// `otherwise` is added to the message.
[[noreturn]] void refuse_to_read(const std::filesystem::path& path, const KnownFormat& format,
                                 std::string_view otherwise = {});
/// Throws InputError if the file's first bytes show another well-known format than its name does.
void refuse_if_misnamed(const StampedFile& file);

}  // namespace pdlb::io
