#pragma once

#include <stdexcept>

#include "pdlb/export.hpp"

namespace pdlb {

/// The base of everything that pdlb throws.
class PDLB_API Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A call, an option or a file is wrong. The message names the place and the fix.
class PDLB_API InputError : public Error {
public:
    using Error::Error;
};

}  // namespace pdlb
