#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pdlb/arguments.hpp"
#include "pdlb/export.hpp"
#include "pdlb/program.hpp"
#include "pdlb/range.hpp"

namespace pdlb {

class JobHandle;

namespace detail {

struct JobDraft;

/// What pdlb/opencl.hpp shows with OpenCL's own types.
using NativeCode = std::function<void(void* context, void* device, void* queue, std::span<void* const> buffers)>;

}  // namespace detail

/// Steps that run in order on one device, with their data. Building a job runs nothing: `Pool::submit` does.
///
/// One range that is named in several steps is one buffer, which goes to the device before the first step and comes
/// back after the last. A call that is wrong in itself throws InputError; what does not fit the kernel fails the job.
class PDLB_API Job {
public:
    explicit Job(const Program& program);
    /// A job with no kernels of its own, for host code and pdlb/opencl.hpp.
    Job();
    Job(Job&&) noexcept;
    Job& operator=(Job&&) noexcept;
    ~Job();

    /// For results and messages. The default is the first kernel's.
    Job& name(std::string name);
    /// Keeps the job to "cpu", "gpu" or one device's id.
    Job& device(std::string selector);
    /// The job starts only when `earlier` is done, and is skipped if that does not succeed.
    Job& after(const JobHandle& earlier);

    template <class... Arguments>
    Job& launch(std::string kernel, const Range& range, const Arguments&... arguments) {
        const std::array<Argument, sizeof...(Arguments)> list{Argument(arguments)...};
        return launch_with(std::move(kernel), range, list);
    }
    /// For arguments that are known only at run time.
    Job& launch_with(std::string kernel, const Range& range, std::span<const Argument> arguments);

    /// `count` zeros on the device.
    template <class T>
    ScratchBuffer scratch(std::size_t count) {
        return add_scratch(detail::ElementType::of<T>(), count);
    }
    /// Leaves the buffer's final contents on the device for later jobs. A job that is given the result follows this
    /// one, which must be submitted first.
    Shared keep(const ScratchBuffer& buffer);

    /// Runs `code` on a worker thread, between launches. `memory` says what it reads (`in`) and writes (`out`) of the
    /// job's ranges. If it throws, the job fails. It must not wait for other jobs.
    template <std::same_as<Memory>... Memories>
    Job& host(std::function<void()> code, const Memories&... memory) {
        return add_host_code(std::move(code), {memory...});
    }

    /// Repeats steps while `condition`, which is host code and is tested before each pass, holds. `add_steps` is
    /// called once, now, and adds the steps of one pass to this job. To need more than `max_passes` fails the job.
    template <std::same_as<Memory>... Memories>
    Job& repeat_while(std::function<bool()> condition, std::size_t max_passes, const std::function<void()>& add_steps,
                      const Memories&... memory) {
        return add_loop(std::move(condition), max_passes, add_steps, {memory...});
    }

private:
    friend class Pool;
    friend struct OpenCL;

    detail::JobDraft& draft();
    ScratchBuffer add_scratch(detail::ElementType element, std::size_t count);
    std::size_t buffer_of(const Argument& argument);
    Job& add_host_code(std::function<void()> code, const std::vector<Memory>& memory);
    Job& add_loop(std::function<bool()> condition, std::size_t max_passes, const std::function<void()>& add_steps,
                  const std::vector<Memory>& memory);
    Job& add_native_code(detail::NativeCode code, std::span<const Argument> buffers);

    std::unique_ptr<detail::JobDraft> draft_;
};

}  // namespace pdlb
