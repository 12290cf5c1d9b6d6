#include "runtime/local_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace pdlb::runtime {

std::string explain_refusals(const std::vector<std::string>& refusals, const std::vector<DeviceInfo>& devices) {
    std::vector<std::string> lines;
    for (auto reason = refusals.begin(); reason != refusals.end(); ++reason) {
        if (reason->empty() || std::find(refusals.begin(), reason, *reason) != reason) continue;
        std::vector<std::string> ids;
        for (std::size_t device = 0; device < devices.size(); ++device) {
            if (refusals[device] == *reason) ids.push_back(devices[device].id);
        }
        lines.push_back(fmt::format("on {}: {}", join(ids), *reason));
    }
    return lines.size() == 1 ? lines.front() : "no device can take the job:\n" + join(lines, "\n");
}

}  // namespace pdlb::runtime
