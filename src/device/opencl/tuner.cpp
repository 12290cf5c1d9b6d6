#include "device/opencl/tuner.hpp"

#include <algorithm>

#include "support/clock.hpp"
#include "support/host_limits.hpp"
#include "support/log.hpp"

namespace pdlb::device {
namespace {

using Effort = kernel::ProgramVariants::Effort;
using BuildState = TunedKernel::Build::State;

/// Typical of NVIDIA's driver and of PoCL.
constexpr double gpu_build_s = 0.1;
constexpr double cpu_build_s = 0.3;
constexpr double pocl_launch_s = 0.05;
/// The end of a pool may wait for one compile, which an older pool hardly notices.
constexpr double builds_in_a_young_pool = 10;
constexpr std::size_t max_tuned_kernels = 1024;
constexpr std::chrono::seconds tuning_saving_period{2};

}  // namespace

Tuner::Tuner(const DeviceInfo& device, ProgramCache& programs, TuningStore store)
    : device_(device), programs_(programs), store_(std::move(store)), opened_s_(now_s()) {}

std::shared_ptr<TunedKernel> Tuner::find(const std::shared_ptr<const kernel::ProgramVariants>& program,
                                         const kernel::KernelAnalysis& analysis) {
    Hasher hasher;
    hasher.add(device_.name).add(device_.platform).add(device_.driver).add(device_.compute_units);
    hasher.add(static_cast<std::uint64_t>(device_.kind)).add(program->written().digest).add(analysis.signature.name);
    const std::uint64_t key = hasher.digest().low;

    std::unique_lock lock(mutex_);
    if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
    std::shared_ptr<TunedKernel>& slot = kernels_[key];
    if (!slot) slot = std::make_shared<TunedKernel>(program, analysis);
    std::shared_ptr<TunedKernel> kernel = slot;
    lock.unlock();
    const std::lock_guard loading(kernel->mutex);
    if (!std::exchange(kernel->is_loaded, true)) kernel->record = kernel::KernelRecord::from_json(store_.load(key));
    return kernel;
}

const TunedKernel::Build& Tuner::request(const std::shared_ptr<TunedKernel>& kernel, const TunedKernel::BuildKey& key,
                                         const std::function<bool()>& may_order, const CompileListener& on_compile) {
    TunedKernel::Build& known = kernel->builds[key];
    if (known.state == BuildState::unknown) {
        const Compiling compiling(on_compile);
        known = build({kernel, key}, Effort::cached_only);
    }
    if (known.state == BuildState::absent && may_order()) {
        known.state = BuildState::ordered;
        const std::lock_guard lock(mutex_);
        orders_.push_back({kernel, key});
        ordered_.notify_one();
    }
    return known;
}

double Tuner::build_s() const {
    return device_.platform == pocl_platform ? cpu_build_s : gpu_build_s;
}

// A compile takes one of the machine's cores.
double Tuner::build_price_s() const {
    return now_s() - opened_s_ < builds_in_a_young_pool * build_s() ? build_s() : build_s() / usable_cores();
}

double Tuner::launch_price_s() const {
    return device_.platform == pocl_platform ? pocl_launch_s : 0;
}

TunedKernel::Build Tuner::build(const Order& order, Effort effort) {
    const KernelSignature& signature = order.kernel->analysis.signature;
    try {
        auto source = order.kernel->program->source_of(signature, order.key.first, order.key.second, effort);
        if (effort == Effort::cached_only && !(source && programs_.is_stored(*source))) return {BuildState::absent};
        if (!source) return {BuildState::failed};
        if (effort == Effort::any)
            PDLB_LOG(debug, "tune", "compiling a variant of '{}' for {}", signature.name, device_.id);
        programs_.get(*source, false);
        return {BuildState::ready, std::move(source)};
    } catch (const std::exception& error) {
        PDLB_LOG(debug, "tune", "a variant of '{}' cannot be built: {}", signature.name, error.what());
        return {BuildState::failed};
    }
}

void Tuner::work(const std::stop_token& stop) {
    for (double saved_s = now_s(); !stop.stop_requested();) {
        std::unique_lock lock(mutex_);
        if (ordered_.wait_for(lock, stop, tuning_saving_period, [&] { return !orders_.empty(); }) &&
            !stop.stop_requested()) {
            const Order order = std::move(orders_.front());
            orders_.pop_front();
            lock.unlock();
            TunedKernel::Build built = build(order, Effort::any);
            const std::lock_guard publishing(order.kernel->mutex);
            order.kernel->builds[order.key] = std::move(built);
        } else {
            lock.unlock();
        }
        if (now_s() - saved_s < double(tuning_saving_period.count())) continue;
        save();
        saved_s = now_s();
    }
}

void Tuner::save() {
    std::unique_lock lock(mutex_);
    const std::map<std::uint64_t, std::shared_ptr<TunedKernel>> kernels = kernels_;
    // A pool that sees ever new programs keeps only those that its lanes hold.
    if (kernels_.size() > max_tuned_kernels)
        std::erase_if(kernels_, [](const auto& entry) { return entry.second.use_count() == 2; });
    lock.unlock();
    std::map<std::uint64_t, std::string> texts;
    for (const auto& [key, kernel] : kernels) {
        const std::lock_guard reading(kernel->mutex);
        if (std::exchange(kernel->is_unsaved, false)) texts[key] = kernel->record.to_json();
    }
    if (!texts.empty()) store_.save(texts);
}

void Tuner::close() {
    thread_ = {};
    save();
}

}  // namespace pdlb::device
