#pragma once

// Keeps drivers from what belongs to the compiled program, whose process they share.

#include <csignal>

namespace pdlb::core {

/// Threads that start meanwhile keep the mask, so that the program's signals stay with its own threads.
class SignalsBlocked {
public:
    SignalsBlocked();
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked();

private:
    sigset_t earlier_{};
};

/// While any exists, `rand` and `random` have another state. Some drivers' LLVM seeds them to name its temporary files.
class RandomStateKept {
public:
    RandomStateKept();
    RandomStateKept(const RandomStateKept&) = delete;
    RandomStateKept& operator=(const RandomStateKept&) = delete;
    ~RandomStateKept();
};

}  // namespace pdlb::core
