#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pdlb/job.hpp"
#include "pdlb/pinned.hpp"
#include "pdlb/result.hpp"

namespace pdlb {

/// The version of the library that is loaded, as in "1.2.3".
inline std::string_view version() {
    return pdlb_version();
}

struct DeviceDescription {
    std::string id;  ///< "cpu0", "gpu1".
    std::string name;
    std::string platform;
    bool is_gpu = false;
    unsigned compute_units = 0;
    std::size_t memory_bytes = 0;  ///< What jobs may use.
};

namespace detail {

inline std::vector<DeviceDescription> devices_of(const pdlb_pool* pool) {
    const Owned<pdlb_device_list, pdlb_device_list_destroy> list(create<pdlb_device_list>(pdlb_list_devices, pool));
    std::vector<DeviceDescription> devices;
    for (const pdlb_device* device : std::span(list->devices, list->count)) {
        devices.push_back({device->id, device->name, device->platform, device->is_gpu != 0, device->compute_units,
                           device->memory_bytes});
    }
    return devices;
}

}  // namespace detail

/// Every usable device of the machine. Throws Error, with advice, if there is none.
inline std::vector<DeviceDescription> list_devices() {
    return detail::devices_of(nullptr);
}

struct PoolOptions {
    std::vector<std::string> devices = {};  ///< Ids, "cpu" or "gpu". Empty for all.
    std::string policy = "auto";
    std::size_t memory_bytes = 0;      ///< The most job data to hold at once, on all devices together. 0 for no limit.
    std::filesystem::path model = {};  ///< From pdlb-train. Empty for the built-in one.
    bool learn = true;                 ///< Use the history of measured times, and add to it.
    std::size_t max_unfinished = 0;    ///< `submit` blocks while this many jobs are unfinished. 0 for 65,536.
    /// Receives warnings about speed or accuracy, on any thread, one at a time. It must not throw. By default they go
    /// to stderr.
    std::function<void(const std::string&)> on_warning = {};
    /// Run the devices in a worker process, so that a job which crashes or passes its timeout fails alone.
    bool isolated = false;
    bool tune = true;  ///< False: kernels run as they are written, with their own work-groups.
};

struct JobFileOptions {
    std::map<std::string, std::string> set = {};  ///< Parameters, as `pdlb-run --set` gives them.
    std::filesystem::path out = {};               ///< Where `save` paths start. Empty for the job file's folder.
};

/// What a pool has run, up to the time of each call. Made by `Pool::report`, and may outlive the pool.
class Report {
public:
    /// As pdlb-run gives it. `format` is "summary", "html", "json", "csv" or "trace".
    std::string text(const std::string& format = "summary") const {
        return detail::Owned<char, std::free>(detail::create<char>(pdlb_report_text, report_.get(), format.c_str()))
            .get();
    }

private:
    friend class Pool;
    explicit Report(pdlb_report* report) : report_(report) {}

    detail::Owned<pdlb_report, pdlb_report_destroy> report_;
};

/// Runs jobs on all its devices at once. Every method is safe from any thread.
class Pool {
public:
    /// Throws InputError for a wrong option, and Error if there is no device. The devices open in the background.
    explicit Pool(const PoolOptions& options = {}) : on_warning_(options.on_warning), pool_(open(options)) {}
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    /// Waits for all jobs.
    ~Pool() { pdlb_pool_destroy(pool_); }

    std::vector<DeviceDescription> devices() const { return detail::devices_of(pool_); }
    /// Returns once every device is open and ready to run at full speed. Only timings need this.
    void wait_until_open() { detail::check(pdlb_pool_wait_until_open(pool_)); }

    /// Jobs whose memory overlaps, with one of them writing, run in the order of submission.
    [[nodiscard]] JobHandle submit(Job job) {
        job.native();
        return JobHandle(detail::create<pdlb_handle>(pdlb_pool_submit, pool_, job.job_.release()));
    }

