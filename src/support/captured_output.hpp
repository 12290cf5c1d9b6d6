#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/files.hpp"

namespace pdlb::inline support {

/// What a process has printed. All but the latest part of a long text goes to a temporary file.
class CapturedOutput {
public:
    /// Throws Error if that file cannot be written.
    void append(std::string_view text);
    /// Gives the whole text to `take`, in pieces. Throws Error.
    void read(const std::function<void(std::string_view)>& take) const;
    /// Its last `bytes`, up to 4 KiB.
    std::string_view tail(std::size_t bytes) const;
    bool empty() const { return latest_.empty(); }

private:
    std::optional<File> earlier_;
    std::string latest_;
};

}  // namespace pdlb::inline support
