#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pdlb/export.hpp"
#include "pdlb/job.hpp"
#include "pdlb/pinned.hpp"
#include "pdlb/result.hpp"

namespace pdlb {

/// The library's version, as in "1.2.3".
PDLB_API std::string_view version();

struct DeviceDescription {
    std::string id;  ///< "cpu0", "gpu1".
    std::string name;
    std::string platform;
    bool is_gpu = false;
    unsigned compute_units = 0;
    std::size_t memory_bytes = 0;  ///< What jobs may use.
};

/// Every usable device of the machine. Throws Error, with advice, if there is none.
PDLB_API std::vector<DeviceDescription> list_devices();

struct PoolOptions {
    std::vector<std::string> devices = {};  ///< Ids, "cpu" or "gpu". Empty for all.
    std::string policy = "auto";
    std::optional<std::size_t> memory_bytes = {};  ///< The most job data to hold at once, on all devices together.
    std::filesystem::path model = {};              ///< From pdlb-train. Empty for the built-in one.
    bool learn = true;                             ///< Use the history of measured times, and add to it.
    std::size_t max_unfinished = 65536;            ///< `submit` blocks while this many jobs are unfinished.
    /// Hears of what costs speed or accuracy but stops nothing, on any thread. By default it goes to stderr.
    std::function<void(const std::string&)> on_warning = {};
};

struct JobFileSettings {
    std::map<std::string, std::string> set = {};  ///< Parameters, as `pdlb-run --set` gives them.
    std::filesystem::path out = {};               ///< Where `save` paths start. Empty for the job file's folder.
};

/// Runs jobs on all its devices at once. Every method is safe from any thread.
class PDLB_API Pool {
public:
    /// Throws InputError for a wrong option, and Error if there is no device. The devices open in the background.
    explicit Pool(const PoolOptions& options = {});
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    /// Waits for all jobs.
    ~Pool();

    std::vector<DeviceDescription> devices() const;
    /// Returns once every device is open and ready to run at full speed. Only timings need this.
    void wait_until_open();

    [[nodiscard]] JobHandle submit(Job job);
    /// Jobs submitted together are planned together, before any of them starts.
    [[nodiscard]] std::vector<JobHandle> submit(std::vector<Job> jobs);
    /// Submits a job file's jobs, in its order except that a job comes before those that need it. Throws InputError,
    /// with nothing submitted, if the file is wrong. Only pdlb-run can enforce a `timeout`.
    [[nodiscard]] std::vector<JobHandle> submit_file(const std::filesystem::path& path,
                                                     const JobFileSettings& settings = {});

    /// `count` zeroed elements that skip the staging on the way to and from the pool's first GPU. Pinning takes about
    /// half a second for each GiB, so it pays only for arrays that are used again and again.
    template <class T>
    Pinned<T> pinned(std::size_t count) {
        return {allocate_pinned(count, sizeof(T)), count};
    }

    /// Returns when no job is unfinished. Not for callbacks or host code.
    void wait_all();
    /// Cancels every job that has not started.
    void cancel_all();

private:
    std::shared_ptr<void> allocate_pinned(std::size_t count, std::size_t element_size);

    class Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace pdlb
