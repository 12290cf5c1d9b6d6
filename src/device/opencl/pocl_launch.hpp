#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "device/opencl/cl.hpp"
#include "device/opencl/device.hpp"
#include "job/device_info.hpp"
#include "job/signature.hpp"
#include "job/steps.hpp"

// What launches on PoCL need.

namespace pdlb::device {

/// PoCL compiles a kernel anew for a range that is wider than 16 bits.
bool is_wide_for_pocl(const Launch& launch);
/// The kind of launch for which PoCL generates a kernel's code, in PoCL's own notation.
std::string pocl_specialization(const Launch& launch, const Extent& local);

/// The same, for a launch as it is written.
std::string pocl_specialization(const Launch& launch, const KernelSignature& kernel, const DeviceInfo& device);

/// Queues one launch, which is to wait for these events, and gives its event. Either may be null.
using EnqueueLaunch = std::function<void(const std::vector<cl::Event>* after, cl::Event* event)>;

/// Makes a launch for which PoCL may compile, tells `listener` of that, and waits for its end.
cl::Event launch_and_compile(const DeviceInfo& device, const cl::Context& context, const cl::CommandQueue& queue,
                             const EnqueueLaunch& enqueue, const CompileListener& listener);

/// PoCL 3.1 can abort when one kernel runs at two sizes at once. This lets all other launches run together.
class LaunchExclusion {
public:
    /// From before a launch is queued until it has ended.
    class Hold {
    public:
        Hold(LaunchExclusion& exclusion, const Launch& launch);
        Hold(const Hold&) = delete;
        Hold& operator=(const Hold&) = delete;
        ~Hold();

    private:
        LaunchExclusion& exclusion_;
        std::list<const Launch*>::iterator entry_;
    };

private:
    std::mutex mutex_;
    std::condition_variable ended_;
    std::list<const Launch*> running_;
};

}  // namespace pdlb::device
