#include "worker/platform/calls.hpp"

#include <algorithm>
#include <bit>

#include "support/overloaded.hpp"

namespace pdlb::worker::platform {
namespace {

constexpr std::size_t max_pattern_bytes = 128;
constexpr std::uint64_t max_pixel_bytes = 16;

/// It is not empty, and its bytes can be counted whatever its pixels are.
bool is_sound(const Triple& region) {
    std::uint64_t bytes = max_pixel_bytes;
    return std::ranges::all_of(
        region, [&](std::uint64_t extent) { return extent > 0 && !__builtin_mul_overflow(bytes, extent, &bytes); });
}

bool is_sound(const Launch& launch) {
    if (launch.dimensions < 1 || launch.dimensions > 3) return false;
    for (std::size_t axis = 0; axis < 3; ++axis) {
        const std::uint64_t global = launch.global.at(axis);
        const std::uint64_t local = launch.local ? launch.local->at(axis) : 1;
        if (global == 0 || local == 0 || global % local != 0 || launch.offset.at(axis) > UINT64_MAX - global)
            return false;
        if (axis >= launch.dimensions && (global != 1 || launch.offset.at(axis) != 0)) return false;
    }
    return true;
}

bool is_sound(const Build& build) {
    for (std::size_t position = 0; position < build.steps.size(); ++position) {
        const BuildStep& step = build.steps[position];
        if (step.kind > BuildStep::Kind::link || (step.kind == BuildStep::Kind::link) == step.inputs.empty())
            return false;
        if (std::ranges::any_of(step.inputs, [&](std::uint32_t input) { return input >= position; })) return false;
    }
    return !build.steps.empty();
}

bool is_sound(const Command& command) {
    return std::visit(
        Overloaded{[](const Marker&) { return true; }, [](const Transfer& it) { return is_sound(it.region); },
                   [](const Copy& it) { return is_sound(it.region); },
                   [](const Fill& it) {
                       return is_sound(it.region) && std::has_single_bit(it.pattern.size()) &&
                              it.pattern.size() <= max_pattern_bytes;
                   },
                   [](const Launch& it) { return is_sound(it); }},
        command.work);
}

}  // namespace

std::optional<std::uint64_t> Layout::end_of(const Triple& region) const {
    std::uint64_t rows = 0;
    std::uint64_t slices = 0;
    std::uint64_t end = 0;
    if (std::ranges::count(region, 0U) > 0 || __builtin_mul_overflow(region[1] - 1, row_pitch, &rows) ||
        __builtin_mul_overflow(region[2] - 1, slice_pitch, &slices) || __builtin_add_overflow(start, rows, &end) ||
        __builtin_add_overflow(end, slices, &end) || __builtin_add_overflow(end, region[0], &end))
        return std::nullopt;
    return end;
}

void encode_message(const Call& call, std::string& bytes) {
    WireWriter{bytes}(call);
}

void decode_message(std::string_view bytes, Call& call) {
    WireReader{bytes}(call);
    const Overloaded check{[](const Command& it) { return is_sound(it); },
                           [](const CreateBuffer& it) { return it.size > 0; },
                           [](const CreateImage& it) {
                               return is_sound(it.size) && it.pixel_bytes > 0 && it.pixel_bytes <= max_pixel_bytes;
                           },
                           [](const Build& it) { return is_sound(it); },
                           [](const Query& it) { return it.subject <= Query::Subject::argument_size; },
                           [](const auto&) { return true; }};
    if (!std::visit(check, call)) throw Error("a message is damaged");
}

void encode_message(const Answer& answer, std::string& bytes) {
    WireWriter{bytes}(answer);
}

void decode_message(std::string_view bytes, Answer& answer) {
    WireReader{bytes}(answer);
}

}  // namespace pdlb::worker::platform
