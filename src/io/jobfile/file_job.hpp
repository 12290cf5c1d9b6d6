#pragma once

#include <functional>
#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "io/jobfile/fingerprint.hpp"
#include "io/jobfile/job_maker.hpp"

namespace pdlb::io {

/// What a job of a job file leaves, beside its outcome.
struct FileResult {
    std::vector<NamedValue> params;
    std::vector<NamedArray> values;  ///< Its buffers that are marked `report`, if it is done.
    std::vector<Product> products;   ///< Without their data.
    JobRecord record;                ///< Only from a worker that keeps records.
};

/// A job of a job file, as plain data.
struct FileJob {
    /// The position of the job that makes a buffer, among those submitted together; or the buffer, as it was saved.
    using Maker = std::variant<std::size_t, Product>;

    std::shared_ptr<const JobFile> file;  ///< Only its path and options.
    JobEntry entry;
    std::vector<Maker> makers;  ///< One for each of `entry.from`.
    /// If `pin_files` has seen the job: its program, and its inputs, which must not change before it is built again.
    std::shared_ptr<const ProgramSource> program;
    std::vector<InputFile> inputs;
    FileResult result;  ///< The executor fills it in before `on_finish`.
};

/// Builds file jobs. Those of one file share their programs and their read-only inputs. For one thread at a time.
class FileJobBuilder {
public:
    /// Gives the products of the job at a position, which are none if that job could not be built.
    using ProductLookup = std::function<std::span<const Product>(std::size_t)>;

    /// A job that cannot be built fails, with the reason, when it is run.
    PreparedJob build(const FileJob& job, const ProductLookup& products_of);

private:
    std::map<std::weak_ptr<const JobFile>, JobMaker, std::owner_less<>> makers_;
};

/// The part of `file` that a FileJob needs.
std::shared_ptr<const JobFile> header_of(const JobFile& file);
/// All its jobs, to be submitted together.
std::vector<FileJob> file_jobs_of(const JobFile& file);
/// Fixes what the jobs of one file read as it is now, for jobs that will be built later, or in another process. The
/// data of a job that follows a command is left open, since the command may write it.
void pin_files(const JobFile& file, std::span<FileJob> jobs);
/// Builds all its jobs at once, in the order of its entries, for callers that look into them.
std::vector<PreparedJob> load_jobs(const JobFile& file);

/// Leaves only what another process may know of products: no data, and a path only if they can be read back from it.
std::vector<Product> products_without_data(std::vector<Product> products, bool saved);

}  // namespace pdlb::io
