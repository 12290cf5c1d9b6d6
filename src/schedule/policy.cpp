#include "schedule/policy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pdlb/error.hpp"
#include "support/text.hpp"

namespace pdlb::schedule {

std::vector<std::string> policy_names() {
    return {"auto", "pdlb", "suitability", "fcfs", "cpu-only", "gpu-only", "alternate", "input-size", "ratio"};
}

std::unique_ptr<Policy> make_policy(std::string_view name, const Machine& machine, std::uint64_t seed) {
    if (name == "auto") return make_auto_policy();
    if (name == "pdlb" || name == "suitability") return make_lead_policy(/*steals=*/name == "pdlb");
    if (name == "fcfs") return make_arrival_policy("");
    if (name == "alternate") return make_alternate_policy(seed);
    if (name == "input-size") return make_input_size_policy();
    if (name == "ratio") return make_ratio_policy(machine);
    if (name == "cpu-only" || name == "gpu-only") {
        const std::string kind(name.substr(0, 3));
        if (std::ranges::any_of(machine.devices, [&](const DeviceInfo& device) { return device.matches(kind); })) {
            return make_arrival_policy(kind);
        }
        throw InputError(fmt::format("policy '{}' needs a {} device, and none is in use: try 'auto'", name, kind));
    }
    throw InputError(fmt::format("unknown policy '{}': did you mean '{}'? The policies are {}", name,
                                 nearest_name(name, policy_names()), join(policy_names())));
}

}  // namespace pdlb::schedule
