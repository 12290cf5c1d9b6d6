#pragma once

#include "support/digest.hpp"
#include "support/settings.hpp"

namespace pdlb::inline support {

/// An empty value differs from none.
inline void add_variable(Hasher& hasher, EnvironmentVariable variable) {
    hasher.add(variable.find() != nullptr ? 1 : 0).add(variable.value());
}

/// Adds the variables that decide which devices a process finds.
inline void add_driver_variables(Hasher& hasher) {
    for (const EnvironmentVariable variable :
         {env::ocl_icd_vendors, env::ocl_icd_filenames, env::cuda_visible_devices, env::rocr_visible_devices,
          env::pocl_devices, env::pocl_max_pthread_count, env::pocl_extra_build_flags, env::pdlb_treat_as_gpu})
        add_variable(hasher, variable);
}

}  // namespace pdlb::inline support
