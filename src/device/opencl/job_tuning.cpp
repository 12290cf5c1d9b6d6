#include "device/opencl/job_tuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "job/arguments.hpp"
#include "support/log.hpp"

namespace pdlb::device {
namespace {

/// Only launches that are nearly as large as the job's largest are compared.
constexpr double least_compared_share = 0.85;
/// Among other jobs, a shorter launch's time is mostly theirs.
constexpr double shortest_trial_among_others_s = 250e-6;
/// A job with a timeout makes trials only if that is many times as long as they are.
constexpr double launches_within_timeout = 100;

/// Whether no memory that the launch may write is reached through another argument too.
bool has_distinct_buffers(const Launch& launch, const KernelSignature& kernel, JobTuning::Buffers buffers) {
    for (std::size_t position = 0; position < launch.arguments.size(); ++position) {
        const auto* written = std::get_if<BufferArgument>(&launch.arguments[position]);
        if (written == nullptr || !kernel.parameters[position].may_write) continue;
        for (const Argument& argument : launch.arguments) {
            const auto* other = std::get_if<BufferArgument>(&argument);
            if (other != nullptr && other != written && buffers[written->buffer]->overlaps(*buffers[other->buffer]))
                return false;
        }
    }
    return true;
}

/// None for an argument that is given as bytes.
std::optional<std::uint64_t> bits_at(std::size_t position, const Launch& launch, const KernelSignature& kernel) {
    const auto* number = std::get_if<NumberArgument>(&launch.arguments[position]);
    if (number == nullptr) return std::nullopt;
    const EncodedValue value = encode_argument(*number, kernel.parameters[position]);
    std::uint64_t bits = 0;
    std::memcpy(&bits, value.bytes.data(), std::min(value.size, sizeof bits));
    return bits;
}

/// Those that are the same in all of a job's sampled launches. A zero is left out, as a constant divisor of zero would
/// let a compiler delete the code around it.
kernel::Constants constants_of(const KernelUse& use, const kernel::KernelAnalysis& kernel) {
    kernel::Constants constants;
    for (const std::size_t position : kernel.tuning.specializable) {
        const std::optional<std::uint64_t> bits = bits_at(position, use.samples.front(), kernel.signature);
        const auto agrees = [&](const Launch& launch) { return bits_at(position, launch, kernel.signature) == bits; };
        if (bits && *bits != 0 && std::ranges::all_of(use.samples, agrees)) constants.emplace_back(position, *bits);
    }
    return constants;
}

}  // namespace

std::unique_ptr<JobTuning> JobTuning::start(DeviceContext& device, const Attempt& attempt, KernelVariants& kernel,
                                            Buffers buffers, bool is_guarded, const CompileListener& on_compile) {
    if (!attempt.variants || attempt.timing.batched) return nullptr;
    const KernelSignature& signature = kernel.signature();
    const kernel::KernelAnalysis* analysis = attempt.variants->find(signature.name);
    const auto use = std::ranges::find(attempt.profile->kernels, signature.name, &KernelUse::kernel);
    if (analysis == nullptr || use == attempt.profile->kernels.end()) return nullptr;
    kernel::Freedom freedom = kernel::freedom_of(*analysis, device.info);
    if (is_guarded) freedom = {.regroups = freedom.regroups && !device.tuner.compiles_for_each_group()};
    if (!has_distinct_buffers(use->samples.front(), signature, buffers)) freedom.restricts = freedom.coarsens = false;
    if (freedom == kernel::Freedom{}) return nullptr;
    if (!kernel.tuned) kernel.tuned = device.tuner.find(attempt.variants, *analysis);
    return std::make_unique<JobTuning>(device, attempt, kernel, *use, freedom, on_compile);
}

JobTuning::JobTuning(DeviceContext& device, const Attempt& attempt, KernelVariants& kernel, const KernelUse& use,
                     kernel::Freedom freedom, const CompileListener& on_compile)
    : device_(device),
      attempt_(attempt),
      kernel_(kernel),
      on_compile_(on_compile),
      shared_(kernel.tuned),
      freedom_(freedom),
      reference_(
          *std::ranges::max_element(use.samples, {}, [](const Launch& launch) { return launch.global.count(); })),
      work_(kernel.work_of(shared_->analysis, reference_)),
      constants_(freedom.specializes ? constants_of(use, shared_->analysis) : kernel::Constants{}),
      activities_ended_(device.tuner.activities_ended()),
      launches_left_(use.launches) {}

JobTuning::~JobTuning() {
    if (!is_on_trial_) return;
    const std::lock_guard lock(shared_->mutex);
    shared_->is_on_trial = false;
}

kernel::SearchSpace JobTuning::space() const {
    kernel::Freedom freedom = freedom_;
    freedom.specializes = size_ && size_->constants != 0;
    return {shared_->analysis, device_.info, reference_, work_, freedom};
}

/// None if the variant needs no program but the job's own.
std::optional<TunedKernel::Form> JobTuning::form_of(const kernel::Variant& variant) const {
    TunedKernel::Form form{variant.code, variant.code.specializes ? constants_ : kernel::Constants{}};
    const auto sizes = kernel::sizes_for(variant, reference_);
    if (variant != kernel::Variant{} && sizes && device_.tuner.compiles_for_each_group()) {
        Launch changed = reference_;
        std::tie(changed.global, changed.local) = *sizes;
        form.specialization = pocl_specialization(changed, kernel_.written().work_group_for(changed));
        return form;
    }
    const bool is_first_form = variant.code == kernel::KernelCode{.restricts = true} && attempt_.has_first_forms &&
                               kernel::is_restricted_at_once(shared_->analysis, device_.info);
    return variant.code == kernel::KernelCode{} || is_first_form ? std::nullopt : std::optional(form);
}

/// True if the variant can be launched now. If it cannot, and its compile is repaid, that is ordered.
bool JobTuning::prepare(const kernel::Variant& variant, kernel::Search& search) {
    using State = TunedKernel::Build::State;
    try {
        const ProgramSource* source = variant.code != kernel::KernelCode{} ? &attempt_.source() : nullptr;
        if (const std::optional<TunedKernel::Form> form = form_of(variant)) {
            const TunedKernel::Build& build = device_.tuner.look_up(shared_, *form, on_compile_);
            if (build.state == State::refused) search.give_up(variant);
            // Only the most promising variant is compiled, and the next waits for its trial.
            const bool is_next =
                (build.state == State::absent || build.state == State::ordered) && !std::exchange(is_waiting_, true);
            if (is_next && build.state == State::absent) device_.tuner.order(shared_, *form, variant == search.best);
            if (build.state != State::ready) return false;
            source = build.source.get();
        }
        forms_[variant] = source != nullptr ? &kernel_.tuned_form(*source) : nullptr;
        return true;
    } catch (const std::exception& error) {
        PDLB_LOG(debug, "tune", "a variant of '{}' cannot be used: {}", reference_.kernel, error.what());
        return false;
    }
}

void JobTuning::plan() {
    const std::lock_guard lock(shared_->mutex);
    kernel::KernelRecord& record = shared_->record;
    busy_lanes_ = device_.tuner.busy_lanes();
    size_ = record.class_of(space(), constants_, device_.tuner.compile_s(*shared_));
    kernel::Search& search = record.search_of(*size_, space());
    if (!space().allows(search.best)) search.give_up(search.best);
    // A new size takes its hint at once if that needs no compile.
    is_waiting_ = true;
    const bool has_hint = search.best_costs.empty() && search.hint != kernel::Variant{} && space().allows(search.hint);
    if (has_hint && prepare(search.hint, search)) search.best = std::exchange(search.hint, {});
    is_waiting_ = false;
    const kernel::Variant best = search.best;
    const bool has_best = prepare(best, search);
    best_ = has_best ? best : space().suggested();
    speedup_ = has_best ? search.speedup() : 0;
    if (!has_best && !prepare(best_, search)) best_ = {};
    to_time_.clear();
    if (!has_best || attempt_.is_launch_bound) return;

    const double timeout_s = attempt_.timeout_s;
    const bool can_tell = busy_lanes_ == 1 || search.launch_s >= shortest_trial_among_others_s;
    if (can_tell && !shared_->is_on_trial &&
        (timeout_s == 0 || timeout_s > launches_within_timeout * search.launch_s)) {
        const auto is_ready = [&](const kernel::Variant& variant) { return prepare(variant, search); };
        const std::vector<kernel::Variant> trials = search.next_trials(space(), launches_left_, is_ready);
        to_time_.assign(trials.begin(), trials.end());
        is_on_trial_ = shared_->is_on_trial = !trials.empty();
    }
    if (to_time_.empty() && search.is_best_timed() && device_.tuner.is_timing_costly()) return;
    // The best variant comes first where there is room, since a job's first launch finds the caches cold.
    if (launches_left_ > to_time_.size()) to_time_.push_front(best_);
    to_time_.push_back(best_);
}

std::optional<JobTuning::Choice> JobTuning::launch_as(const kernel::Variant& variant, const Launch& launch,
                                                      Buffers buffers, bool is_guarded) {
    if (variant == kernel::Variant{}) return Choice{};
    const kernel::KernelCode& code = variant.code;
    const KernelSignature& signature = kernel_.signature();
    const auto holds = [&](const auto& constant) {
        return bits_at(constant.first, launch, signature) == constant.second;
    };
    const kernel::SearchSpace own{shared_->analysis, device_.info, launch, work_, space().freedom};
    LaneKernel* const form = forms_.at(variant);
    // Where its work-group does not fit, a GPU can still run its code.
    const bool fits = own.allows(variant);
    const kernel::Variant fitted = fits ? variant : kernel::Variant{code};
    if (!fits && (device_.info.kind == DeviceKind::cpu || !own.allows(fitted))) return std::nullopt;
    const auto sizes = kernel::sizes_for(fitted, launch);
    if (!sizes || (is_guarded && form != nullptr) ||
        (code.restricts && !has_distinct_buffers(launch, signature, buffers)) ||
        (code.specializes && !std::ranges::all_of(constants_, holds)))
        return std::nullopt;
    Choice choice{.variant = fitted, .kernel = form, .launch = &changed_};
    Launch& changed = changed_ = launch;
    std::tie(changed.global, changed.local) = *sizes;
    if (form == nullptr) return choice;
    changed.kernel = form->signature().name;
    // A wrapper does not have the attribute that requires a work-group.
    if (signature.required_local[0] != 0 || signature.sees_group)
        changed.local = kernel_.written().work_group_for(launch);
    return choice;
}

JobTuning::Choice JobTuning::choose(const Launch& launch, Buffers buffers, bool is_guarded) {
    if (!size_) plan();
    ++launches_;
    launches_left_ -= launches_left_ > 1 ? 1 : 0;
    const bool is_timed =
        !to_time_.empty() && launch.global.count() >= least_compared_share * reference_.global.count();
    std::optional<Choice> choice = is_timed ? launch_as(to_time_.front(), launch, buffers, is_guarded) : std::nullopt;
    if (choice && choice->variant != to_time_.front()) choice.reset();
    if (choice) {
        choice->operations = kernel::operations_of(kernel_.work_of(shared_->analysis, launch));
        choice->is_trial = choice->variant != best_;
        samples_.push_back({choice->variant, 0, choice->operations});
        trials_ += choice->is_trial ? 1 : 0;
    }
    if (is_timed) to_time_.pop_front();
    if (!choice) choice = launch_as(best_, launch, buffers, is_guarded);
    const Choice chosen = choice.value_or(Choice{});
    ++launched_[chosen.variant];
    return chosen;
}

void JobTuning::give_up(const Choice& choice) {
    const kernel::Variant& variant = choice.variant;
    if (choice.operations > 0) samples_.pop_back();
    std::erase(to_time_, variant);
    launched_.erase(variant);
    if (best_ == variant || best_.code == variant.code) best_ = {};
    const std::lock_guard lock(shared_->mutex);
    if (size_) shared_->record.search_of(*size_, space()).give_up(variant);
}

void JobTuning::note(std::optional<double> seconds) {
    samples_.at(noted_++).seconds = seconds.value_or(0);
}

void JobTuning::end_round() {
    if (!size_ || noted_ < samples_.size()) return;
    busy_lanes_ = std::max(busy_lanes_, device_.tuner.busy_lanes());
    const double expected = kernel::operations_of(work_);
    std::erase_if(samples_, [&](const kernel::Sample& sample) {
        const double share = sample.operations / expected;
        return sample.seconds <= 0 || std::min(share, 1 / share) < least_compared_share * least_compared_share;
    });
    const bool is_noisy = device_.tuner.was_shared_since(activities_ended_) || work_.guessed_share > 0;
    const std::lock_guard lock(shared_->mutex);
    kernel::Search& search = shared_->record.search_of(*size_, space());
    const double before_s = search.total_s;
    const kernel::Variant before = search.best;
    search.learn(samples_, launches_, is_noisy);
    // Launches that overlap share the user's time.
    shared_->record.add_time(constants_, launches_, (search.total_s - before_s) / double(busy_lanes_));
    if (search.best != before) {
        PDLB_LOG(debug, "tune", "'{}' on {} now runs with [{}], {:.2f}x as fast as written", reference_.kernel,
                 device_.info.id,
                 fmt::join(kernel::describe(search.best, constants_, kernel_.signature(), reference_.global.dimensions),
                           "; "),
                 search.speedup());
    }
    if (search.best == best_) speedup_ = search.speedup();
    shared_->is_unsaved = true;
    if (std::exchange(is_on_trial_, false)) shared_->is_on_trial = false;
    samples_.clear();
    noted_ = launches_ = 0;
    activities_ended_ = device_.tuner.activities_ended();
    size_.reset();
}

void JobTuning::describe(KernelTime& time, Timing& timing) const {
    constexpr std::size_t launches_that_hide_a_trial = 32;
    if (launched_.empty()) return;
    const kernel::Variant& usual =
        std::ranges::max_element(launched_, {}, [](const auto& entry) { return entry.second; })->first;
    time.changes = kernel::describe(usual, constants_, kernel_.signature(), reference_.global.dimensions);
    time.speedup = usual == best_ && !time.changes.empty() ? speedup_ : 0;
    timing.explored = timing.explored || trials_ * launches_that_hide_a_trial > time.launches;
}

}  // namespace pdlb::device
