#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/formats/array.hpp"
#include "io/formats/file_stamp.hpp"
#include "io/formats/picture_traits.hpp"
#include "io/formats/value.hpp"
#include "job/job.hpp"
#include "support/digest.hpp"

namespace pdlb::io {

/// A buffer that one job makes and others start from.
struct Product {
    std::string buffer;
    ArrayLayout layout;
    Digest cache_key;        ///< Of the job that makes it.
    std::string saved_path;  ///< Where that job saves it; empty if nowhere, or as an image, which may lose something.
    std::shared_ptr<SharedData> data;
    PictureTraits picture;
    std::string saved_dataset;
    bool is_complex = false;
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
    std::string error;  ///< Why it could not be built. Its `spec` can still be submitted, and does not succeed.

    /// A digest of all that its results depend on, except the contents of `inputs` and the jobs that it needs. Its
    /// name, its place in the file and the parameters that it does not use are no part of that.
    Digest cache_key;
    std::vector<InputFile> inputs;
    std::vector<std::string> saves;
};

}  // namespace pdlb::io
