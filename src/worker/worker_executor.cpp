#include "worker/worker_executor.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "device/opencl/host_block.hpp"
#include "worker/supervisor.hpp"

namespace pdlb::worker {

WorkerExecutor::WorkerExecutor(WorkerOptions options) {
    options.executor = runtime::with_defaults(std::move(options.executor));
    std::filesystem::path& model = options.executor.model;
    if (!model.empty()) model = std::filesystem::absolute(model);  // A later worker may start in another folder.
    supervisor_ = std::make_unique<Supervisor>(std::move(options));
}

WorkerExecutor::~WorkerExecutor() = default;

std::vector<DeviceInfo> WorkerExecutor::list_devices(const runtime::ExecutorOptions& options) {
    WorkerProcess worker(WorkerImage({}), {.executor = options, .only_lists = true});
    Channel& channel = worker.channel();
    fcntl(channel.descriptor(), F_SETFL, 0);  // Its calls then wait.
    channel.flush();
    while (channel.receive()) {
        while (auto message = channel.next<WorkerMessage>()) {
            if (const auto* refusal = std::get_if<WorkerRefusal>(&*message)) throw InputError(refusal->reason);
            if (auto* ready = std::get_if<WorkerReady>(&*message)) return std::move(ready->devices);
        }
    }
    throw InputError(fmt::format("listing the devices crashed ({}): check the OpenCL drivers with clinfo",
                                 describe_exit(worker.end())));
}

std::shared_ptr<std::byte> WorkerExecutor::allocate_pinned(std::size_t size) {
    const auto block = std::make_shared<device::HostBlock>(size);
    return {block, block->bytes().data()};
}

bool WorkerExecutor::may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                               std::size_t position) {
    const Digest key = Hasher().add(program->digest).add(kernel).add(position).digest();
    const std::lock_guard lock(mutex_);
    if (const auto known = writes_.find(key); known != writes_.end()) return known->second;
    const std::optional<bool> answer = supervisor_->ask(WriteQuestion{*program, kernel, position});
    if (answer) writes_[key] = *answer;
    return answer.value_or(true);
}

const std::vector<DeviceInfo>& WorkerExecutor::devices() {
    return supervisor_->devices();
}

bool WorkerExecutor::wait_until_open() {
    devices();
    return supervisor_->ask(OpenQuestion{}).value_or(false);
}

bool WorkerExecutor::wait_for_room(double seconds) {
    return supervisor_->wait_for_room(seconds);
}

runtime::JobHandles WorkerExecutor::submit(std::vector<runtime::Submission> jobs) {
    return supervisor_->submit(std::move(jobs));
}

void WorkerExecutor::release(const std::vector<runtime::Release>& jobs) {
    supervisor_->release(jobs);
}

std::size_t WorkerExecutor::cancel(const runtime::JobHandles& jobs) {
    return supervisor_->cancel(jobs);
}

void WorkerExecutor::cancel_all() {
    supervisor_->cancel_all();
}

void WorkerExecutor::abort() {
    supervisor_->abort();
}

std::vector<bool> WorkerExecutor::withdraw(const std::vector<runtime::JobHandles>& groups) {
    return supervisor_->withdraw(groups);
}

void WorkerExecutor::refresh_estimates() {
    supervisor_->refresh_estimates();
}

void WorkerExecutor::wait_all() {
    supervisor_->wait_all();
}

WorkerStatus WorkerExecutor::status() {
    return supervisor_->status();
}

void WorkerExecutor::dismiss() {
    supervisor_->dismiss();
}

void WorkerExecutor::close() {
    supervisor_->wait_all();
    supervisor_->dismiss();
    supervisor_->wait_until_closed();
}

}  // namespace pdlb::worker
