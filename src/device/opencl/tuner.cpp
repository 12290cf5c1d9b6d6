#include "device/opencl/tuner.hpp"

#include <algorithm>

#include "device/opencl/child_compile.hpp"
#include "support/clock.hpp"
#include "support/host_limits.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace pdlb::device {
namespace {

using Effort = kernel::ProgramVariants::Effort;
using BuildState = TunedKernel::Build::State;

/// What a small kernel's compile takes, until one has been timed.
constexpr double usual_compile_s = 0.1;
/// One compile may outlast a pool, or hold up its end. A pool that has run for several such times hardly notices.
constexpr double compiles_in_a_young_pool = 5;
constexpr double longest_youth_s = 10;
constexpr std::size_t max_tuned_kernels = 1024;
constexpr std::chrono::seconds tuning_saving_period{2};

}  // namespace

Tuner::Tuner(const DeviceInfo& device, const Home& home, ProgramCache& programs, TuningStore store)
    : device_(device),
      is_pocl_cpu_(device.is_pocl_cpu()),
      home_(home),
      programs_(programs),
      store_(std::move(store)),
      opened_s_(now_s()) {}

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

const TunedKernel::Build& Tuner::look_up(const std::shared_ptr<TunedKernel>& kernel, const TunedKernel::Form& form,
                                         const CompileListener& on_compile) {
    TunedKernel::Build& known = kernel->builds[form];
    if (known.state == BuildState::unknown) {
        const Compiling compiling(on_compile);
        known = load(*kernel, form);
    }
    return known;
}

void Tuner::order(const std::shared_ptr<TunedKernel>& kernel, const TunedKernel::Form& form, bool is_free) {
    const double price_s = is_free ? 0 : price_of(compile_s(*kernel));
    if (!is_free && kernel->record.budget_s < price_s) return;
    kernel->record.budget_s -= price_s;
    kernel->is_unsaved = true;
    kernel->builds[form].state = BuildState::ordered;
    const std::lock_guard lock(mutex_);
    orders_.push_back({kernel, form, price_s});
    ordered_.notify_one();
}

double Tuner::compile_s(const TunedKernel& kernel) const {
    if (kernel.record.compile_s > 0) return kernel.record.compile_s;
    return is_pocl_cpu_ ? usual_pocl_compile_s : usual_compile_s;
}

// A compile takes one of the machine's cores.
double Tuner::price_of(double compile_s) const {
    const bool is_young = now_s() - opened_s_ < std::min(compiles_in_a_young_pool * compile_s, longest_youth_s);
    return is_young ? compile_s : compile_s / usable_cores();
}

std::shared_ptr<const ProgramSource> Tuner::source_of(const TunedKernel& kernel, const TunedKernel::Form& form,
                                                      Effort effort) const {
    auto source = kernel.program->source_of(kernel.analysis.signature, form.code, form.constants, effort);
    if (!source || form.specialization.empty()) return source;
    ProgramSource special = *source;
    special.options.push_back("-DPDLB_FOR=" + form.specialization);
    return with_text(special, source->text);
}

TunedKernel::Build Tuner::load(const TunedKernel& kernel, const TunedKernel::Form& form) {
    try {
        if (kernel.program->is_refused(kernel.analysis.signature, form.code)) return {BuildState::refused};
        auto source = source_of(kernel, form, Effort::cached_only);
        if (!source || !programs_.is_stored(*source)) return {BuildState::absent};
        // A GPU's driver would load it only after the compile that is under way, so it is looked for again later.
        if (is_compiling_ && !is_pocl_cpu_) return {BuildState::unknown};
        programs_.get(*source, false);
        return {BuildState::ready, std::move(source)};
    } catch (const std::exception& error) {
        PDLB_LOG(debug, "tune", "a variant of '{}' cannot be loaded: {}", kernel.analysis.signature.name, error.what());
        return {BuildState::failed};
    }
}

