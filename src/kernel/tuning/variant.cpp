#include "kernel/tuning/variant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "kernel/rewrite/wrapper.hpp"

namespace pdlb::kernel {
namespace {

/// Whether the device's compiler rounds alike in every form of the kernel. What NVIDIA's and PoCL's do is known.
bool rounds_alike(const Rounding& rounding, const DeviceInfo& device) {
    if (!rounding.has_floats) return true;
    if (rounding.has_latent_constants) return false;
    if (device.platform == pocl_platform) return !rounding.has_approximations;
    return device.is_nvidia() && !rounding.has_loose_products;
}

}  // namespace

Freedom freedom_of(const KernelAnalysis& kernel, const DeviceInfo& device) {
    const KernelSignature& signature = kernel.signature;
    const TuningFacts& facts = kernel.tuning;
    if (!facts.is_order_free) return {};
    // A CPU's driver compiles anew for each work-group, and PoCL has faults around barriers.
    const bool runs_on_cpu = device.kind == DeviceKind::cpu || device.platform == pocl_platform;
    const bool may_recompile = rounds_alike(facts.rounding, device) && !(runs_on_cpu && signature.sees_group);
    const bool may_wrap = may_recompile && can_wrap(signature);
    const auto is_about_range = [](const std::string& name) {
        return name == "get_global_id" || name == "get_global_size";
    };

    Freedom freedom;
    freedom.regroups = !signature.sees_group && signature.required_local[0] == 0 && (may_recompile || !runs_on_cpu);
    freedom.restricts = may_wrap && facts.may_restrict && signature.is_callable;
    freedom.specializes = may_wrap && !facts.specializable.empty();
    freedom.coarsens = freedom.restricts && freedom.regroups && signature.private_bytes == 0 &&
                       signature.work_item_functions &&
                       std::ranges::all_of(*signature.work_item_functions, is_about_range);
    return freedom;
}

std::optional<std::pair<Extent, Extent>> sizes_for(const Variant& variant, const Launch& launch) {
    Extent global = launch.global;
    if (const auto [restricts, specializes, axis, factor, unrolls] = variant.code; factor > 1) {
        if (launch.has_offset() || axis >= global.dimensions || global.sizes.at(axis) % factor != 0)
            return std::nullopt;
        global.sizes.at(axis) /= factor;
    }
    const Extent local = variant.group[0] != 0 ? Extent{variant.group, global.dimensions} : launch.local;
    for (std::size_t axis = 0; axis < 3; ++axis) {
        const std::size_t size = local.sizes.at(axis);
        if (size == 0 || global.sizes.at(axis) % size != 0) return std::nullopt;
    }
    return std::pair(global, local);
}

std::vector<std::string> describe(const Variant& variant, const Constants& constants, const KernelSignature& kernel,
                                  std::size_t dimensions) {
    std::vector<std::string> changes;
    if (variant.code.restricts) changes.emplace_back("restrict");
    if (variant.code.specializes) {
        std::vector<std::string> names;
        for (const auto& [position, bits] : constants) names.push_back(kernel.parameters[position].name);
        changes.push_back(fmt::format("constant {}", fmt::join(names, " ")));
    }
    if (variant.code.unrolls) changes.emplace_back("unrolled");
    if (variant.code.factor > 1)
        changes.push_back(fmt::format("coarsened by {} in dimension {}", variant.code.factor, variant.code.axis));
    if (variant.group[0] != 0)
        changes.push_back(fmt::format("work-group [{}]", fmt::join(std::span(variant.group).first(dimensions), ", ")));
    return changes;
}

}  // namespace pdlb::kernel
