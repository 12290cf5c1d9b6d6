#pragma once

#include "job/struct_layout.hpp"
#include "pdlb/pdlb.h"

namespace pdlb::api {

/// The layout that pdlb_struct_type gave this number to, or null. Safe from any thread.
const StructLayout* layout_of(pdlb_type type);

}  // namespace pdlb::api