    /// Jobs submitted together are planned together, before any of them starts.
    [[nodiscard]] std::vector<JobHandle> submit(std::vector<Job> jobs) {
        std::vector<pdlb_job*> natives(jobs.size());
        std::vector<pdlb_handle*> handles(jobs.size());
        for (const Job& job : jobs) job.native();
        for (std::size_t index = 0; index < jobs.size(); ++index) natives[index] = jobs[index].job_.release();
        detail::check(pdlb_pool_submit_many(pool_, natives.data(), natives.size(), handles.data()));
        return adopt(handles);
    }

    /// Submits a job file's jobs, in its order except that a job comes before those that need it. Throws InputError,
    /// with nothing submitted, if the file is wrong.
    [[nodiscard]] std::vector<JobHandle> submit_file(const std::filesystem::path& path,
                                                     const JobFileOptions& options = {}) {
        const detail::StringList set(options.set);
        pdlb_job_file_options native{};
        native.struct_size = sizeof native;
        native.set = set.get();
        native.out = options.out.c_str();
        pdlb_handle** handles = nullptr;
        std::size_t count = 0;
        detail::check(pdlb_pool_submit_file(pool_, path.c_str(), &native, &handles, &count));
        const detail::Owned<pdlb_handle*, std::free> array(handles);
        return adopt({handles, count});
    }

    /// Copies a range to a kept buffer, which jobs read and update where it lies. `device` is "cpu", "gpu" or an id; by
    /// default it is a GPU if one has room. Like `download`, it waits for the copy.
    template <std::ranges::contiguous_range R>
    Shared upload(const R& range, const std::string& device = "") {
        const Memory memory = in(range);
        return Shared(detail::create<pdlb_shared>(pdlb_pool_upload, pool_, &memory.native,
                                                  device.empty() ? nullptr : device.c_str()));
    }
    /// Copies a kept buffer to a range of its type and size, after the jobs that have been submitted.
    template <detail::Writable R>
    void download(const Shared& kept, R&& range) {
        const Memory memory = out(std::forward<R>(range));
        detail::check(pdlb_pool_download(pool_, kept.shared_.get(), &memory.native));
    }

    /// From now on, the pool remembers how its last 10,000 jobs ended.
    Report report() { return Report(detail::create<pdlb_report>(pdlb_report_create, pool_)); }

    /// `count` zeroed elements that skip the staging on the way to and from the pool's first GPU. Pinning takes about
    /// half a second for each GiB, so it pays only for arrays that are used again and again.
    template <class T>
    Pinned<T> pinned(std::size_t count) {
        return {detail::create<pdlb_pinned>(pdlb_pinned_create, pool_, count, sizeof(T)), count};
    }

    /// Returns when no job is unfinished. Not for callbacks or host code.
    void wait_all() { detail::check(pdlb_pool_wait_all(pool_)); }
    /// Cancels every job that has not started.
    void cancel_all() { detail::check(pdlb_pool_cancel_all(pool_)); }
    /// Likewise, and an isolated pool also cancels the jobs that are running.
    void abort() { detail::check(pdlb_pool_abort(pool_)); }

private:
    pdlb_pool* open(const PoolOptions& options) {
        const detail::StringList selectors(options.devices);
        pdlb_pool_options native{};
        native.struct_size = sizeof native;
        native.devices = selectors.get();
        native.policy = options.policy.c_str();
        native.memory_bytes = options.memory_bytes;
        native.model = options.model.c_str();
        native.max_unfinished = options.max_unfinished;
        native.flags = options.learn ? 0 : std::uint64_t{PDLB_POOL_NO_LEARNING};
        if (options.isolated) native.flags |= PDLB_POOL_ISOLATED;
        if (!options.tune) native.flags |= PDLB_POOL_NO_TUNING;
        native.user = this;
        if (on_warning_)
            native.on_warning = [](void* pool, const char* text) noexcept {
                static_cast<Pool*>(pool)->on_warning_(text);
            };
        return detail::create<pdlb_pool>(pdlb_pool_create, &native);
    }

    static std::vector<JobHandle> adopt(std::span<pdlb_handle* const> natives) {
        std::vector<JobHandle> handles;
        handles.reserve(natives.size());
        for (pdlb_handle* handle : natives) handles.push_back(JobHandle(handle));
        return handles;
    }

    const std::function<void(const std::string&)> on_warning_;
    pdlb_pool* const pool_;
};

}  // namespace pdlb
