#include "support/settings.hpp"

#include <cstdlib>

namespace pdlb::inline support {

const char* EnvironmentVariable::find() const noexcept {
    return std::getenv(name);
}

std::string_view EnvironmentVariable::value() const noexcept {
    const char* text = find();
    return text != nullptr ? text : "";
}

}  // namespace pdlb::inline support
