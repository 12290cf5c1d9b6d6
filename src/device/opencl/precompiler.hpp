#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "device/opencl/child_compile.hpp"

namespace pdlb::device {

/// Compiles programs for one PoCL device in other processes, at a low priority, while other devices run their jobs. It
/// knows what earlier runs have compiled in that way. Safe from any thread.
class Precompiler {
public:
    /// Some launches of one program. Once it `is_met`, they need no compile.
    struct Need {
        Specializations specializations;
        std::atomic<bool> is_met = false;
    };

    /// `on_met` is called on a thread of its own, with no lock held.
    Precompiler(DeviceInfo device, Home home, std::function<void()> on_met);
    ~Precompiler() { close(); }

    /// Null if all is compiled. If that is worth doing, `rank` orders it: the lowest goes first.
    std::shared_ptr<const Need> require(const std::shared_ptr<const ProgramSource>& source,
                                        const Specializations& specializations, std::optional<double> rank);
    /// Starts on what has been ordered.
    void start();
    /// Drops the compiles that have not started. The others go on alone, for the next run.
    void close();

private:
    struct Program {
        Specializations compiled;
        std::vector<std::shared_ptr<Need>> needs;
        std::shared_ptr<const ProgramSource> source;  // While it has an order.
        Specializations ordered;
        double rank = 0;
        std::unique_ptr<LastingCompile> compile;
    };

    Program* next_program();
    void work();

    const DeviceInfo device_;
    const Home home_;
    const std::function<void()> on_met_;
    std::mutex mutex_;
    std::condition_variable ordered_;
    std::map<Digest, Program> programs_;
    std::vector<std::thread> threads_;
    bool is_closed_ = false;
};

}  // namespace pdlb::device
