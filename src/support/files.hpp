#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "support/descriptor.hpp"

// Every function here throws pdlb::Error with the path and the system's reason.

namespace pdlb::inline support {

/// An open file. Reads may come from several threads at once.
class File {
public:
    /// Opens with the flags of open(2); O_CLOEXEC is added.
    File(std::filesystem::path path, int flags);
    /// A file with no name in `folder`, which goes when it is closed.
    static File unnamed(const std::filesystem::path& folder);

    std::uint64_t size() const;
    /// Fills all of `out`; a file that ends sooner is an error.
    void read_at(std::uint64_t offset, std::span<std::byte> out) const;
    void write(std::span<const std::byte> bytes);
    void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
    /// Returns once what was written is on the disk.
    void sync();

    int descriptor() const { return descriptor_.get(); }

private:
    friend class AtomicFile;
    File(std::filesystem::path path, Descriptor descriptor);

    std::filesystem::path path_;
    Descriptor descriptor_;
};

/// A file that appears at its path whole, on commit, or not at all. Missing folders are made.
/// A symbolic link is written through, and a file that is replaced keeps its permissions; a read-only one is refused.
/// A device, a pipe or an open descriptor, such as /dev/stdout, is written directly. A file that has other hard links
/// is overwritten on commit, since a new file would not have them.
class AtomicFile {
public:
    explicit AtomicFile(const std::filesystem::path& path);
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    ~AtomicFile();

    File& file() { return file_; }
    void commit();

private:
    File open_draft(const std::filesystem::path& path);

    std::filesystem::path target_;  // Empty when written directly.
    std::filesystem::path draft_;   // Empty while the draft has no name, so that a kill leaves nothing behind.
    bool has_hard_links_ = false;
    File file_;
};

/// The file's bytes. One of more than `limit` bytes is refused. Pipes are read to their end.
std::string read_file(const std::filesystem::path& path, std::uint64_t limit);
/// As read_file, for UTF-8 text: a byte-order mark is dropped, and NUL bytes, as in UTF-16, are refused.
std::string read_text_file(const std::filesystem::path& path, std::uint64_t limit);
void write_file_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace pdlb::inline support
