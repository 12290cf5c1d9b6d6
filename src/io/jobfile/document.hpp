#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pdlb/error.hpp"

namespace pdlb::io {

/// The text of a job file, or of a kernel that one names, as it was when it was first read.
struct Document {
    std::string name;            ///< For messages.
    std::filesystem::path path;  ///< Absolute; for a shipped file, from the top of kernels/.
    bool shipped = false;
    std::string text;
    std::vector<std::size_t> line_starts;
    std::size_t stream_line = 0;  ///< Its number, if it is one line of a stream.
};

/// Every file that a pool's jobs are defined by. Each is read once, so later edits do not reach the pool.
class Documents {
public:
    using Pointer = std::shared_ptr<const Document>;

    /// Takes `text` for the contents of `path`.
    const Pointer& add(const std::filesystem::path& path, std::string name, std::string text,
                       std::size_t stream_line = 0);
    /// Throws Error if the file is not here yet and cannot be read.
    const Pointer& open(const std::filesystem::path& path, bool shipped = false);
    /// The file that `name` means in `from`.
    const Pointer& open_beside(const Document& from, const std::filesystem::path& name);

    /// The user's own, by path.
    const std::map<std::string, Pointer>& files() const { return files_; }

private:
    std::map<std::string, Pointer> files_;
    std::map<std::string, Pointer> shipped_;
};

/// The names that `use` takes, such as "polybench/gemm", sorted.
std::vector<std::string> shipped_workloads();

/// An error at a place in a job file.
class PlacedError : public InputError {
public:
    PlacedError(const std::string& place, std::string_view message)
        : InputError(place + ": " + std::string(message)), place_size_(place.size()) {}

    /// The same error, with `subject` put between its place and its message.
    PlacedError about(std::string_view subject) const;
    /// The same error, with `advice` after its message.
    PlacedError adding(std::string_view advice) const;

private:
    std::size_t place_size_;
};

struct Place {
    /// The offset that stands for all of a document.
    static constexpr std::size_t whole = std::string::npos;

    const Document* document = nullptr;
    std::size_t offset = 0;

    /// "jobs.json:3:14".
    std::string text() const;
    std::filesystem::path folder() const { return document->path.parent_path(); }
    [[noreturn]] void fail(std::string_view message) const { throw PlacedError(text(), message); }

    /// Runs `action`, and puts this place before any error of its that has none.
    template <class Action>
    decltype(auto) blame(const Action& action) const {
        try {
            return action();
        } catch (const PlacedError&) {
            throw;
        } catch (const Error& error) {
            fail(error.what());
        }
    }
};

}  // namespace pdlb::io
