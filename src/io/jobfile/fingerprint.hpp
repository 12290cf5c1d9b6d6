#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_map>

#include "io/formats/file_stamp.hpp"
#include "io/jobfile/prepared_job.hpp"
#include "support/digest.hpp"

namespace pdlb::io {

/// A larger file of which a job reads only a part is not read whole for its fingerprint.
constexpr std::uint64_t max_hashed_file_bytes = std::uint64_t{256} << 20U;

/// What a file held.
struct Fingerprint {
    /// How a later run can tell that the file still holds it. These numbers are stored.
    enum class Check : std::uint64_t {
        /// Only by reading it. After a power cut, an output can have its stamp and lack its data. And a file that was
        /// new when it was read may have been changed again within one tick of the file system's clock.
        contents,
        stamp_or_contents,  ///< It is read only if its stamp has moved.
        stamp,              ///< It was never read whole.
    };

    FileStamp stamp;
    Digest contents;
    Check check = Check::contents;
};

/// A file that is no buffer's, but on which a job's results depend, such as a header that only the preprocessor finds.
struct WatchedFile {
    std::string path;  ///< From the job file's folder, if it is below that, so that the folder may be moved or copied.
    bool exists = false;  ///< That a file is missing can matter too.
    Fingerprint fingerprint;
};

/// What a job that is done was made from, and what it left.
struct JobRecord {
    Digest cache_key;
    std::vector<Fingerprint> inputs;
    std::vector<Fingerprint> outputs;
    std::vector<WatchedFile> watched;
    bool complete = false;  ///< False if one of those files could not be known, so that it cannot be resumed.
};

/// Reads the file. None if there is no regular file to read at `path`, if it changes meanwhile, or on `stop`.
std::optional<Fingerprint> fingerprint_of(const std::string& path, const std::stop_token& stop = {});
/// Likewise, and none if the file is no longer what its job was made from.
std::optional<Fingerprint> fingerprint_of_input(const InputFile& input, const std::stop_token& stop = {});
/// None if there is no regular file at `path`.
std::optional<FileStamp> stamp_of(const std::string& path);
/// An absolute `path` as a WatchedFile has it.
std::string path_from(const std::filesystem::path& folder, std::string path);
/// `folder` is the job file's. None if something is at `path` that cannot be read.
std::optional<WatchedFile> watch_file(const std::filesystem::path& path, const std::filesystem::path& folder);

/// Whether the file holds what it did, followed by more.
bool has_only_grown(const std::string& path, const Fingerprint& earlier);
/// Whether the file's stamp alone shows that it holds what it did.
bool has_trusted_stamp(const std::string& path, const Fingerprint& earlier);

/// Each input is read for its fingerprint once, after the first job that uses it, however many do. Safe from any
/// thread.
class InputFingerprints {
public:
    /// None if the file is no longer what the job was made from.
    std::optional<Fingerprint> of(const InputFile& input, const std::stop_token& stop = {});

private:
    struct Entry {
        std::mutex mutex;
        std::optional<Fingerprint> known;
    };

    std::mutex mutex_;
    std::unordered_map<std::string, Entry> entries_;
};

/// Of a job that has just been done, without its watched files.
JobRecord record_of(const PreparedJob& job, InputFingerprints& inputs);

}  // namespace pdlb::io
