#pragma once

#include <fmt/core.h>

#include <array>

#include "io/jobfile/instance.hpp"
#include "job/profile.hpp"

namespace pdlb::io {

/// One pass through a job's steps. To the instance's names it adds the loops' variables and the buffers' elements.
class StepWalk final : public Scope {
public:
    StepWalk(const Instance& job, StepRunner& target)
        : instance(job),
          runner(target),
          launches(job.definition().steps.launch_steps),
          loop_values(job.definition().steps.loop_depth) {}

    void take(const std::vector<StepDefinition>& steps) {
        for (const StepDefinition& step : steps)
            step.needs_data&& runner.is_tracing() ? trace_wait() : step.take(*this);
    }

    Number number(Symbol symbol) const override {
        return symbol.kind == Symbol::Kind::loop ? loop_values[symbol.index] : instance.number(symbol);
    }

    const ArrayLayout& layout(std::size_t buffer) const override { return instance.layout(buffer); }
    std::size_t frames(std::size_t buffer) const override { return instance.frames(buffer); }

    Number element(std::size_t buffer, std::size_t index) const override {
        const ArrayLayout& array = layout(buffer);
        const std::size_t scalars = array.size() * array.type.width;
        if (index >= scalars) {
            throw InputError(fmt::format("{}[{}] is past the end of the buffer, which holds {} numbers",
                                         name_of(buffer), index, scalars));
        }
        std::array<std::byte, 8> scalar{};
        runner.read(buffer, array.offset_of(index), std::span(scalar).first(size_of(array.type.scalar)));
        return decode_scalar(array.type.scalar, scalar.data());
    }

    const std::string& name_of(BufferIndex buffer) const { return instance.definition().buffers[buffer].name; }

    /// Whether a loop goes on.
    bool holds(const Expression& condition, std::size_t pass) const {
        if (!condition.reads_data() || !runner.is_tracing()) return condition.evaluate(*this) != 0;
        trace_wait();
        return pass < guessed_passes;
    }

    /// Loops whose passes launch nothing must end too.
    void count_passes(Number passes, Place place) {
        passes_ += passes;
        if (passes_ <= 2 * max_steps_in_job) return;
        place.fail(fmt::format("the job's loops pass the limit of {} launches and other steps: split it into jobs",
                               max_steps_in_job));
    }

    /// The offset and the size, in bytes, of `count` elements from `at`; with no count, of all from there on.
    std::pair<std::size_t, std::size_t> part(BufferIndex buffer, const Expression& at,
                                             std::optional<std::size_t> count) const {
        const ArrayLayout& array = layout(buffer);
        const std::size_t size = array.size();
        const std::size_t first = at.count(*this);
        if (first > size || count.value_or(0) > size - first) {
            at.place().fail(fmt::format("the step takes {} elements from position {} of buffer '{}', which has only {}",
                                        count.value_or(0), first, name_of(buffer), size));
        }
        return {first * array.type.size(), count.value_or(size - first) * array.type.size()};
    }

    const Instance& instance;
    StepRunner& runner;
    std::vector<Launch> launches;     ///< One for each launch step, whose memory every pass of a loop reuses.
    std::vector<Number> loop_values;  ///< By depth.

private:
    /// It counts towards the job's time, and tells the pool that the real steps may differ from those traced.
    void trace_wait() const { runner.read(0, 0, {}); }

    Number passes_ = 0;
};

}  // namespace pdlb::io
