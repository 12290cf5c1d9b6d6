#include "io/jobfile/delivery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>

#include "io/formats/file_source.hpp"

namespace pdlb::io {
namespace {

/// Whole pages, and whole vectors of three, of any type.
constexpr std::size_t compared_block_scalars = 65536;

bool is_close(Number result, Number expected, Scalar scalar, const Expectation& limits) {
    if (result == expected || (std::isnan(result) && std::isnan(expected))) return true;
    if (!std::isfinite(result) || !std::isfinite(expected)) return false;
    if (scalar == Scalar::f32 && result == float(expected)) return true;
    return std::fabs(result - expected) <= limits.atol + limits.rtol * std::fabs(expected);
}

std::string format_position(std::size_t position, const Shape& shape) {
    Shape indices(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) indices[axis] = position % shape[axis];
    return format_shape(indices);
}

void check_result(const std::string& name, const ArrayLayout& layout, std::span<const std::byte> result,
                  const Expectation& expectation) {
    const Scalar scalar = layout.type.scalar;
    const Scalar expected_scalar = expectation.layout.type.scalar;
    const std::size_t unit = size_of(scalar);
    const std::size_t expected_unit = size_of(expected_scalar);
    const bool padded = layout.type.width == 3;
    const std::size_t stored = result.size() / unit;
    const std::size_t block = expectation.source->reads_pieces() ? compared_block_scalars : stored;

    std::vector<std::byte> expected;
    std::size_t differing = 0;
    std::string first;
    for (std::size_t start = 0; start < stored; start += block) {
        const std::size_t end = std::min(start + block, stored);
        expected.resize((end - start) * expected_unit);
        expectation.source->read(start * expected_unit, expected);
        if (scalar == expected_scalar && std::memcmp(&result[start * unit], expected.data(), expected.size()) == 0)
            continue;
        for (std::size_t at = start; at < end; ++at) {
            if (padded && at % 4 == 3) continue;
            const std::byte* got = &result[at * unit];
            const std::byte* wanted = &expected[(at - start) * expected_unit];
            if (is_close(decode_scalar(scalar, got), decode_scalar(expected_scalar, wanted), scalar, expectation))
                continue;
            if (differing++ > 0) continue;
            first = fmt::format("{}{} is {}, not {}", name,
                                format_position(padded ? at - at / 4 : at, layout.scalar_shape()),
                                format_scalar(scalar, got), format_scalar(expected_scalar, wanted));
        }
    }
    if (differing == 0) return;
    throw Error(fmt::format("buffer '{}' differs from what was expected in {} of {} values (rtol {}, atol {}): {}",
                            name, differing, layout.size() * layout.type.width, format_number(expectation.rtol),
                            format_number(expectation.atol), first));
}

}  // namespace

void check_save(const std::string& path, std::span<const SavedArray> arrays) {
    if (const auto check = array_format_of(path).check_save) about_file(path, [&] { check(path, arrays); });
}

std::map<std::string, std::vector<SavedArray>> Delivery::files(Outputs outputs) const {
    std::map<std::string, std::vector<SavedArray>> arrays;
    for (const auto& [index, expectation, save, encoding] : buffers) {
        if (save.empty()) continue;
        SavedArray& array = arrays[save].emplace_back(SavedArray{instance->layout(index), {}, encoding});
        if (!outputs.empty()) array.memory = outputs[index];
    }
    return arrays;
}

void Delivery::operator()(Outputs outputs) const {
    const std::vector<BufferDefinition>& definitions = instance->definition().buffers;
    for (const auto& [index, expectation, save, encoding] : buffers) {
        if (expectation) check_result(definitions[index].name, instance->layout(index), outputs[index], *expectation);
    }
    std::list<AtomicFile> drafts;
    for (const auto& file : files(outputs)) {
        const std::string& path = file.first;
        check_save(path, file.second);
        about_file(path, [&] { array_format_of(path).write(drafts.emplace_back(path).file(), file.second); });
    }
    std::size_t next_reported = 0;
    for (const auto& [index, expectation, save, encoding] : buffers) {
        const auto bytes = outputs[index];
        if (definitions[index].report) (*reported)[next_reported++].bytes.assign(bytes.begin(), bytes.end());
    }
    for (AtomicFile& draft : drafts) draft.commit();
}

}  // namespace pdlb::io
