#pragma once

#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pdlb/arguments.hpp"
#include "pdlb/status.hpp"

namespace pdlb {

/// The contents of a job file's buffer that is marked `report`.
class ReportedArray {
public:
    explicit ReportedArray(const pdlb_array& array)
        : type_(array.type),
          shape_(array.shape, array.shape + array.dimensions),
          bytes_(static_cast<const std::byte*>(array.data), static_cast<const std::byte*>(array.data) + array.bytes) {}

    /// Slowest first. A vector's components are the last extent.
    const std::vector<std::size_t>& shape() const { return shape_; }

    /// Its numbers, flattened. Throws InputError unless `T` is their type, or std::byte.
    template <class T>
    std::vector<T> as() const {
        if (detail::type_of<T>() != type_ && !std::is_same_v<T, std::byte>)
            throw InputError("ask for a reported buffer as the type that the job file gives it: nothing is converted");
        std::vector<T> numbers(bytes_.size() / sizeof(T));
        if (!numbers.empty()) std::memcpy(numbers.data(), bytes_.data(), bytes_.size());
        return numbers;
    }

private:
    pdlb_type type_;
    std::vector<std::size_t> shape_;
    std::vector<std::byte> bytes_;
};

struct JobResult {
    std::string name;
    Status status = Status::done;
    std::string error;   ///< Why it is not done.
    std::string device;  ///< Its id. Empty if the job never started.
    bool stolen = false;
    double start_s = 0;  ///< Since the pool was made.
    double end_s = 0;
    std::map<std::string, double> predicted_s = {};    ///< By the id of each device that could take it.
    std::map<std::string, ReportedArray> values = {};  ///< For a job from a job file, by buffer.
};

/// A job failed, was skipped or was cancelled. The pool goes on.
class PDLB_API JobError : public Error {
public:
    explicit JobError(JobResult result)
        : Error("job '" + result.name + "' " + std::string(to_string(result.status)) + ": " + result.error),
          result_(std::make_shared<const JobResult>(std::move(result))) {}

    const JobResult& result() const { return *result_; }

private:
    std::shared_ptr<const JobResult> result_;
};

/// A submitted job. Dropping the handle waits for the job, since that may still use the caller's memory.
/// The const methods are safe from any thread, and a handle may outlive its pool.
class JobHandle {
public:
    using Callback = std::function<void(const JobResult&)>;

    JobHandle() = default;

    /// False once it is detached or moved from.
    bool valid() const { return handle_ != nullptr; }
    std::string name() const { return pdlb_handle_name(native()); }

    /// Waits. Throws JobError unless the job is done.
    JobResult get() const {
        JobResult result = wait();
        if (result.status != Status::done) throw JobError(std::move(result));
        return result;
    }
    /// Waits, and returns how the job ended, whichever way.
    JobResult wait() const {
        const pdlb_result* result = nullptr;
        if (const int code = pdlb_handle_get(native(), &result); code != PDLB_ERROR_JOB) detail::check(code);
        return copy_of(*result);
    }
    /// Whether the job ends within `time`.
    bool wait_for(std::chrono::duration<double> time) const {
        return detail::check(pdlb_handle_wait_for(native(), time.count())) != 0;
    }
    /// Whether the job has ended.
    bool ready() const { return wait_for({}); }
    /// True if the job had not started, and now never will. Jobs that follow it are skipped.
    bool cancel() const { return detail::check(pdlb_handle_cancel(native())) != 0; }

    /// Calls `callback` once when the job has ended: on one of the pool's threads, on one that cancels, or at once on
    /// this one if it has ended already. It may submit jobs, but must not throw or wait for other jobs.
    void on_completion(Callback callback) const {
        auto held = std::make_unique<Callback>(std::move(callback));
        const auto call = [](void* user, const pdlb_result* result) noexcept {
            (*std::unique_ptr<Callback>(static_cast<Callback*>(user)))(copy_of(*result));
        };
        detail::check(pdlb_handle_on_completion(native(), call, held.get()));
        held.release();  // NOLINT(bugprone-unused-return-value): `call` owns it now.
    }
    /// Empties the handle without waiting. The job's ranges must outlive the job all the same.
    void detach() { pdlb_handle_detach(handle_.release()); }

private:
    friend class Job;
    friend class Pool;
    explicit JobHandle(pdlb_handle* handle) : handle_(handle) {}

    pdlb_handle* native() const {
        if (!handle_) throw InputError("this handle is empty: it was detached, moved from or never given a job");
        return handle_.get();
    }

    static JobResult copy_of(const pdlb_result& native) {
        JobResult result{native.name,        static_cast<Status>(native.status),
                         native.error,       native.device,
                         native.stolen != 0, native.start_s,
                         native.end_s};
        for (std::size_t index = 0; index < native.predicted_count; ++index)
            result.predicted_s[native.predicted_devices[index]] = native.predicted_s[index];
        for (const pdlb_array* array : std::span(native.values, native.value_count))
            result.values.emplace(array->name, *array);
        return result;
    }

    detail::Owned<pdlb_handle, pdlb_handle_destroy> handle_;
};

}  // namespace pdlb
