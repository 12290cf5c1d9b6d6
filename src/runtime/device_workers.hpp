#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "runtime/data_store.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/fusion_cache.hpp"
#include "runtime/lane_pool.hpp"
#include "runtime/machine_probe.hpp"
#include "runtime/parallel_builds.hpp"

namespace pdlb::runtime {

/// What the threads of all devices share.
struct Services {
    Dispatcher& dispatcher;
    DataStore& store;
    predict::Predictor& predictor;
    device::CopyPool& copy_pool;
    MachineProbe& machine_probe;
    const Home& home;
    const Warn& warn;
    const Guards guards;
    const device::TuningStore tunings;
    const device::PageSource& staging_pages;
    std::atomic<std::uint64_t> batches_started = 0;
    std::atomic<std::uint64_t> batches_ended = 0;
    std::atomic_flag has_warned_of_analysis;
    std::mutex warning_mutex;
    std::set<std::string> given_warnings;

    void warn_once(const std::string& text);
};

/// One device's threads: a builder opens it, builds programs in advance and adds lanes, and worker threads run jobs. A
/// worker thread decodes its job's inputs, borrows a lane for the device's part, and delivers the results. They end
/// when the dispatcher closes.
class DeviceWorkers {
public:
    DeviceWorkers(device::FoundDevice found, std::size_t index, Services& services);

    /// Has the device opened, and waits for that. Null if it has failed to.
    device::Device* opened_device();
    /// Pins the lanes' memory now, and not on first use.
    void pin_lanes();
    /// Once no job runs: saves what tuning has learned. True if a compile goes on, which it does only if it may.
    bool end_tuning(bool may_leave_compile);
    /// After the dispatcher has closed. The device stays open until this object goes.
    void join();

private:
    void open_and_build();
    bool open();
    void follow_orders();
    void add_lane(unsigned extra);
    void add_thread();
    void work(unsigned thread);
    void run_batch(const Batch& batch);
    void choose_timing(const LocalJob& job, device::Attempt& attempt);
    void build(const Batch& batch, const LocalJob& job, device::Attempt& attempt, const ProgramSource*& last);
    void execute(const Batch& batch, std::vector<device::Attempt>& attempts);
    void announce(const Batch& batch, const LocalJob& job, JobStart::Phase phase) const;
    bool learn_from(const Work& work, const Timing& timing);
    void lose(const std::string& reason);

    device::FoundDevice found_;
    const std::size_t index_;
    Services& services_;
    std::unique_ptr<device::Device> device_;
    std::optional<ParallelBuilds> parallel_builds_;
    LanePool lanes_;
    FusionCache fusions_;
    std::mutex threads_mutex_;
    std::vector<std::thread> threads_;
    std::mutex opening_;
    std::condition_variable opened_;
    bool has_tried_opening_ = false;
    std::atomic<bool> may_have_run_jobs_ = false;  // The first lane can end a pool's jobs before the last is added.
    std::atomic<unsigned> known_jobs_ = 0;
    std::atomic<unsigned> running_batches_ = 0;
    std::thread builder_;
};

}  // namespace pdlb::runtime
