#include "polyhedral/translation.hpp"

#include <algorithm>

#include "polyhedral/work.hpp"

namespace pdlb::core {
namespace {

constexpr unsigned long nest_operations = 30'000'000;

/// Whether its size is fixed, and so small that even the test for a larger one would slow it.
bool is_always_tiny(const AnalyzedNest& nest) {
    constexpr double fewest_instances = 1000;
    double instances = 0;
    for (const Statement& statement : nest.statements) {
        const isl::set any_size = statement.domain.project_out_all_params();
        if (isl_set_is_bounded(any_size.get()) != isl_bool_true) return false;
        instances += estimate_count(any_size);
    }
    return instances < fewest_instances;
}

}  // namespace

void within_quota(const std::function<void()>& work) {
    try {
        const IslQuota quota(nest_operations);
        work();
    } catch (const isl::exception_quota&) {
        throw Unfit("its bounds and subscripts are too intricate to analyse");
    } catch (const isl::exception& error) {
        throw Unfit(std::string("isl could not analyse it: ") + error.what());
    }
}

PlannedNest::PlannedNest(const std::vector<Nest>& forms) {
    for (std::size_t form = 0; form < forms.size(); ++form) {
        within_quota([&] {
            const AnalyzedNest nest(forms[form]);
            if (form == 0 && is_always_tiny(nest)) throw Unfit("it is too small to gain");
            const StoredPlan plan = plan_with_storage(nest);
            if (!plan.has_parallel_launch() || (nest_ && plan.cost_ns >= 0.8 * plan_.cost_ns)) return;
            nest_.emplace(nest);
            plan_ = plan;
            form_ = form;
        });
    }
    if (!nest_) throw Unfit(std::string(no_parallel_work));
}

std::pair<NestCode, CallSite> PlannedNest::write(const NestSetting& setting) const {
    std::pair<NestCode, CallSite> code;
    within_quota([&] { code = {write_nest(*nest_, plan_, setting), write_call_site(*nest_, plan_, setting.symbol)}; });
    return code;
}

}  // namespace pdlb::core
