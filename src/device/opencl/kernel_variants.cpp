#include "device/opencl/kernel_variants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace pdlb::device {
namespace {

/// A work-group shares this many registers on NVIDIA's GPUs, and a work-item has at most 255.
constexpr std::size_t registers_of_group = 65536;
constexpr std::size_t items_that_always_fit = 256;

KernelSignature with_guards(const KernelSignature& written, const kernel::GuardedKernel& code) {
    KernelSignature signature = written;
    signature.private_bytes += code.private_bytes;
    for (const Parameter& parameter : written.parameters) {
        if (parameter.is_pointer()) signature.parameters.push_back({.type = DataType{Scalar::u64}});
    }
    signature.parameters.push_back({.name = "report", .kind = Parameter::Kind::global});
    return signature;
}

}  // namespace

KernelVariants::KernelVariants(std::unique_ptr<LaneKernel> written, std::shared_ptr<kernel::ProgramGuards> guards,
                               Build build, const CompileListener& on_compile)
    : written_(std::move(written)), guards_(std::move(guards)), build_(std::move(build)), on_compile_(on_compile) {
    const kernel::BoundsModel* bounds = guards_ ? guards_->model_of(signature().name) : nullptr;
    if (bounds != nullptr) whole_prover_.emplace(*bounds);
}

const KernelVariants::Guarded* KernelVariants::guarded_for(std::span<const Launch> launches, const JobSpec& job) {
    if (!guards_) return nullptr;
    unproven_.clear();
    std::size_t items = items_that_always_fit;
    for (const Launch& launch : launches) {
        const kernel::LaunchToProve real{launch, written_->work_group_for(launch), signature(), job};
        if (whole_prover_ && whole_prover_->unproven_sites(real).empty()) continue;
        rewrite();
        items = std::max(items, std::size_t(real.local.count()));
        if (site_prover_) {
            std::ranges::copy(site_prover_->unproven_sites(real), std::back_inserter(unproven_));
        } else {
            unproven_.resize(code_->sites.size());
            std::iota(unproven_.begin(), unproven_.end(), 0);
        }
    }
    if (unproven_.empty()) return nullptr;
    try {
        const bool serves = guarded_ && guarded_->variant.covers(unproven_) && guarded_->max_group_size >= items;
        const Guarded& guarded = serves ? *guarded_ : build(items);
        // Guards take some local and private memory.
        for (const Launch& launch : launches) guarded.kernel->check_limits(launch, written_->work_group_for(launch));
        return &guarded;
    } catch (const Refusal& refusal) {
        throw kernel::Unguardable(fmt::format("with guards, {}", refusal.what()));
    }
}

void KernelVariants::rewrite() {
    if (!why_unguardable_.empty()) throw kernel::Unguardable(why_unguardable_);
    if (code_ != nullptr) return;
    const Compiling compiling(on_compile_);
    try {
        code_ = &guards_->guarded(signature().name);
    } catch (const kernel::Unguardable& error) {
        why_unguardable_ = error.what();
        throw;
    }
    if (code_->bounds) site_prover_.emplace(*code_->bounds);
}

const KernelVariants::Guarded& KernelVariants::build(std::size_t items) {
    const Compiling compiling(on_compile_);
    kernel::ProgramGuards::Variant variant = guards_->variant_for(signature().name, unproven_);
    items = std::max(std::bit_ceil(items), guarded_ ? guarded_->max_group_size : 0);
    // The checks take registers, and must not make a work-group too large for the GPU.
    ProgramSource source = *variant.source;
    const auto limits_registers = [](const std::string& option) { return option.starts_with("-cl-nv-maxrregcount"); };
    if (items > items_that_always_fit && std::ranges::none_of(source.options, limits_registers))
        source.options.push_back(fmt::format("-cl-nv-maxrregcount={}", registers_of_group / items));
    if (skips_stray_pixels) source.options.emplace_back("-DPDLB_SKIPS_STRAY_PIXELS");
    auto kernel = build_(*with_text(source, source.text), with_guards(signature(), *code_));
    return guarded_.emplace(Guarded{*code_, std::move(variant), items, std::move(kernel)});
}

LaneKernel& KernelVariants::tuned_form(const ProgramSource& source) {
    std::unique_ptr<LaneKernel>& form = tuned_forms_[source.digest];
    if (!form) {
        KernelSignature renamed = signature();
        renamed.name = kernel::ProgramVariants::name_of(signature());
        form = build_(source, renamed);
    }
    return *form;
}

const kernel::LaunchWork& KernelVariants::work_of(const kernel::KernelAnalysis& analysis, const Launch& launch) {
    if (launch != last_launch_) {
        last_work_ = kernel::launch_work(analysis, launch);
        last_launch_ = launch;
    }
    return last_work_;
}

}  // namespace pdlb::device
