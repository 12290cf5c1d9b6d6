#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/digest.hpp"
#include "formats/array.hpp"
#include "formats/file_stamp.hpp"
#include "formats/picture_traits.hpp"
#include "formats/value.hpp"
#include "job/job.hpp"

namespace pdlb::core {

/// A buffer that one job makes and others start from.
struct Product {
    std::string buffer;
    ArrayLayout layout;
    Digest recipe;           ///< Of the job that makes it.
    std::string saved_path;  ///< Where that job saves it; empty if nowhere, or as a picture, which may lose something.
    std::shared_ptr<SharedData> data;
    PictureTraits picture;
};

struct InputFile {
    std::string path;
    FileStamp stamp;  ///< When the job was made.
    bool is_read_in_part = false;
};

/// A job of a job file, ready for a pool.
struct PreparedJob {
    JobSpec spec;
    std::vector<NamedValue> params;
    std::vector<ArrayLayout> layouts;  ///< By BufferIndex.
    /// The buffers marked `report`, whose bytes `spec.deliver` fills in. Null if there are none.
    std::shared_ptr<std::vector<NamedArray>> reported;
    std::vector<Product> products;  ///< One for each of `JobEntry::published`.
    std::string error;              ///< Why it could not be built. Its `spec` then fails with this.

    /// Of all that its results follow from, except the contents of `inputs` and the jobs that it needs. Its name, its
    /// place in the file and the parameters that it does not use are no part of that.
    Digest recipe;
    std::vector<InputFile> inputs;
    std::vector<std::string> saves;
};

}  // namespace pdlb::core
