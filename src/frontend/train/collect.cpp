#include "frontend/train/collect.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <thread>

#include "pdlb/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace pdlb::train {
namespace {

/// Whether a launch may make a driver compile anew: PoCL does for each work-group size, and again for wide ranges.
bool needs_compiling(const JobSpec& job, std::set<std::string>& seen) {
    bool is_new = false;
    for (const KernelUse& use : trace_steps(job).kernels) {
        const Launch& launch = use.samples.front();
        const auto& sizes = launch.local.dimensions > 0 ? launch.local.sizes : launch.global.sizes;
        is_new |= seen.insert(fmt::format("{} {} {} {} {} {}", job.program->digest.hex(), use.kernel, sizes[0],
                                          sizes[1], sizes[2], std::ranges::max(launch.global.sizes) >= 0xffff))
                      .second;
    }
    return is_new;
}

/// The measurements that a file holds already.
class Done {
public:
    explicit Done(const std::filesystem::path& path) {
        for (const Measurement& earlier : read_measurements(path))
            keys_.insert({earlier.suite, earlier.job, earlier.device.id, earlier.device.name});
    }

    bool lacks(const SuiteJob& job, const DeviceInfo& device) const {
        return device.matches(job.spec.device) && !keys_.contains({job.suite, job.spec.name, device.id, device.name});
    }

private:
    std::set<std::array<std::string, 4>> keys_;
};

/// Runs the programs whose number leaves the remainder `share`. Whatever fails here fails again when it is measured.
void compile_share(const SuiteJobs& jobs, const CollectOptions& options, const Done& done, unsigned share) try {
    JobTimer timer(options.devices, options.limits);
    std::map<Digest, std::size_t> numbers;
    std::set<std::string> seen;
    for (const SuiteJob& job : jobs) {
        if (!job.spec.program) continue;
        if (numbers.emplace(job.spec.program->digest, numbers.size()).first->second % options.compilers != share)
            continue;
        const auto is_wanted_on = [&](const DeviceInfo& device) { return done.lacks(job, device); };
        try {
            if (std::ranges::none_of(timer.devices(), is_wanted_on) || !needs_compiling(job.spec, seen)) continue;
            for (const DeviceInfo& device : timer.devices()) {
                if (is_wanted_on(device)) timer.measure_loading(job, device);
            }
        } catch (const Error&) {
            continue;
        }
    }
} catch (const std::exception&) {
    return;
}

/// Loading has few rates to fit, so some of the jobs with short kernels are enough for it.
bool shows_loading(const SuiteJob& job, std::size_t position, const Measurement& measurement) {
    return job.file_job && position % 5 == 0 && measurement.timing.steps_s < 0.05;
}

/// Rows can be added only under this release's own header, which the file may have lost in a spreadsheet.
File open_for_rows(const std::filesystem::path& path) {
    if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
    const auto open_alone = [&] {
        File file(path, O_WRONLY | O_CREAT | O_APPEND);
        if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            throw InputError(fmt::format("{} is being written by another collection; wait for it", path.string()));
        }
        return file;
    };
    const File earlier = open_alone();
    std::string text = measurement_header();
    if (earlier.size() > 0) {
        for (const Measurement& measurement : read_measurements(path)) text += format_measurement(measurement);
    }
    write_file_atomically(path, text);
    return open_alone();
}

}  // namespace

std::size_t collect_measurements(const SuiteJobs& jobs, const CollectOptions& options) {
    File out = open_for_rows(options.out);
    const Done done(options.out);
    std::vector<std::jthread> compilers(options.compilers);
    for (unsigned share = 0; share < options.compilers; ++share)
        compilers[share] = std::jthread([&, share] { compile_share(jobs, options, done, share); });
    compilers.clear();

    JobTimer timer(options.devices, options.limits);
    std::size_t failed = 0;
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        const SuiteJob& job = jobs[position];
        std::string rows;
        std::vector<std::string> notes;
        bool has_failed = false;
        for (const DeviceInfo& device : timer.devices()) {
            if (!done.lacks(job, device)) continue;
            try {
                const Measurement measurement = timer.measure(job, device);
                rows += format_measurement(measurement);
                if (shows_loading(job, position, measurement))
                    rows += format_measurement(timer.measure_loading(job, device));
                notes.push_back(fmt::format("{} {}", device.id, format_seconds(measurement.timing.total_s())));
            } catch (const std::exception& error) {
                has_failed = true;
                notes.push_back(fmt::format("{} failed: {}", device.id, error.what()));
            }
        }
        out.write(rows);
        failed += has_failed ? 1 : 0;
        if (!notes.empty())
            fmt::print(stderr, "[{}/{}] {}: {}\n", position + 1, jobs.size(), job.spec.name, join(notes));
    }
    return failed;
}

}  // namespace pdlb::train
