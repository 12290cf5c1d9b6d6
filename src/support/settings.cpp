#include "support/settings.hpp"

#include <cstdlib>

#include "support/digest.hpp"

namespace pdlb::inline support {

const char* EnvironmentVariable::find() const noexcept {
    return std::getenv(name);
}

std::string_view EnvironmentVariable::value() const noexcept {
    const char* text = find();
    return text != nullptr ? text : "";
}

void EnvironmentVariable::add_to(Hasher& hasher) const {
    hasher.add(find() != nullptr ? 1 : 0).add(value());
}

void add_driver_variables(Hasher& hasher) {
    for (const EnvironmentVariable variable :
         {env::ocl_icd_vendors, env::ocl_icd_filenames, env::cuda_visible_devices, env::rocr_visible_devices,
          env::pocl_devices, env::pocl_max_pthread_count, env::pocl_extra_build_flags, env::pdlb_treat_as_gpu})
        variable.add_to(hasher);
}

}  // namespace pdlb::inline support
