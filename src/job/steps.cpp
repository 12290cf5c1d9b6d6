#include "job/steps.hpp"

#include <algorithm>
#include <cmath>

#include "support/overloaded.hpp"

namespace pdlb::inline job {

bool NumberArgument::operator==(const NumberArgument& other) const {
    const auto is_same = [](Number one, Number two) { return one == two && std::signbit(one) == std::signbit(two); };
    return std::ranges::equal(values, other.values, is_same) && type == other.type && converts == other.converts;
}

void run_step(const Step& step, StepRunner& runner) {
    std::visit(
        Overloaded{
            [&](const Launch& launch) { runner.launch(launch); },
            [&](const FillStep& fill) { runner.fill(fill.buffer, fill.offset, fill.size, fill.pattern); },
            [&](const CopyStep& copy) { runner.copy(copy.from, copy.from_offset, copy.to, copy.to_offset, copy.size); },
            [&](const SwapStep& swap) { runner.swap(swap.first, swap.second); },
            [&](const HostStep& code) { code(runner); },
        },
        step);
}

void run_steps(const Steps& steps, StepRunner& runner) {
    for (const Step& step : steps) run_step(step, runner);
}

}  // namespace pdlb::inline job
