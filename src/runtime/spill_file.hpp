#pragma once

#include <cstddef>
#include <memory>

#include "job/buffer.hpp"
#include "support/files.hpp"

namespace pdlb::runtime {

/// A temporary file for results that later jobs need and that memory has no room for. For one thread at a time; the
/// sources that it returns are for any.
class SpillFile {
public:
    /// Copies `size` bytes to the disk. The room is given back when the result goes. Throws Error.
    std::shared_ptr<const Source> store(const Source& contents, std::size_t size);

private:
    std::shared_ptr<File> file_;
};

}  // namespace pdlb::runtime
