#pragma once

#include "kernel/analysis/static_features.hpp"

namespace llvm {
class Function;
}

namespace pdlb::kernel {

/// Takes unoptimised IR. A function that is called from several places counts once.
StaticFeatures count_static_features(llvm::Function& kernel);

}  // namespace pdlb::kernel
