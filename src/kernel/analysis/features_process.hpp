#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "support/child_process.hpp"

namespace pdlb::kernel {

/// A running `pdlb-features --batch`. Safe in a process that has threads, ignores SIGCHLD or dies of SIGPIPE.
class FeaturesProcess {
public:
    /// Returns once the program has greeted us. Throws Error if it is missing, cannot start or is of another version.
    FeaturesProcess(std::string_view input, std::chrono::milliseconds timeout);

    /// Its next line of output. Throws Error if it ends or times out first.
    std::string read_line();

private:
    std::string last_words() const;

    std::chrono::milliseconds timeout_;
    Descriptor errors_;
    Descriptor output_;
    std::optional<ChildProcess> child_;
    std::string unread_;
};

}  // namespace pdlb::kernel
