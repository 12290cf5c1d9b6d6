#include <fmt/core.h>

#include <cerrno>
#include <cmath>

#include "compare/contender.hpp"
#include "compare/plain_device.hpp"
#include "support/clock.hpp"

// After the bindings, which choose the version of OpenCL's headers.
#include <starpu.h>

// StarPU gets what serves it best. Each job is one task, queued asynchronously; results are written back as soon as
// they are ready; its one CPU worker runs the same kernels on all cores, in place; and its performance model is each
// job's own time on each device, measured beforehand.

namespace pdlb::bench {
namespace {

struct StarpuSetting {
    const char* scheduler = "eager";
    bool uses_cpu = false;
};

/// What a task's functions are given.
struct StarpuJob {
    const HostJob* job = nullptr;
    PlainDevice* cpu = nullptr;
    PlainDevice* gpu = nullptr;
    double cpu_s = 0;
    double gpu_s = 0;
    bool ran_on_cpu = false;
    double start_s = 0;
    double end_s = 0;
};

void run_on_cpu(void**, void* argument) noexcept {
    auto& task = *static_cast<StarpuJob*>(argument);
    task.ran_on_cpu = true;
    task.start_s = now_s();
    task.cpu->run(*task.job);  // The registered data is at home, where the job has it.
}

void run_on_gpu(void** data, void* argument) noexcept {
    auto& task = *static_cast<StarpuJob*>(argument);
    task.ran_on_cpu = false;
    task.start_s = now_s();
    std::vector<cl::Buffer> buffers;
    for (std::size_t index = 0; index < task.job->spec.buffers.size(); ++index) {
        const auto handle = static_cast<starpu_vector_interface*>(data[index])->dev_handle;
        buffers.emplace_back(reinterpret_cast<cl_mem>(handle), true);  // NOLINT(performance-no-int-to-ptr)
    }
    task.gpu->enqueue_steps(*task.job, buffers);
}

double expected_microseconds(starpu_task* task, starpu_perfmodel_arch* arch, unsigned) {
    const auto& job = *static_cast<StarpuJob*>(task->cl_arg);
    return 1e6 * (arch->devices[0].type == STARPU_CPU_WORKER ? job.cpu_s : job.gpu_s);
}

/// StarPU, running. Its idle workers spin, so it lives only for one run.
class StarpuSession {
public:
    StarpuSession(const HostPool& pool, const StarpuSetting& setting) {
        starpu_conf configuration{};
        starpu_conf_init(&configuration);
        configuration.sched_policy_name = setting.scheduler;
        configuration.ncpus = setting.uses_cpu ? 1 : 0;
        configuration.nopencl = 1;
        configuration.catch_signals = 0;
        const int status = starpu_init(&configuration);
        if (status != 0 && status != -ENODEV) throw Error("StarPU does not start");
        if (status != 0 || starpu_opencl_worker_get_count() == 0) {
            if (status == 0) starpu_shutdown();
            throw Error("StarPU finds no GPU: STARPU_OPENCL_ON_CPUS=1 lets a CPU device stand in");
        }
        cl_command_queue queue = nullptr;
        starpu_opencl_get_queue(0, &queue);
        gpu_.emplace(pool, cl::CommandQueue(queue, true));
        for (const HostJob* job : pool.smallest_jobs()) gpu_->run(*job);

        model_.type = STARPU_PER_ARCH;
        model_.arch_cost_function = expected_microseconds;
        starpu_codelet_init(&codelet_);
        codelet_.cpu_funcs[0] = run_on_cpu;
        codelet_.opencl_funcs[0] = run_on_gpu;
        codelet_.opencl_flags[0] = STARPU_OPENCL_ASYNC;
        codelet_.nbuffers = STARPU_VARIABLE_NBUFFERS;
        codelet_.model = &model_;
    }
    StarpuSession(const StarpuSession&) = delete;
    StarpuSession& operator=(const StarpuSession&) = delete;
    ~StarpuSession() {
        gpu_.reset();
        starpu_shutdown();
    }

