#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pdlb/arguments.hpp"
#include "pdlb/program.hpp"
#include "pdlb/range.hpp"
#include "pdlb/result.hpp"

namespace pdlb {

/// Steps that run in order on one device, with their data. Building a job runs nothing: `Pool::submit` does.
///
/// One range that is named in several steps is one buffer, which goes to the device before the first step and comes
/// back after the last. A call that is wrong in itself throws InputError, after which the job is of no more use; what
/// does not fit the kernel fails the job.
class Job {
public:
    explicit Job(const Program& program) : job_(detail::create<pdlb_job>(pdlb_job_create, program.program_.get())) {}
    /// A job with no kernels of its own, for host code and pdlb/opencl.hpp.
    Job() : job_(detail::create<pdlb_job>(pdlb_job_create, nullptr)) {}

    /// For results and messages. The default is the first kernel's.
    Job& name(const std::string& text) { return call(pdlb_job_name, text.c_str()); }
    /// Keeps the job to "cpu", "gpu" or one device's id.
    Job& device(const std::string& selector) { return call(pdlb_job_device, selector.c_str()); }
    /// An isolated pool stops the job if it runs longer, not counting the wait for a device or its compiler.
    Job& timeout(double seconds) { return call(pdlb_job_timeout, seconds); }
    /// The job starts only when `earlier` is done, and is skipped if that does not succeed.
    Job& after(const JobHandle& earlier) { return call(pdlb_job_after, earlier.native()); }

    /// Moves `object` into the job, where it lives until the job has ended: for the data of a job that is detached.
    template <class T>
    T& own(T object) {
        pdlb_job* const job = native();
        T* const held = new T(std::move(object));
        detail::check(pdlb_job_own(job, detail::delete_as<T>, held));
        return *held;
    }

    /// `count` zeros on the device.
    template <class T>
    ScratchBuffer scratch(std::size_t count) {
        ScratchBuffer buffer{};
        call(pdlb_job_scratch, detail::element_type_of<T>(), detail::count_of<T>(count), &buffer.native);
        return buffer;
    }
    /// Leaves the buffer's final contents on the device for later jobs. A job that is given the result follows this
    /// one, which must be submitted first, and updates the buffer if it writes to it and succeeds.
    Shared keep(const ScratchBuffer& buffer) {
        return Shared(detail::create<pdlb_shared>(pdlb_job_keep, native(), &buffer.native));
    }

    /// A buffer of numbers, for a kernel that takes an image2d_t. Its size must give each pixel 1, 2 or 4 channels.
    /// With `integer`, those of 8 or 16 bits are read as they are, and not as fractions.
    Argument image(const Argument& buffer, std::size_t width, std::size_t height, bool integer = false) {
        const pdlb_arg pixels = buffer.native();
        call(pdlb_job_image, &pixels, width, height, integer ? PDLB_IMAGE_INTEGER : 0);
        return buffer;
    }

    template <class... Arguments>
    Job& launch(const std::string& kernel, const Range& range, const Arguments&... arguments) {
        return launch_with(kernel, range, std::array<Argument, sizeof...(Arguments)>{Argument(arguments)...});
    }
    /// For arguments that are known only at run time.
    Job& launch_with(const std::string& kernel, const Range& range, std::span<const Argument> arguments) {
        return call(pdlb_job_launch, kernel.c_str(), &range.native_, natives(arguments).data(), arguments.size());
    }

    /// Sets every element of a buffer to a number, or repeats a vector through it.
    Job& fill(const Argument& buffer, const Argument& number) { return call_on_pair(pdlb_job_fill, buffer, number); }
    /// Copies a buffer to another of the same type and size.
    Job& copy(const Argument& from, const Argument& to) { return call_on_pair(pdlb_job_copy, from, to); }
    /// Exchanges the contents of two scratch or kept buffers of one type and size, without copying.
    Job& swap(const Argument& first, const Argument& second) { return call_on_pair(pdlb_job_swap, first, second); }

    /// Promises that the job's one launch can be cut along `dimension`, and shared among devices. Call it for each
    /// buffer that divides: the work-items at index i write only the i-th `share` numbers of it (bytes, for structs),
    /// and read only those and `halo` more shares on each side. They must write no other buffer.
    Job& split(std::size_t dimension, const Argument& buffer, std::size_t share = 1, std::size_t halo = 0) {
        const pdlb_arg divided = buffer.native();
        return call(pdlb_job_split, dimension, &divided, share, halo);
    }

    /// Runs `code` on a worker thread, between launches. `memory` says what it reads (`in`) and writes (`out`) of the
    /// job's ranges. If it throws, the job fails. It must not wait for other jobs.
    template <std::invocable Code, std::same_as<Memory>... Memories>
    Job& host(Code code, const Memories&... memory) {
        const auto run = [](void* user) {
            return detail::catching([&] {
                std::invoke(*static_cast<Code*>(user));
                return 0;
            });
        };
        const std::array<pdlb_arg, sizeof...(Memories)> list{memory.native...};
        return call(pdlb_job_host, run, &own(std::move(code)), list.data(), list.size());
    }

    /// Repeats steps while `condition`, which is host code and is tested before each pass, holds. `add_steps` is called
    /// once, now, and adds the steps of one pass to this job. The job fails if it needs more than `max_passes`.
    template <std::predicate Condition, std::invocable AddSteps, std::same_as<Memory>... Memories>
    Job& repeat_while(Condition condition, std::size_t max_passes, AddSteps add_steps, const Memories&... memory) {
        const auto test = [](void* user) {
            return detail::catching([&] { return std::invoke(*static_cast<Condition*>(user)) ? 1 : 0; });
        };
        const std::array<pdlb_arg, sizeof...(Memories)> list{memory.native...};
        call(pdlb_job_begin_while, test, &own(std::move(condition)), max_passes, list.data(), list.size());
        std::invoke(add_steps);
        return call(pdlb_job_end_while);
    }

private:
    friend class Pool;
    friend struct OpenCL;

    pdlb_job* native() const {
        if (!job_) throw InputError("this job has been submitted or moved from: make a new one");
        return job_.get();
    }

    static std::vector<pdlb_arg> natives(std::span<const Argument> arguments) {
        std::vector<pdlb_arg> list;
        list.reserve(arguments.size());
        for (const Argument& argument : arguments) list.push_back(argument.native());
        return list;
    }

    template <class Function, class... Arguments>
    Job& call(Function function, const Arguments&... arguments) {
        detail::check(function(native(), arguments...));
        return *this;
    }

    template <class Function>
    Job& call_on_pair(Function function, const Argument& first, const Argument& second) {
        const std::array pair{first.native(), second.native()};
        return call(function, &pair[0], &pair[1]);
    }

    detail::Owned<pdlb_job, pdlb_job_destroy> job_;
};

}  // namespace pdlb
