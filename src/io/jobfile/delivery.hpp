#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/jobfile/buffer_opener.hpp"

namespace pdlb::io {

/// What becomes of a job's results: `JobSpec::deliver` for the jobs of a job file.
struct Delivery {
    struct Buffer {
        BufferIndex index = 0;
        std::optional<Expectation> expectation;
        std::string save;  ///< Empty if it is not saved.
        PictureEncoding encoding;
    };

    std::shared_ptr<const Instance> instance;
    std::vector<Buffer> buffers;  ///< Those that are checked, saved or reported.
    std::shared_ptr<std::vector<NamedArray>> reported;

    /// No file appears until every check has passed and every file has been written.
    void operator()(Outputs outputs) const;
};

}  // namespace pdlb::io
