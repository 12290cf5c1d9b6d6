#include "frontend/cc/polyhedral/translation.hpp"

#include <fmt/core.h>

#include <cmath>

#include "frontend/cc/polyhedral/time_limit.hpp"
#include "frontend/cc/polyhedral/work.hpp"

namespace pdlb::cc {
namespace {

/// Whether its size is fixed, and so small that even the test for a larger one would slow it.
bool is_always_tiny(const AnalyzedNest& nest, bool follows) {
    const double fewest_instances = follows ? 32 : 1000;
    double instances = 0;
    for (const Statement& statement : nest.statements) {
        const isl::set any_size = statement.domain.project_out_all_params();
        if (statement.operations.has_loop || isl_set_is_bounded(any_size.get()) != isl_bool_true) return false;
        instances += estimate_count(any_size);
    }
    return instances < fewest_instances;
}

/// The part of all the work that is left to launches of one work-item.
double serial_share(const AnalyzedNest& nest, const Plan& plan) {
    double all = 1;
    double serial = 0;
    for_each_step(plan.steps, [&](const Step& step, const Names&) {
        if (!step.is_launch()) return;
        for (const isl::set& part : sets_of(step.values.domain())) {
            const double ns =
                estimate_count(at_sizes(part, nest.usual_sizes)) * instance_ns(nest, nest.statement_of(part));
            all += ns;
            serial += step.rank() == 0 && !nest.statement_of(part).joins_parts ? ns : 0;
        }
    });
    return serial / all;
}

/// Why a launch of one work-item is so, if it has writes that the data might make collide.
std::optional<Unfit> serial_scatter_in(const AnalyzedNest& nest, const Plan& plan) {
    std::optional<Unfit> found;
    for_each_step(plan.steps, [&](const Step& step, const Names&) {
        if (!step.is_launch() || step.rank() > 0) return;
        for (const isl::set& part : sets_of(step.values.domain())) {
            for (const Access& access : nest.statement_of(part).accesses) {
                if (!access.is_scatter || found) continue;
                found.emplace(fmt::format("where it writes '{}' depends on data, or is not affine; if passes never "
                                          "collide, add '#pragma omp parallel for' and -fopenmp",
                                          nest.arrays[access.array].c_text),
                              access.line);
            }
        }
    });
    return found;
}

}  // namespace

PlannedNest::PlannedNest(const std::vector<Nest>& forms, bool follows) {
    constexpr double harmless_share = 1e-4;  // One work-item of a GPU is that much slower than all.
    constexpr double hopeless_share = 0.6;
    double least_share = HUGE_VAL;
    std::optional<Unfit> scatter;
    for (std::size_t form = 0; form < forms.size() && least_share > harmless_share; ++form) {
        const auto consider = [&] {
            std::optional<AnalyzedNest> later;
            const AnalyzedNest& nest = (form == 0 ? first_ : later).emplace(forms[form]);
            if (form == 0 && is_always_tiny(nest, follows)) throw Unfit(std::string(too_small));
            const StoredPlan plan = plan_with_storage(nest);
            if (std::optional<Unfit> found = serial_scatter_in(nest, plan)) {
                scatter = std::move(found);
                return;
            }
            const double share = serial_share(nest, plan);
            if (!plan.has_parallel_launch() || share > least_share / 2) return;
            least_share = share;
            nest_.emplace(nest);
            plan_ = plan;
            form_ = form;
        };
        try {
            with_time_limit(consider);
        } catch (const Unfit&) {
            if (form == 0) throw;  // The others are only improvements.
        }
    }
    // Its call site would only stop the host's compiler from inlining it, as with a function that gives a distance.
    if (nest_ && least_share > hopeless_share)
        throw Unfit("in most of its work, each pass needs the result of an earlier one");
    if (!nest_) throw scatter.value_or(Unfit(std::string(no_parallel_work)));
}

bool PlannedNest::has_thin_loop() const {
    constexpr double handful = 16;
    bool is_found = false;
    with_time_limit([&] {
        for_each_step(plan_.steps, [&](const Step& step, const Names&) {
            if (!step.is_launch()) return;
            for (const isl::set& part : sets_of(step.values.domain())) {
                if (!nest_->statement_of(part).operations.has_loop) continue;
                const isl::set items = images_of(step.values.intersect_domain(isl::union_set(part)));
                is_found =
                    is_found || step.rank() == 0 || estimate_count(at_sizes(items, nest_->usual_sizes)) < handful;
            }
        });
    });
    return is_found;
}

NestCode PlannedNest::write(const NestSetting& setting) const {
    NestCode code;
    with_time_limit([&] { code = write_nest(*nest_, plan_, first_->sizes.in_c(sequential_ns(*first_)), setting); });
    return code;
}

}  // namespace pdlb::cc
