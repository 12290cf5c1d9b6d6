#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "io/formats/array_file.hpp"
#include "io/jobfile/bounded_cache.hpp"
#include "io/jobfile/instance.hpp"
#include "io/jobfile/prepared_job.hpp"

namespace pdlb::io {

/// What a result must equal.
struct Expectation {
    ArrayLayout layout;  ///< Its scalars may be of another type than the result's.
    std::shared_ptr<const Source> source;
    Number rtol = 0;
    Number atol = 0;
};

/// What a job's results depend on, gathered while the job is made.
struct Provenance {
    Hasher cache_key;
    std::vector<InputFile> inputs;
};

/// Finds buffers' layouts and contents, without loading any. Errors are placed in the job file.
class BufferOpener {
public:
    /// `upstream` has one product for each of the job's buffers that comes from another job.
    ArrayLayout layout(const BufferDefinition& buffer, const Instance& instance, std::span<const Product> upstream);
    /// Of the buffer's file, before any slice is taken.
    std::size_t frames(const BufferDefinition& buffer, const Instance& instance);
    /// For an Instance, which must be resolved before this or `upstream` goes.
    Instance::Finder finder(std::span<const Product> upstream);
    Contents contents(std::size_t buffer, const Instance& instance, std::span<const Product> upstream,
                      Provenance& provenance);
    /// Those of the image that the buffer starts from. Otherwise, the greatest depth and the first profile among all
    /// that its job starts from.
    PictureTraits picture_traits(std::size_t buffer, const Instance& instance, std::span<const Product> upstream);
    /// Whether any of the job's buffers starts from complex numbers.
    bool reads_complex(const Instance& instance, std::span<const Product> upstream);
    Expectation expectation(std::size_t buffer, const Instance& instance, Provenance& provenance);

private:
    /// Contents, and a digest that equal contents share.
    struct KnownSource {
        std::shared_ptr<const Source> source;
        Digest digest;
    };

    /// Hands out one object for each digest, for as long as anyone holds it.
    template <class Held>
    struct WeakTable {
        std::map<Digest, std::weak_ptr<Held>> held;
        std::size_t sweep_at = 64;

        template <class Make>
        std::shared_ptr<Held> get(const Digest& digest, const Make& make);
    };

    std::pair<ArrayFile, Digest> open(const FileContents& file, const ArrayPart& part, const ArrayHints& hints,
                                      const Instance& instance);
    ArrayFile open(const FileContents& file, const ArrayHints& hints, const Instance& instance);
    KnownSource open_as_input(const FileContents& file, const ArrayHints& hints, const Instance& instance,
                              Provenance& provenance);
    KnownSource listed(const ListedValues& values, const ArrayLayout& layout, const Instance& instance);

    BoundedCache<Digest, ArrayFile> files_{1024};
    std::shared_ptr<const ColourProfile> last_profile_;  // The photos of one camera share it.
    WeakTable<const Source> lists_;
    WeakTable<SharedData> readonly_;
};

/// The dataset that is read; empty for the file's only one.
std::string dataset_of(const FileContents& file, const Instance& instance);

void hash_layout(Hasher& hasher, const ArrayLayout& layout);

}  // namespace pdlb::io
