#include <fmt/core.h>

#include <array>
#include <cmath>

#include "io/jobfile/instance.hpp"
#include "io/jobfile/variants.hpp"
#include "job/profile.hpp"

namespace pdlb::io {
namespace {

constexpr std::size_t max_struct_bytes = 65536;

/// One pass through a job's steps.
class StepWalk final : public Scope {
public:
    StepWalk(const Instance& instance, StepRunner& runner)
        : instance_(instance),
          runner_(runner),
          launches_(instance.definition().steps.launch_steps),
          loop_values_(instance.definition().steps.loop_depth) {}

    void take(const std::vector<StepDefinition>& steps) {
        for (const StepDefinition& step : steps) {
            if (step.needs_data && runner_.is_tracing()) {
                trace_wait();
            } else {
                std::visit([&](const auto& action) { take(action); }, step.action);
            }
        }
    }

    Number number(Symbol symbol) const override {
        return symbol.kind == Symbol::Kind::loop ? loop_values_[symbol.index] : instance_.number(symbol);
    }

    const ArrayLayout& layout(std::size_t buffer) const override { return instance_.layout(buffer); }

    Number element(std::size_t buffer, std::size_t index) const override {
        const ArrayLayout& array = layout(buffer);
        const std::size_t scalars = array.size() * array.type.width;
        if (index >= scalars) {
            throw InputError(fmt::format("{}[{}] is past the end of the buffer, which holds {} numbers",
                                         name_of(buffer), index, scalars));
        }
        std::array<std::byte, 8> scalar{};
        runner_.read(buffer, array.offset_of(index), std::span(scalar).first(size_of(array.type.scalar)));
        return decode_scalar(array.type.scalar, scalar.data());
    }

private:
    const std::string& name_of(BufferIndex buffer) const { return instance_.definition().buffers[buffer].name; }

    /// It counts towards the job's time, and tells the pool that the real steps may differ from those traced.
    void trace_wait() { runner_.read(0, 0, {}); }

    void evaluate(const std::vector<Expression>& sizes, Extent& extent) const {
        extent.dimensions = sizes.size();
        for (std::size_t axis = 0; axis < sizes.size(); ++axis) extent.sizes.at(axis) = sizes[axis].count(*this);
    }

    /// Reuses what `argument` has allocated.
    void evaluate(const ArgumentDefinition& definition, Argument& argument) const {
        using Kind = ArgumentDefinition::Kind;
        if (definition.kind == Kind::buffer) {
            argument = BufferArgument{definition.buffer};
        } else if (definition.kind == Kind::null) {
            argument = NullArgument{};
        } else if (definition.kind == Kind::sampler) {
            argument = definition.sampler;
        } else if (definition.kind == Kind::local) {
            argument = LocalArgument{definition.numbers[0].count(*this)};
        } else if (definition.kind == Kind::bytes) {
            const std::size_t bytes = layout(definition.buffer).bytes();
            if (bytes > max_struct_bytes) {
                throw InputError(fmt::format("buffer '{}' is too large to pass by value: pass a pointer to it",
                                             name_of(definition.buffer)));
            }
            runner_.read(definition.buffer, 0, argument.emplace<BytesArgument>(std::vector<std::byte>(bytes)).bytes);
        } else {
            auto* numbers = std::get_if<NumberArgument>(&argument);
            if (numbers == nullptr) numbers = &argument.emplace<NumberArgument>();
            numbers->type = definition.type;
            numbers->values.clear();
            for (const Expression& value : definition.numbers) numbers->values.push_back(value.evaluate(*this));
        }
    }

    void take(const LaunchDefinition& step) {
        Launch& launch = launches_[step.number];
        if (launch.kernel.empty()) launch.kernel = step.kernel.expand(instance_);
        evaluate(step.global, launch.global);
        evaluate(step.local, launch.local);
        evaluate(step.offset, launch.offset);
        launch.arguments.resize(step.arguments.size());
        for (std::size_t index = 0; index < step.arguments.size(); ++index) {
            evaluate(step.arguments[index], launch.arguments[index]);
        }
        runner_.launch(launch);
    }

    bool holds(const Expression& condition, std::size_t pass) {
        if (!condition.reads_data() || !runner_.is_tracing()) return condition.evaluate(*this) != 0;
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

    void take(const ForDefinition& loop) {
        const NumberRange range(loop.from, loop.to, loop.step, *this);
        if (!loop.condition) count_passes(range.size(), loop.to.place());
        for (std::size_t pass = 0; pass < range.size(); ++pass) {
            loop_values_[loop.depth] = range[pass];
            if (loop.condition) {
                if (!holds(*loop.condition, pass)) break;
                count_passes(1, loop.to.place());
            }
            take(loop.steps);
        }
    }

    void take(const WhileDefinition& loop) {
        const std::uint64_t max = loop.max.count(*this);
        for (std::size_t pass = 0; holds(loop.condition, pass); ++pass) {
            if (pass == max) {
                if (runner_.is_tracing()) return;
                loop.condition.place().fail(
                    fmt::format("the loop's condition still holds after its \"max\" of {} passes", max));
            }
            count_passes(1, loop.condition.place());
            take(loop.steps);
        }
    }

    void take(const SwapDefinition& step) { runner_.swap(step.first, step.second); }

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

    std::optional<std::size_t> count_of(const std::optional<Expression>& count) const {
        return count ? std::optional(count->count(*this)) : std::nullopt;
    }

    void take(const FillDefinition& step) {
        const auto [offset, size] = part(step.buffer, step.at, count_of(step.count));
        runner_.fill(step.buffer, offset, size, encode_element(step.value, layout(step.buffer).type, *this));
    }

    void take(const CopyDefinition& step) {
        const DataType type = layout(step.from).type;
        if (type != layout(step.to).type) {
            step.at.place().fail(fmt::format("'{}' is {} and '{}' is {}, and a copy converts nothing: use a kernel",
                                             name_of(step.from), type.name(), name_of(step.to),
                                             layout(step.to).type.name()));
        }
        const auto [start, size] = part(step.from, step.start, count_of(step.count));
        runner_.copy(step.from, start, step.to, part(step.to, step.at, size / type.size()).first, size);
    }

    const Instance& instance_;
    StepRunner& runner_;
    std::vector<Launch> launches_;
    std::vector<Number> loop_values_;
    Number passes_ = 0;
};

}  // namespace

void run_steps(const Instance& instance, StepRunner& runner) {
    StepWalk(instance, runner).take(instance.definition().steps.steps);
}

}  // namespace pdlb::io