    Lap run(std::vector<StarpuJob>& jobs) {
        const double start_s = now_s();
        for (StarpuJob& job : jobs) submit(job);
        if (starpu_task_wait_for_all() != 0) throw Error("StarPU cannot wait for its tasks");
        for (const auto& [handle, is_result] : handles_) {
            (is_result ? starpu_data_unregister : starpu_data_unregister_no_coherency)(handle);
        }
        Lap lap{now_s() - start_s};
        for (const StarpuJob& job : jobs) {
            lap.jobs.push_back(
                {job.job->spec.name, job.ran_on_cpu ? "cpu0" : "gpu0", job.start_s - start_s, job.end_s - start_s});
        }
        return lap;
    }

private:
    starpu_data_descr register_buffer(const BufferSpec& buffer) {
        const auto* host = std::get_if<Borrowed>(&buffer.contents);
        const bool is_result = host != nullptr && host->output;
        const std::size_t unit = buffer.type->size();
        starpu_data_handle_t handle = nullptr;
        starpu_vector_data_register(&handle, host != nullptr ? STARPU_MAIN_RAM : -1,
                                    reinterpret_cast<std::uintptr_t>(host != nullptr ? host->data : nullptr),
                                    std::uint32_t(buffer.bytes / unit), unit);
        if (is_result) starpu_data_set_wt_mask(handle, 1U << STARPU_MAIN_RAM);
        handles_.emplace_back(handle, is_result);
        return {handle, host == nullptr || !host->input ? STARPU_W : is_result ? STARPU_RW : STARPU_R};
    }

    void submit(StarpuJob& job) {
        job.gpu = &*gpu_;
        std::vector<starpu_data_descr> data;
        data.reserve(job.job->spec.buffers.size());
        for (const BufferSpec& buffer : job.job->spec.buffers) data.push_back(register_buffer(buffer));
        starpu_task* task = starpu_task_build(&codelet_, STARPU_DATA_MODE_ARRAY, data.data(), int(data.size()), 0);
        task->cl_arg = task->callback_arg = &job;
        task->cl_arg_free = 0;
        task->callback_func = [](void* argument) { static_cast<StarpuJob*>(argument)->end_s = now_s(); };
        // Only dmdas looks at this: the jobs that gain most from the GPU go first.
        task->priority = int(std::min(job.cpu_s / job.gpu_s, 1000.0));
        if (starpu_task_submit(task) != 0) throw Error("StarPU refuses a task");
    }

    std::optional<PlainDevice> gpu_;
    starpu_perfmodel model_{};
    starpu_codelet codelet_{};
    std::vector<std::pair<starpu_data_handle_t, bool>> handles_;
};

class StarpuContender final : public Contender {
public:
    explicit StarpuContender(HostPool& pool) : pool_(pool), cpu_(pool, first_device("cpu")) {
        calibrate();
        double best_s = HUGE_VAL;
        for (const char* scheduler : {"eager", "lws", "dmda", "dmdas"}) {
            for (const bool uses_cpu : {false, true}) {
                const double makespan_s = run_with({scheduler, uses_cpu}).makespan_s;
                trials_ += fmt::format(" {}{} {:.3g} s,", scheduler, uses_cpu ? "+cpu" : "", makespan_s);
                if (makespan_s < best_s) best_ = {scheduler, uses_cpu};
                best_s = std::min(best_s, makespan_s);
            }
        }
        trials_.pop_back();
    }

    Lap run() override { return run_with(best_); }
    std::string remark() const override {
        return fmt::format("{}{}, the best of:{}", best_.scheduler, best_.uses_cpu ? "+cpu" : "", trials_);
    }

private:
    /// Once the CPU has lost a program by 20 times, and taken long over it, its longer jobs are scaled and not run.
    void calibrate() {
        PlainDevice gpu(pool_, first_device("gpu"));
        for (const HostJob* job : pool_.smallest_jobs()) {
            gpu.run(*job);
            cpu_.run(*job);
        }
        std::map<Digest, StarpuJob> lost;
        for (const HostJob& job : pool_.jobs()) {
            StarpuJob& task = jobs_.emplace_back(StarpuJob{&job, &cpu_});
            Stopwatch watch;
            gpu.run(job, &task.gpu_s);
            const double with_transfers_s = watch.lap();
            const auto shorter = lost.find(job.spec.program->digest);
            if (shorter != lost.end() && shorter->second.gpu_s < task.gpu_s) {
                task.cpu_s = shorter->second.cpu_s * task.gpu_s / shorter->second.gpu_s;
                continue;
            }
            cpu_.run(job);
            task.cpu_s = watch.lap();
            if (task.cpu_s > std::max(0.1, 20 * with_transfers_s)) lost[job.spec.program->digest] = task;
        }
    }

    Lap run_with(const StarpuSetting& setting) {
        StarpuSession session(pool_, setting);
        pool_.reset();  // Starting the session has run some jobs.
        return session.run(jobs_);
    }

    HostPool& pool_;
    PlainDevice cpu_;
    std::vector<StarpuJob> jobs_;
    StarpuSetting best_;
    std::string trials_;
};

}  // namespace

std::unique_ptr<Contender> make_starpu_contender(HostPool& pool) {
    // Its measurements of the bus belong with pdlb's caches, not in the user's home.
    setenv("STARPU_HOME", Home::from_environment().cache.c_str(), 0);
    setenv("STARPU_SILENT", "1", 0);
    return std::make_unique<StarpuContender>(pool);
}

}  // namespace pdlb::bench
