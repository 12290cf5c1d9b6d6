#include "device/opencl/precompiler.hpp"

#include <algorithm>
#include <system_error>

#include "support/host_limits.hpp"
#include "support/log.hpp"

namespace pdlb::device {
namespace {

/// Even at a low priority, a compile slows the threads that feed a GPU.
constexpr unsigned cores_for_each_compile = 8;

}  // namespace

Precompiler::Precompiler(DeviceInfo device, Home home, std::function<void()> on_met)
    : device_(std::move(device)), home_(std::move(home)), on_met_(std::move(on_met)) {}

std::shared_ptr<const Precompiler::Need> Precompiler::require(const std::shared_ptr<const ProgramSource>& source,
                                                              const Specializations& specializations,
                                                              std::optional<double> rank) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = programs_.try_emplace(source->digest);
    Program& program = entry->second;
    if (is_new) program.compiled = precompiled_for(device_, home_, *source);
    if (std::ranges::includes(program.compiled, specializations)) return nullptr;
    if (rank) {
        program.rank = program.source ? std::min(program.rank, *rank) : *rank;
        program.source = source;
        program.ordered.insert(specializations.begin(), specializations.end());
    }
    const auto same = std::ranges::find(program.needs, specializations, &Need::specializations);
    return same != program.needs.end() ? *same : program.needs.emplace_back(std::make_shared<Need>(specializations));
}

void Precompiler::start() {
    const std::lock_guard lock(mutex_);
    if (is_closed_ || next_program() == nullptr) return;
    ordered_.notify_all();
    while (threads_.size() < std::max(usable_cores() / cores_for_each_compile, 1U))
        threads_.emplace_back([this] { work(); });
}

Precompiler::Program* Precompiler::next_program() {
    Program* next = nullptr;
    for (auto& [digest, program] : programs_) {
        if (program.source && !program.compile && (next == nullptr || program.rank < next->rank)) next = &program;
    }
    return next;
}

void Precompiler::work() {
    std::unique_lock lock(mutex_);
    while (true) {
        Program* program = nullptr;
        ordered_.wait(lock, [&] { return is_closed_ || (program = next_program()) != nullptr; });
        if (is_closed_) return;
        const auto source = std::exchange(program->source, nullptr);
        Specializations all = std::exchange(program->ordered, {});
        if (std::ranges::includes(program->compiled, all)) continue;
        all.insert(program->compiled.begin(), program->compiled.end());
        PDLB_LOG(debug, "build", "{} is being compiled for {} in the background", source->name, device_.id);
        // If it fails, the lane that needs the program compiles it, and has a job to report an error for.
        try {
            program->compile = std::make_unique<LastingCompile>(device_, home_, *source, all);
            lock.unlock();
            program->compile->wait();
            lock.lock();
        } catch (const std::system_error& error) {
            PDLB_LOG(debug, "build", "pdlb-worker cannot be started: {}", error.what());
        }
        program->compile.reset();
        if (is_closed_) return;
        program->compiled = std::move(all);
        std::erase_if(program->needs, [&](const std::shared_ptr<Need>& need) {
            return need->is_met = std::ranges::includes(program->compiled, need->specializations);
        });
        lock.unlock();
        on_met_();
        lock.lock();
    }
}

void Precompiler::close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    for (auto& [digest, program] : programs_) {
        if (program.compile) program.compile->release();
    }
    ordered_.notify_all();
    std::vector<std::thread> threads = std::exchange(threads_, {});
    lock.unlock();
    for (std::thread& thread : threads) thread.join();
}

}  // namespace pdlb::device
