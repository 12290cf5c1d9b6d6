#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "device/opencl/device.hpp"
#include "device/opencl/program_cache.hpp"
#include "kernel/tuning/kernel_record.hpp"
#include "kernel/tuning/program_variants.hpp"

namespace pdlb::device {

/// What a device's lanes share of the tuning of one kernel.
struct TunedKernel {
    /// What one compile makes.
    struct Form {
        kernel::KernelCode code;
        kernel::Constants constants;
        std::string specialization;  ///< Empty unless the device `compiles_for_each_group`.

        auto operator<=>(const Form&) const = default;
    };
    /// A form in this process. It is `refused` if it can never be made, and `failed` if a later run may succeed.
    struct Build {
        enum class State { unknown, absent, ordered, ready, failed, refused } state = State::unknown;
        std::shared_ptr<const ProgramSource> source;
    };

    const std::shared_ptr<const kernel::ProgramVariants> program;
    const kernel::KernelAnalysis& analysis;

    std::mutex mutex;  ///< For the members below.
    kernel::KernelRecord record;
    bool is_loaded = false;
    std::map<Form, Build> builds;
    bool is_on_trial = false;  ///< A job is trying variants, so others must not.
    bool is_unsaved = false;
};

/// Holds one device's records of tuning, and has a thread that gets variants compiled and saves the records.
/// Safe from any thread.
class Tuner {
public:
    /// Marks a lane as busy while it lasts, so that a job can tell whether it has had the device to itself.
    class Activity {
    public:
        explicit Activity(Tuner& tuner) : tuner_(tuner) { ++tuner_.begun_; }
        Activity(const Activity&) = delete;
        Activity& operator=(const Activity&) = delete;
        ~Activity() { ++tuner_.ended_; }

    private:
        Tuner& tuner_;
    };

    Tuner(const DeviceInfo& device, const Home& home, ProgramCache& programs, TuningStore store);
    ~Tuner() { close(); }

    /// With its record loaded. `program` must have the kernel.
    std::shared_ptr<TunedKernel> find(const std::shared_ptr<const kernel::ProgramVariants>& program,
                                      const kernel::KernelAnalysis& analysis);

    // Call these three with the kernel's lock held.

    /// Loads the form if an earlier run has compiled it. It stays `unknown` if that would have to wait.
    const TunedKernel::Build& look_up(const std::shared_ptr<TunedKernel>& kernel, const TunedKernel::Form& form,
                                      const CompileListener& on_compile);
    /// Has a form that is `absent` compiled in the background, if it `is_free` or the kernel's budget covers that.
    void order(const std::shared_ptr<TunedKernel>& kernel, const TunedKernel::Form& form, bool is_free);
    /// What a compile is expected to take.
    double compile_s(const TunedKernel& kernel) const;

    bool compiles_for_each_group() const { return is_pocl_cpu_; }
    /// For a lane that is busy itself.
    std::uint64_t busy_lanes() const {
        const std::uint64_t ended = ended_;
        return begun_ - ended;
    }
    /// For a lane that is busy itself. On a GPU, a launch that is timed may wait for all other lanes' kernels.
    bool is_timing_costly() const { return device_.kind == DeviceKind::gpu && busy_lanes() > 1; }
    std::uint64_t activities_ended() const { return ended_; }
    /// For a lane that is busy itself: whether another has been since that count was taken, or a compile takes a CPU's
    /// core.
    bool was_shared_since(std::uint64_t activities_ended) const {
        return begun_ != activities_ended + 1 || (is_compiling_ && device_.kind == DeviceKind::cpu);
    }

    /// Saves the records for the last time, and drops the compiles that have not started. One in a child process goes
    /// on alone, and one in this process is awaited unless it may be left running. True if one is left.
    bool close(bool may_leave_compile = false);

private:
    struct Order {
        std::shared_ptr<TunedKernel> kernel;
        TunedKernel::Form form;
        double paid_s = 0;
        double start_s = 0;
    };
    enum class Ending : std::uint8_t { built, failed, goes_on };

    double price_of(double compile_s) const;
    std::shared_ptr<const ProgramSource> source_of(const TunedKernel& kernel, const TunedKernel::Form& form,
                                                   kernel::ProgramVariants::Effort effort) const;
    TunedKernel::Build load(const TunedKernel& kernel, const TunedKernel::Form& form);
    void compile(const Order& order, const std::stop_token& stop);
    bool charge_running(Ending ending);
    void work(const std::stop_token& stop);
    void save(bool is_last = false);
    void refund_and_save();

    const DeviceInfo& device_;
    const bool is_pocl_cpu_;
    const Home home_;
    ProgramCache& programs_;
    const TuningStore store_;
    const double opened_s_;
    std::atomic<std::uint64_t> begun_ = 0;
    std::atomic<std::uint64_t> ended_ = 0;
    std::atomic<bool> is_compiling_ = false;
    std::mutex saving_;
    bool is_closed_ = false;  // Under that lock. The store may then be gone.
    std::mutex mutex_;
    std::condition_variable_any ordered_;
    std::map<std::uint64_t, std::shared_ptr<TunedKernel>> kernels_;  // By their keys in the store.
    std::deque<Order> orders_;
    std::optional<Order> running_;  // Until it has been charged.
    std::jthread thread_;
};

}  // namespace pdlb::device
