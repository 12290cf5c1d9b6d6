#pragma once

#include <map>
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
        Encoding encoding;
    };

    std::shared_ptr<const Instance> instance;
    std::vector<Buffer> buffers;  ///< Those that are checked, saved or reported.
    std::shared_ptr<std::vector<NamedArray>> reported;

    /// The arrays that go into each file. With no outputs, they have no memory.
    std::map<std::string, std::vector<SavedArray>> files(Outputs outputs = {}) const;
    /// No file appears until every check has passed and every file has been written.
    void operator()(Outputs outputs) const;
};

/// Throws InputError if the arrays cannot be saved at `path`, or would make the file there lose other data.
void check_save(const std::string& path, std::span<const SavedArray> arrays);

}  // namespace pdlb::io
