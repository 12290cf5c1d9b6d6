#include "frontend/train/collect.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <set>
#include <system_error>

#include "pdlb/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace pdlb::train {
namespace {

/// A child's progress, in memory that it shares with its parent.
struct Progress {
    std::size_t job = 0;  ///< The one under way.
    std::size_t failed = 0;
    bool in_job = false;
    bool wrong_call = false;
    std::array<char, 1024> error{};  ///< Why it could not go on.
};

template <class Result>
Result checked_call(Result result, Result failure, const char* what) {
    if (result == failure) throw std::system_error(errno, std::generic_category(), what);
    return result;
}

pid_t start_child(const std::function<void()>& work) {
    std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the child's status would be lost.
    const pid_t child = checked_call(fork(), -1, "cannot start a process");
    if (child != 0) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work();
    _exit(0);
}

int wait_for_child(pid_t child) {
    int status = 0;
    checked_call<long>(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), -1, "cannot wait for a process");
    return status;
}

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

/// Runs the programs whose number leaves the remainder `share`. Whatever fails here fails again when it is measured.
void compile_share(const std::vector<SuiteJob>& jobs, const CollectOptions& options, unsigned share) try {
    JobTimer timer(jobs, options.devices, options.limits);
    std::map<Digest, std::size_t> numbers;
    std::set<std::string> seen;
    for (const SuiteJob& job : jobs) {
        if (!job.spec.program) continue;
        if (numbers.emplace(job.spec.program->digest, numbers.size()).first->second % options.compilers != share)
            continue;
        try {
            if (!needs_compiling(job.spec, seen)) continue;
            for (const DeviceInfo& device : timer.devices()) {
                if (device.matches(job.spec.device)) timer.measure_loading(job, device);
            }
        } catch (const Error&) {
            continue;
        }
    }
} catch (const std::exception&) {
    return;
}

/// The child's side.
class Collector {
public:
    Collector(const std::vector<SuiteJob>& jobs, const CollectOptions& options, File& out, Progress& progress)
        : jobs_(jobs), out_(out), progress_(progress), timer_(jobs, options.devices, options.limits) {
        for (const Measurement& done : read_measurements(options.out))
            done_.insert(key_of(done.suite, done.job, done.device));
    }

    /// Stops early if a device is lost.
    void run() {
        for (; progress_.job < jobs_.size() && !timer_.has_lost_a_device(); ++progress_.job) {
            progress_.in_job = true;
            const std::string rows = measure(jobs_[progress_.job]);
            progress_.in_job = false;
            out_.write(rows);
        }
    }

private:
    static std::array<std::string, 4> key_of(const std::string& suite, const std::string& job,
                                             const DeviceInfo& device) {
        return {suite, job, device.id, device.name};
    }

    std::string measure(const SuiteJob& job) {
        std::string rows;
        std::vector<std::string> notes;
        std::optional<BorrowingJob> loaded;
        bool has_failed = false;
        for (const DeviceInfo& device : timer_.devices()) {
            if (!device.matches(job.spec.device) || done_.contains(key_of(job.suite, job.spec.name, device))) continue;
            try {
                if (!loaded) loaded.emplace(timer_.load(job));
                const Measurement measurement = timer_.measure(job, *loaded, device);
                rows += format_measurement(measurement);
                if (shows_loading(job, measurement)) rows += format_measurement(timer_.measure_loading(job, device));
                notes.push_back(fmt::format("{} {}", device.id, format_seconds(measurement.timing.total_s())));
            } catch (const std::exception& error) {
                has_failed = true;
                notes.push_back(fmt::format("{} failed: {}", device.id, error.what()));
            }
        }
        progress_.failed += has_failed ? 1 : 0;
        if (!notes.empty())
            fmt::print(stderr, "[{}/{}] {}: {}\n", progress_.job + 1, jobs_.size(), job.spec.name, join(notes));
        return rows;
    }

    /// Loading has few rates to fit, so some of the jobs with short kernels are enough for it.
    bool shows_loading(const SuiteJob& job, const Measurement& measurement) const {
        const auto is_borrowed = [](const BufferSpec& buffer) {
            return std::holds_alternative<Borrowed>(buffer.contents);
        };
        return progress_.job % 5 == 0 && measurement.timing.steps_s < 0.05 &&
               std::ranges::none_of(job.spec.buffers, is_borrowed);
    }

    const std::vector<SuiteJob>& jobs_;
    File& out_;
    Progress& progress_;
    JobTimer timer_;
    std::set<std::array<std::string, 4>> done_;
};

void collect_in_child(const std::vector<SuiteJob>& jobs, const CollectOptions& options, File& out, Progress& progress) {
    try {
        Collector(jobs, options, out, progress).run();
    } catch (const std::exception& error) {
        progress.wrong_call = dynamic_cast<const InputError*>(&error) != nullptr;
        std::string_view(error.what()).copy(progress.error.data(), progress.error.size() - 1);
    }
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

std::size_t collect_measurements(const std::vector<SuiteJob>& jobs, const CollectOptions& options) {
    File out = open_for_rows(options.out);
    std::vector<pid_t> compilers;
    compilers.reserve(options.compilers);
    for (unsigned share = 0; share < options.compilers; ++share) {
        compilers.push_back(start_child([&] { compile_share(jobs, options, share); }));
    }
    for (const pid_t compiler : compilers) wait_for_child(compiler);

    void* memory = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const auto unmap = [](Progress* mapped) { munmap(mapped, sizeof(Progress)); };
    const std::unique_ptr<Progress, decltype(unmap)> progress(
        new (checked_call(memory, MAP_FAILED, "cannot map memory")) Progress, unmap);
    while (progress->job < jobs.size()) {
        const std::size_t first = progress->job;
        const int status = wait_for_child(start_child([&] { collect_in_child(jobs, options, out, *progress); }));
        if (progress->wrong_call) throw InputError(progress->error.data());
        if (progress->error[0] != 0) throw Error(progress->error.data());
        if (std::exchange(progress->in_job, false)) {
            const bool timed_out = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
            fmt::print(stderr, "[{}/{}] {}: failed: it {}\n", progress->job + 1, jobs.size(),
                       jobs[progress->job].spec.name, timed_out ? "ran past its timeout" : "crashed");
            ++progress->failed;
            ++progress->job;
        }
        if (progress->job == first) throw Error("the OpenCL driver crashed before any job ran");
    }
    return progress->failed;
}

}  // namespace pdlb::train
