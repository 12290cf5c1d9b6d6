#include <algorithm>

#include "io/jobfile/definition.hpp"

namespace pdlb::io {

SplitDefinition read_split(const JsonValue& json, Names& names) {
    json.allow_keys({"dimension", "buffers"}, "a split");
    const std::optional<Expression> dimension = optional_expression(json, "dimension", names);
    const JsonValue& buffers = json.need("buffers", "a split");
    const bool has_details = buffers.is(JsonValue::Kind::object);
    std::vector<std::tuple<BufferIndex, Expression, Expression>> divided;
    for (const JsonValue& item : has_details ? std::span(buffers.items) : buffers.one_or_many()) {
        if (has_details) item.allow_keys({"rows", "halo"}, "a buffer that divides");
        const auto detail = [&](std::string_view key, Number absent) {
            return has_details ? expression_or(item, key, absent, names) : Expression(absent, item.place);
        };
        const BufferIndex buffer = has_details ? names.mention_buffer(item.key, item.key_place())
                                               : names.mention_buffer(item.as_text(), item.place);
        divided.push_back({buffer, detail("rows", 1), detail("halo", 0)});
    }
    return [dimension, divided](const Scope& scope) {
        Split split{count_of(dimension, scope)};
        for (const auto& [buffer, rows, halo] : divided) {
            const ArrayLayout& layout = scope.layout(buffer);
            const std::size_t all_rows = layout.shape.empty() ? 1 : layout.shape.front();
            const std::size_t share = rows.count(scope);
            if (share == 0) rows.place().fail(R"("rows" must be 1 or more)");
            if (layout.bytes() == 0) continue;
            const std::size_t halo_rows = std::min<std::size_t>(halo.count(scope), all_rows);
            const std::size_t taken = std::min(share, all_rows);
            split.buffers.push_back({buffer, layout.bytes() / all_rows * taken, (halo_rows + taken - 1) / taken});
        }
        return split;
    };
}

}  // namespace pdlb::io
