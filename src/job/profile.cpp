#include "job/profile.hpp"

#include <algorithm>
#include <limits>

#include "job/step_checks.hpp"

namespace pdlb::inline job {
namespace {

constexpr std::size_t max_samples = 16;

/// Sizes that no device could hold must not wrap round into ones that it can.
void add_saturating(std::size_t& sum, std::size_t amount) {
    if (__builtin_add_overflow(sum, amount, &sum)) sum = std::numeric_limits<std::size_t>::max();
}

class Tracer final : public StepRunner {
public:
    Tracer(const JobSpec& job, JobProfile& profile) : checks_(job), job_(job), profile_(profile) {
        for (BufferIndex index = 0; index < job.buffers.size(); ++index) {
            const auto* borrowed = std::get_if<Borrowed>(&job.buffers[index].contents);
            if (borrowed != nullptr && borrowed->is_overwritten) {
                profile_.overwrites.push_back({index});
            } else if (borrowed != nullptr && !borrowed->input) {
                unused_outputs_.push_back(index);
            }
        }
    }

    void launch(const Launch& launch) override {
        if (!checks_.launch(launch)) return;
        ++profile_.launches;
        ++profile_.steps;
        const auto found = std::ranges::find(profile_.kernels, launch.kernel, &KernelUse::kernel);
        KernelUse& use =
            found != profile_.kernels.end() ? *found : profile_.kernels.emplace_back(KernelUse{launch.kernel});
        use.add(launch);
        note_bindings(use, launch);
        for (const auto& [position, buffer] : use.bindings) {
            if (is_first_use(buffer) && use.launches == 1)
                profile_.overwrites.push_back({buffer, std::size_t(&use - profile_.kernels.data())});
        }
    }
    void fill(BufferIndex buffer, std::size_t offset, std::size_t size, std::span<const std::byte>) override {
        checks_.write(buffer, offset, size);
        note_write(buffer, size);
        add_saturating(profile_.filled, size);
        ++profile_.steps;
    }
    void copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
              std::size_t size) override {
        checks_.copy(from, from_offset, to, to_offset, size);
        is_first_use(from);
        note_write(to, size);
        add_saturating(profile_.filled, size);
        ++profile_.steps;
    }
    void swap(BufferIndex first, BufferIndex second) override {
        checks_.swap(first, second);
        is_first_use(first);
        is_first_use(second);
        ++profile_.swaps;
    }
    void read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) override {
        checks_.read(buffer, offset, out.size());
        ++profile_.waits;
    }
    void write(BufferIndex buffer, std::size_t offset, std::span<const std::byte> in) override {
        checks_.write(buffer, offset, in.size());
        note_write(buffer, in.size());
        ++profile_.waits;
    }
    void call(const std::function<void(const NativeHandles&)>&) override { ++profile_.waits; }
    bool is_tracing() const override { return true; }

private:
    /// Notes a use of a buffer. True if it is an output, nothing has used it before, and the real steps surely get
    /// here.
    bool is_first_use(BufferIndex buffer) { return std::erase(unused_outputs_, buffer) > 0 && profile_.waits == 0; }

    void note_write(BufferIndex buffer, std::size_t size) {
        if (is_first_use(buffer) && size == job_.buffers[buffer].bytes) profile_.overwrites.push_back({buffer});
    }

    static void note_bindings(KernelUse& use, const Launch& launch) {
        for (std::size_t position = 0; position < launch.arguments.size(); ++position) {
            const auto* argument = std::get_if<BufferArgument>(&launch.arguments[position]);
            if (argument == nullptr) continue;
            const std::pair binding(position, argument->buffer);
            if (std::ranges::find(use.bindings, binding) == use.bindings.end()) use.bindings.push_back(binding);
        }
    }

    StepChecks checks_;
    const JobSpec& job_;
    JobProfile& profile_;
    std::vector<BufferIndex> unused_outputs_;
};

void count_buffer(const BufferSpec& buffer, bool is_overwritten, JobProfile& profile) {
    const auto count_if = [&](bool condition, std::size_t& sum) { add_saturating(sum, condition ? buffer.bytes : 0); };
    const auto* borrowed = std::get_if<Borrowed>(&buffer.contents);
    count_if(true, profile.memory);
    count_if(borrowed != nullptr && !is_overwritten, profile.borrowed_in);
    count_if(borrowed != nullptr && borrowed->output, profile.borrowed_out);
    count_if(std::holds_alternative<std::shared_ptr<const Source>>(buffer.contents), profile.loaded);
    count_if(std::holds_alternative<std::shared_ptr<SharedData>>(buffer.contents), profile.shared);
    count_if(std::holds_alternative<Filled>(buffer.contents), profile.filled);
    count_if(buffer.delivered, profile.delivered);
    if (const auto source = buffer.source()) profile.coding_s += source->decoding_s();
    profile.largest_buffer = std::max(profile.largest_buffer, buffer.bytes);
}

}  // namespace

/// Keeps every launch whose number is a multiple of the stride, which doubles whenever the samples overflow.
void KernelUse::add(const Launch& launch) {
    const std::size_t number = launches++;
    std::size_t stride = 1;
    while (number >= stride * max_samples) stride *= 2;
    if (number % stride != 0) return;
    if (samples.size() == max_samples) {
        for (std::size_t kept = 1; kept < max_samples / 2; ++kept) {
            samples[kept] = std::move(samples[2 * kept]);
        }
        samples.resize(max_samples / 2);
    }
    samples.push_back(launch);
}

bool JobProfile::overwrites_all_of(BufferIndex buffer) const {
    const auto found = std::ranges::find(overwrites, buffer, &Overwrite::buffer);
    return found != overwrites.end() && !found->if_by_kernel;
}

JobProfile trace_steps(const JobSpec& job) {
    JobProfile profile{.coding_s = job.encoding_s};
    Tracer trace(job, profile);
    run_steps(job.steps, trace);
    for (BufferIndex index = 0; index < job.buffers.size(); ++index)
        count_buffer(job.buffers[index], profile.overwrites_all_of(index), profile);
    profile.steps += profile.swaps + profile.waits;
    return profile;
}

}  // namespace pdlb::inline job
