#include <future>
#include <mutex>

#include "compare/contender.hpp"
#include "compare/plain_device.hpp"
#include "predict/predictor.hpp"
#include "schedule/scheduler.hpp"
#include "support/clock.hpp"

namespace pdlb::bench {
namespace {

Lap::Job run_timed(PlainDevice& device, const std::string& id, const HostJob& job, double lap_start_s) {
    const double start_s = now_s() - lap_start_s;
    device.run(job);
    return {job.spec.name, id, start_s, now_s() - lap_start_s};
}

class PlainLoop final : public Contender {
public:
    explicit PlainLoop(const HostPool& pool) : pool_(pool), device_(pool, found_) {}

    Lap run() override {
        Lap lap;
        const double start_s = now_s();
        for (const HostJob& job : pool_.jobs()) lap.jobs.push_back(run_timed(device_, found_.info.id, job, start_s));
        lap.makespan_s = now_s() - start_s;
        return lap;
    }

private:
    const HostPool& pool_;
    device::FoundDevice found_ = first_device("gpu");
    PlainDevice device_;
};

class PaperContender final : public Contender {
public:
    explicit PaperContender(const HostPool& pool) : pool_(pool) {
        for (const device::FoundDevice& found : device::discover_devices()) {
            devices_.emplace_back(pool, found);
            machine_.devices.push_back(found.info);
            machine_.devices.back().lanes = 1;
        }
        predictor_.emplace(machine_.devices,
                           predict::PredictorOptions{.learn = false, .warn = [](const auto&) {}, .paper = true});
    }

    Lap run() override {
        const double start_s = now_s();
        schedule::Scheduler scheduler(machine_, "pdlb");
        const std::vector<schedule::Task> tasks = predict();
        scheduler.add(tasks, 0);

        Lap lap{.jobs = std::vector<Lap::Job>(tasks.size())};
        std::mutex mutex;
        const auto next_for = [&](std::size_t device) {
            const std::lock_guard lock(mutex);
            scheduler.finish(device, 0);
            return scheduler.take(device, 0, 0);
        };
        const auto work = [&](std::size_t device) {
            for (auto taken = next_for(device); !taken.empty(); taken = next_for(device)) {
                const schedule::TaskId job = taken.front().task;
                lap.jobs[job] = run_timed(devices_[device], machine_.devices[device].id, pool_.jobs()[job], start_s);
                lap.jobs[job].predicted_s = tasks[job].seconds_on(device);
            }
        };
        std::vector<std::future<void>> threads;
        threads.reserve(devices_.size());
        for (std::size_t device = 0; device < devices_.size(); ++device) {
            threads.push_back(std::async(std::launch::async, work, device));
        }
        for (auto& thread : threads) thread.get();
        lap.makespan_s = now_s() - start_s;
        return lap;
    }

private:
    std::vector<schedule::Task> predict() {
        std::vector<schedule::Task> tasks;
        for (const HostJob& job : pool_.jobs()) {
            const auto forecast = predictor_->forecast(job.spec, job.profile, job.analysis.get());
            schedule::Task& task = tasks.emplace_back(schedule::Task{tasks.size()});
            for (std::size_t device = 0; device < devices_.size(); ++device) {
                task.estimates.emplace_back(predictor_->estimate(*forecast, device));
            }
        }
        return tasks;
    }

    const HostPool& pool_;
    schedule::Machine machine_;
    std::vector<PlainDevice> devices_;
    std::optional<predict::Predictor> predictor_;
};

/// Bytes a second from pinned memory to the device, and back.
std::pair<double, double> link_speeds(const cl::CommandQueue& queue) {
    constexpr std::size_t size = std::size_t{128} << 20U;
    const auto context = queue.getInfo<CL_QUEUE_CONTEXT>();
    const cl::Buffer pinned(context, CL_MEM_ALLOC_HOST_PTR, size);
    const cl::Buffer on_device(context, CL_MEM_READ_WRITE, size);
    void* host = queue.enqueueMapBuffer(pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size);
    double up = 0;
    double down = 0;
    for (int turn = 0; turn < 5; ++turn) {
        Stopwatch watch;
        queue.enqueueWriteBuffer(on_device, CL_TRUE, 0, size, host);
        up = std::max(up, double(size) / watch.lap());
        queue.enqueueReadBuffer(on_device, CL_TRUE, 0, size, host);
        down = std::max(down, double(size) / watch.lap());
    }
    queue.enqueueUnmapMemObject(pinned, host);
    queue.finish();
    return {up, down};
}

/// The largest part of the device's units that any of the job's launches has work-groups for.
double units_share(const JobProfile& profile, unsigned units) {
    double groups = 0;
    for (const KernelUse& use : profile.kernels) {
        for (const Launch& launch : use.samples)
            groups = std::max(groups, launch.global.count() / launch.local.count());
    }
    return std::min(1.0, groups / units);
}

}  // namespace

std::unique_ptr<Contender> make_plain_loop(const HostPool& pool) {
    return std::make_unique<PlainLoop>(pool);
}

std::unique_ptr<Contender> make_paper_contender(const HostPool& pool) {
    return std::make_unique<PaperContender>(pool);
}

Floor measure_floor(const HostPool& pool) {
    const device::FoundDevice gpu = first_device("gpu");
    PlainDevice device(pool, gpu);
    const auto [up, down] = link_speeds(device.queue());
    Floor floor;
    double up_s = 0;
    double down_s = 0;
    for (const HostJob& job : pool.jobs()) {
        double kernels_s = 0;
        device.run(job, &kernels_s);
        floor.kernels_s += kernels_s * units_share(job.profile, gpu.info.compute_units);
        up_s += double(job.profile.borrowed_in) / up;
        down_s += double(job.profile.borrowed_out) / down;
    }
    floor.link_s = std::max(up_s, down_s);
    return floor;
}

}  // namespace pdlb::bench