void Tuner::compile(const Order& order, const std::stop_token& stop) {
    TunedKernel& kernel = *order.kernel;
    const std::string& name = kernel.analysis.signature.name;
    is_compiling_ = true;
    TunedKernel::Build built{BuildState::failed};
    try {
        auto source = source_of(kernel, order.form, Effort::any);
        if (source && is_pocl_cpu_ && !home_.cache.empty()) {
            LastingCompile child(device_, home_, *source, {order.form.specialization}, true);
            const std::stop_callback at_close(stop, [&] { child.release(); });
            child.wait();
        }
        const std::optional<File> turn =
            source && !is_pocl_cpu_ ? take_turn_to_compile(home_, *source, stop) : std::nullopt;
        const bool may_compile = !is_pocl_cpu_ && !stop.stop_requested();
        if (source && (may_compile || programs_.is_stored(*source))) {
            programs_.get(*source, false);
            built = {BuildState::ready, std::move(source)};
        }
    } catch (const std::exception& error) {
        PDLB_LOG(debug, "tune", "a variant of '{}' cannot be built: {}", name, error.what());
    }
    if (kernel.program->is_refused(kernel.analysis.signature, order.form.code)) built.state = BuildState::refused;
    const bool is_released = !built.source && is_pocl_cpu_ && stop.stop_requested();
    is_compiling_ = false;
    PDLB_LOG(debug, "tune", "the compile of a variant of '{}' for {} {} after {}", name, device_.id,
             built.source  ? "has ended"
             : is_released ? "goes on alone"
                           : "has failed",
             format_seconds(now_s() - order.start_s));
    charge_running(built.source ? Ending::built : is_released ? Ending::goes_on : Ending::failed);
    const std::lock_guard lock(kernel.mutex);
    kernel.builds[order.form] = std::move(built);
}

/// Corrects what the compile in progress has paid. False if there is none.
bool Tuner::charge_running(Ending ending) {
    std::unique_lock lock(mutex_);
    const std::optional<Order> order = std::exchange(running_, std::nullopt);
    lock.unlock();
    if (!order) return false;
    TunedKernel& kernel = *order->kernel;
    const std::lock_guard charging(kernel.mutex);
    const double seconds = std::max(now_s() - order->start_s, ending == Ending::goes_on ? compile_s(kernel) : 0);
    kernel.record.budget_s += order->paid_s - price_of(seconds);
    if (ending != Ending::failed) kernel.record.compile_s = seconds;
    kernel.is_unsaved = true;
    return true;
}

// It saves before each compile too, so that a compile which crashes the process has been paid for.
void Tuner::work(const std::stop_token& stop) {
    while (true) {
        std::unique_lock lock(mutex_);
        ordered_.wait_for(lock, stop, tuning_saving_period, [&] { return !orders_.empty(); });
        if (stop.stop_requested()) return;
        std::optional<Order> next;
        if (!orders_.empty()) {
            next = std::move(orders_.front());
            orders_.pop_front();
            next->start_s = now_s();
            running_ = next;
        }
        lock.unlock();
        save();
        if (next) compile(*next, stop);
    }
}

void Tuner::save(bool is_last) {
    const std::lock_guard in_order(saving_);
    if (is_closed_) return;
    is_closed_ = is_last;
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

/// The thread takes no order once it has been asked to stop.
void Tuner::refund_and_save() {
    std::unique_lock lock(mutex_);
    const std::deque<Order> dropped = std::exchange(orders_, {});
    lock.unlock();
    for (const Order& order : dropped) {
        const std::lock_guard refunding(order.kernel->mutex);
        order.kernel->record.budget_s += order.paid_s;
        order.kernel->is_unsaved = true;
    }
    save(true);
}

bool Tuner::close(bool may_leave_compile) {
    thread_.request_stop();
    bool goes_on = false;
    if (may_leave_compile) {
        if (is_pocl_cpu_) thread_ = {};  // It only has to release its child.
        goes_on = charge_running(Ending::goes_on);
    } else {
        save();
        thread_ = {};
    }
    refund_and_save();
    return goes_on;
}

}  // namespace pdlb::device
