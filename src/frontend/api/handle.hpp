#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "frontend/api/job_order.hpp"
#include "frontend/api/strided_array.hpp"
#include "io/formats/array.hpp"
#include "pdlb/pdlb.h"

namespace pdlb::api {

/// A submitted job, as its handle and its submission share it.
class JobState {
public:
    using Callback = std::function<void(const pdlb_result&)>;

    JobState(std::shared_ptr<const PoolLink> pool, std::string name) : pool_(std::move(pool)), name_(std::move(name)) {}

    const std::string& name() const { return name_; }
    /// The submission's `on_finish`. `values` are what a job file's job reports.
    void finish(const Outcome& outcome, std::vector<io::NamedArray> values) noexcept;
    void on_completion(Callback callback);
    /// Returns when the job's callbacks have run and what it owns has gone, or at once from within those callbacks.
    void wait() const;
    /// Whether the job ends, and its callbacks run, in time.
    bool wait_for(double seconds) const;
    /// Only once the job has ended.
    const pdlb_result& result() const { return result_; }
    bool cancel();
    /// The caller has seen the job's end, or has detached it. JobOrder explains the consequences. Returns `owned`, if
    /// that was kept only until now.
    std::shared_ptr<void> note_seen();

    // Set as it is submitted.
    runtime::JobHandle submitted;
    JobOrder::NodePointer node;  ///< Null if it names no memory.
    /// What it owns. If it does not succeed, that stays until it is seen, so that no other data takes the addresses.
    std::shared_ptr<void> owned;
    std::shared_ptr<PackedArrays> strided;  ///< Null if it has no strided array.

private:
    /// A reported buffer, and what its pdlb_array points to.
    struct Array {
        io::Shape shape;
        std::vector<std::byte> packed;
        pdlb_array view{};
    };

    void describe(const Outcome& outcome);
    void describe_values();

    const std::shared_ptr<const PoolLink> pool_;
    const std::string name_;

    mutable std::mutex mutex_;
    mutable std::condition_variable called_back_;
    enum class Stage { unfinished, calling_back, over } stage_ = Stage::unfinished;
    bool is_seen_ = false;
    std::thread::id calling_back_;
    std::vector<Callback> callbacks_;

    pdlb_result result_{};
    std::string error_;
    std::vector<const char*> predicted_devices_;
    std::vector<double> predicted_s_;
    std::vector<io::NamedArray> reported_;
    std::vector<Array> arrays_;
    std::vector<const pdlb_array*> array_views_;
};

}  // namespace pdlb::api

struct pdlb_handle {
    std::shared_ptr<pdlb::api::JobState> state;
};
