#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "pool/data_store.hpp"
#include "pool/dispatcher.hpp"
#include "pool/lane_rack.hpp"
#include "pool/merger_shelf.hpp"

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

/// One device's threads: one opens it and then builds programs ahead of need and adds lanes, and one for each seat runs
/// jobs. A seat decodes its job's inputs, borrows a lane for the device's part, and delivers the results. They end when
/// the dispatcher closes.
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
    void open_and_build();
    bool open();
    void add_lane(unsigned extra);
    void add_seat();
    void work(unsigned seat);
    void run_shift(const Shift& shift);
    bool is_known_by_its_launches(const Ticket& ticket);
    void build(const Shift& shift, const Ticket& ticket, Attempt& attempt, const ProgramSource*& last);
    void execute(const Shift& shift, std::vector<Attempt>& attempts);
    void announce(const Shift& shift, const Ticket& ticket, JobStart::Phase phase) const;
    bool learn_from(const Work& work, const Timing& timing);
    void lose(const std::string& reason);

    const FoundDevice found_;
    const std::size_t index_;
    Workplace& workplace_;
    std::unique_ptr<Device> device_;
    LaneRack lanes_;
    MergerShelf mergers_;
    std::mutex seating_;
    std::vector<std::thread> seats_;
    std::mutex opening_;
    std::condition_variable opened_;
    bool has_tried_opening_ = false;
    std::atomic<unsigned> launch_bound_jobs_ = 0;
    std::thread builder_;
};

}  // namespace pdlb::core
