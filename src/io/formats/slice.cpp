#include "io/formats/slice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pdlb/error.hpp"

namespace pdlb::io {

std::string Slice::text() const {
    if (is_index) return std::to_string(from);
    return to == INT64_MAX ? fmt::format("{} to the end", from) : fmt::format("{} to {}", from, to);
}

Frames select_frames(const Shape& whole, const std::optional<Slice>& slice) {
    const std::size_t total = whole.empty() ? 1 : whole[0];
    Frames frames{0, total, total, whole};
    if (!slice) return frames;
    if (whole.empty()) throw InputError(R"(holds one number, which has no frames: take "slice" out)");
    const auto end = std::int64_t(std::min<std::size_t>(total, INT64_MAX));
    const auto position = [end](std::int64_t given) { return given < 0 ? given + end : given; };
    const std::int64_t from =
        slice->is_index ? position(slice->from) : std::max<std::int64_t>(position(slice->from), 0);
    const std::int64_t to = slice->is_index ? end : std::min(position(slice->to), end);
    if (from < 0 || from >= to) {
        throw InputError(fmt::format("has {} frame{}, and the slice {} takes none: frames count from 0{}", total,
                                     total == 1 ? "" : "s", slice->text(),
                                     slice->is_index ? "" : R"(, and a range leaves out its "to")"));
    }
    frames.first = std::size_t(from);
    frames.count = frames.shape[0] = slice->is_index ? 1 : std::size_t(to - from);
    if (slice->is_index) frames.shape.erase(frames.shape.begin());
    return frames;
}

}  // namespace pdlb::io
