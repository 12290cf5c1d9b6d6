#pragma once

#include <functional>
#include <utility>
#include <vector>

namespace pdlb::runtime {

/// Surrounds the callbacks that one thread makes for several jobs in a row. They can leave work for its end, and so
/// share one write of all their messages.
class CallbackRound {
public:
    CallbackRound() : outer_(std::exchange(current(), this)) {}
    CallbackRound(const CallbackRound&) = delete;
    CallbackRound& operator=(const CallbackRound&) = delete;
    ~CallbackRound() {
        current() = outer_;
        for (const auto& work : deferred_) work();
    }

    /// `work` must not throw. It is done at once if this thread is in no round.
    static void at_end(std::function<void()> work) {
        if (current() == nullptr) return work();
        current()->deferred_.push_back(std::move(work));
    }

private:
    static CallbackRound*& current() {
        thread_local CallbackRound* round = nullptr;
        return round;
    }

    CallbackRound* outer_;
    std::vector<std::function<void()>> deferred_;
};

}  // namespace pdlb::runtime
