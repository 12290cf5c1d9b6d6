#include "worker/platform/shared_device.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "support/child_process.hpp"
#include "support/log.hpp"

namespace pdlb::worker::platform {

SharedDevice::SharedDevice(const device::FoundDevice& found)
    : history_(home_.state, [](const std::string& text) { PDLB_LOG(info, "worker", "{}", text); }),
      copy_pool_(usable_cores() * 3 / 4),
      device_(found, home_, copy_pool_,
              {std::bind_front(&predict::History::load_tuning, &history_),
               std::bind_front(&predict::History::save_tunings, &history_)}) {
    const Descriptor printed = file_in_memory("");
    if (fcntl(printed.get(), F_SETFL, O_APPEND) != 0 || dup2(printed.get(), STDOUT_FILENO) < 0)
        throw Error("cannot capture what kernels print");
}

std::shared_ptr<const runtime::DeviceProgram> SharedDevice::know(const std::shared_ptr<const ProgramSource>& program) {
    constexpr std::size_t max_known = 1024;
    std::unique_lock lock(mutex_);
    if (known_.size() >= max_known) known_.clear();
    const std::shared_ptr<Known> known = known_.try_emplace(program->digest, std::make_shared<Known>()).first->second;
    lock.unlock();
    std::call_once(known->once, [&] {
        const auto probe = [this](std::size_t, const auto& names, const auto& options) {
            return device_.macros(names, options);
        };
        known->program = runtime::ProgramCatalog({context().info}, home_, probe).find({&program, 1}).front();
    });
    return {known->program, known->program->data()};
}

std::unique_ptr<device::TransferQueue> SharedDevice::borrow_queue() {
    std::unique_lock lock(mutex_);
    if (spare_queues_.empty()) {
        lock.unlock();
        return std::make_unique<device::TransferQueue>(context());
    }
    std::unique_ptr<device::TransferQueue> queue = std::move(spare_queues_.back());
    spare_queues_.pop_back();
    return queue;
}

void SharedDevice::give_back(std::unique_ptr<device::TransferQueue> queue) {
    const std::lock_guard lock(mutex_);
    spare_queues_.push_back(std::move(queue));
}

void SharedDevice::trim_spare_memory() {
    constexpr std::size_t most_spare_bytes = std::size_t{2} << 30U;
    device_.keep_spares_within(std::min(most_spare_bytes, context().info.memory_bytes / 32));
}

std::string SharedDevice::take_printed() {
    std::fflush(stdout);
    const off_t size = lseek(STDOUT_FILENO, 0, SEEK_END);
    if (size <= 0) return "";
    std::string text(std::size_t(size), '\0');
    if (pread(STDOUT_FILENO, text.data(), text.size(), 0) != size || ftruncate(STDOUT_FILENO, 0) != 0)
        throw Error("what a kernel has printed cannot be read");
    return text;
}

}  // namespace pdlb::worker::platform
