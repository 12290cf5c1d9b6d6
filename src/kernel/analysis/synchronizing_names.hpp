#pragma once

#include <string_view>

namespace pdlb::kernel {

/// Whether a built-in function of this name is a barrier, or a collective function, which PoCL makes of barriers.
constexpr bool is_synchronizing_name(std::string_view name) {
    if (name.starts_with("intel_")) name.remove_prefix(name.find('_') + 1);
    if (!name.starts_with("work_group_") && !name.starts_with("sub_group_")) return name == "barrier";
    name.remove_prefix(name.find("group_") + std::string_view("group_").size());
    for (const std::string_view start :
         {"barrier", "all", "any", "ballot", "broadcast", "reduce_", "scan_", "shuffle"}) {
        if (name.starts_with(start)) return true;
    }
    return false;
}

}  // namespace pdlb::kernel
