#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "device/opencl/device.hpp"
#include "device/opencl/program_cache.hpp"
#include "kernel/tuning/kernel_record.hpp"
#include "kernel/tuning/program_variants.hpp"

namespace pdlb::device {

/// What a device's lanes share of the tuning of one kernel.
struct TunedKernel {
    /// One form of the kernel, in this process.
    struct Build {
        enum class State { unknown, absent, ordered, ready, failed } state = State::unknown;
        std::shared_ptr<const ProgramSource> source;
    };
    using BuildKey = std::pair<kernel::KernelCode, kernel::Constants>;

    const std::shared_ptr<const kernel::ProgramVariants> program;
    const kernel::KernelAnalysis& analysis;

    std::mutex mutex;  ///< For the members below.
    kernel::KernelRecord record;
    bool is_loaded = false;
    std::map<BuildKey, Build> builds;
    bool is_on_trial = false;  ///< A job is trying variants, so others must not.
    bool is_unsaved = false;
};

/// Holds one device's records of tuning, and has a thread that compiles variants and saves the records.
/// Safe from any thread.
class Tuner {
public:
    Tuner(const DeviceInfo& device, ProgramCache& programs, TuningStore store);
    ~Tuner() { close(); }

    /// With its record loaded. `program` must have the kernel.
    std::shared_ptr<TunedKernel> find(const std::shared_ptr<const kernel::ProgramVariants>& program,
                                      const kernel::KernelAnalysis& analysis);
    /// Call it with the kernel's lock held. Loads the form if an earlier run has compiled it. If not, and `may_order`
    /// agrees, it is compiled in the background.
    const TunedKernel::Build& request(const std::shared_ptr<TunedKernel>& kernel, const TunedKernel::BuildKey& key,
                                      const std::function<bool()>& may_order, const CompileListener& on_compile);

    /// What a compile typically takes.
    double build_s() const;
    /// What one in the background costs the user.
    double build_price_s() const;
    /// What the first launch with another code or work-group costs, since PoCL compiles then, and holds up its device.
    double launch_price_s() const;

    /// Waits for the compile in progress, drops the others, and saves the records.
    void close();

    /// The jobs that have begun and ended their launches, by which a job can tell whether it ran alone.
    std::atomic<std::uint64_t> jobs_begun = 0;
    std::atomic<std::uint64_t> jobs_ended = 0;

private:
    struct Order {
        std::shared_ptr<TunedKernel> kernel;
        TunedKernel::BuildKey key;
    };

    void work(const std::stop_token& stop);
    TunedKernel::Build build(const Order& order, kernel::ProgramVariants::Effort effort);
    void save();

    const DeviceInfo& device_;
    ProgramCache& programs_;
    const TuningStore store_;
    const double opened_s_;
    std::mutex mutex_;
    std::condition_variable_any ordered_;
    std::map<std::uint64_t, std::shared_ptr<TunedKernel>> kernels_;  // By their keys in the store.
    std::deque<Order> orders_;
    std::jthread thread_;
};

/// Counts a lane as busy while it lasts.
class JobCount {
public:
    explicit JobCount(Tuner& tuner) : tuner_(tuner) { ++tuner_.jobs_begun; }
    JobCount(const JobCount&) = delete;
    JobCount& operator=(const JobCount&) = delete;
    ~JobCount() { ++tuner_.jobs_ended; }

private:
    Tuner& tuner_;
};

}  // namespace pdlb::device
