#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace pdlb::core {

/// A running `pdlb-features --batch`. Safe in a process that has threads, ignores SIGCHLD or dies of SIGPIPE.
class FeaturesProcess {
public:
    /// Returns once the program has greeted us. Throws Error if it is missing, cannot start or is of another version.
    FeaturesProcess(std::string_view input, std::chrono::milliseconds patience);

    /// Its next line of output. Throws Error if it ends, or runs out of patience, before that.
    std::string read_line();

private:
    /// Ends and reaps the process when it goes.
    struct Child {
        pid_t id = 0;
        bool ended = false;  ///< Its id may be another process's by now, if SIGCHLD is ignored.

        Child() = default;
        Child(const Child&) = delete;
        Child& operator=(const Child&) = delete;
        ~Child();
    };

    std::string last_words() const;

    std::chrono::milliseconds patience_;
    Descriptor errors_;
    Descriptor output_;
    Child child_;
    std::string unread_;
};

}  // namespace pdlb::core
