#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "pool/data_store.hpp"
#include "pool/dispatcher.hpp"

namespace pdlb::core {

/// What the workers of all devices share.
struct Workplace {
    Dispatcher& dispatcher;
    DataStore& store;
    Predictor& predictor;
    CopyCrew& crew;
    const Home& home;
    const Warn& warn;
    std::atomic<std::uint64_t> shifts_started = 0;
    std::atomic<std::uint64_t> shifts_ended = 0;
    std::atomic_flag has_warned_of_analysis;
};

/// One device's threads: one opens it and then builds programs ahead of need, and one for each lane runs jobs.
/// They end when the dispatcher closes.
class DeviceWorkers {
public:
    DeviceWorkers(FoundDevice found, std::size_t index, Workplace& workplace);

    /// Waits until the device is open. Null if it has failed to.
    Device* opened_device();
    /// Pins the lanes' memory now, and not on first use.
    void pin_lanes();
    /// After the dispatcher has closed. The device stays open until this object goes.
    void join();

private:
    struct Worker {
        std::unique_ptr<Lane> lane;
        std::mutex using_lane;
        std::thread thread;
    };

    void open_and_build();
    bool open();
    void work(unsigned lane);
    void run_shift(const Shift& shift);
    bool is_known_by_its_launches(const Ticket& ticket);
    void execute(const Shift& shift, std::vector<Attempt>& attempts);
    void announce(const Shift& shift, const Ticket& ticket, JobStart::Phase phase) const;
    bool learn_from(const Work& work, const Timing& timing);
    void lose(const std::string& reason);

    const FoundDevice found_;
    const std::size_t index_;
    Workplace& workplace_;
    std::unique_ptr<Device> device_;
    std::vector<Worker> workers_;
    std::mutex opening_;
    std::condition_variable opened_;
    bool has_tried_opening_ = false;
    std::atomic<unsigned> launch_bound_jobs_ = 0;
    std::thread builder_;
};

}  // namespace pdlb::core
