#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/formats/file_stamp.hpp"

namespace pdlb::run {

/// Finds the files that a command's kernels came from, when only their text is known. Safe from any thread.
class KernelSearch {
public:
    struct Question {
        const std::filesystem::path& folder;
        std::vector<std::string> programs;   ///< Its executables and scripts.
        std::vector<std::string> arguments;  ///< The files that they name, and that it did not write.
        const std::vector<std::string>& sources;
        bool has_unseen_kernels = false;  ///< It may have built more than `sources`.
        std::int64_t start_ns = 0;        ///< By the clock of files' stamps.
    };

    /// A larger file is not taken for a kernel.
    static constexpr std::uint64_t max_kernel_bytes = std::uint64_t{4} << 20U;

    static bool has_kernel_suffix(std::string_view name);

    /// The files whose text is in a source. Where that does not account for the kernels, it adds those that may.
    std::set<std::string> find(const Question& question);

private:
    struct Text {
        io::FileStamp stamp;
        std::string bytes;
        std::vector<std::string> kernel_names;  // That it mentions.
    };

    /// Null if it cannot be read, or is larger than `limit`.
    std::shared_ptr<const Text> text_of(const std::string& path, std::uint64_t limit);
    const std::vector<std::string>& kernels_below(const std::string& folder);

    std::mutex mutex_;
    std::unordered_map<std::string, std::shared_ptr<const Text>> texts_;
    std::uint64_t text_bytes_ = 0;
    std::unordered_map<std::string, std::vector<std::string>> folders_;
};

}  // namespace pdlb::run
