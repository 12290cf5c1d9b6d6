#pragma once

#include <functional>

namespace pdlb::device {

/// While this exists, its listener is called when a driver begins and ends a compile for one of this thread's launches.
/// The end may come on a thread of the driver's, but before the launch returns.
class CompileWatch {
public:
    using Listener = std::function<void(bool is_compiling)>;

    explicit CompileWatch(Listener listener);
    CompileWatch(const CompileWatch&) = delete;
    CompileWatch& operator=(const CompileWatch&) = delete;
    ~CompileWatch();

    /// This thread's; empty if it has none.
    static Listener listener();

private:
    Listener listener_;
};

}  // namespace pdlb::device
