
#include <algorithm>

#include "io/jobfile/definition.hpp"
#include "io/jobfile/instance.hpp"

namespace pdlb::io {

SplitDefinition read_split(const JsonValue& json, Names& names) {
    json.allow_keys({"dimension", "buffers"}, "a split");
    SplitDefinition split;
    if (const JsonValue* dimension = json.find("dimension")) split.dimension = Expression(*dimension, names);
    const JsonValue& buffers = json.need("buffers", "a split");
    const bool has_details = buffers.is(JsonValue::Kind::object);
    for (const JsonValue& item : has_details ? std::span(buffers.items) : buffers.one_or_many()) {
        if (has_details) item.allow_keys({"rows", "halo"}, "a buffer that divides");
        const auto detail = [&](std::string_view key, Number absent) {
            const JsonValue* given = has_details ? item.find(key) : nullptr;
            return given != nullptr ? Expression(*given, names) : Expression(absent, item.place);
        };
        const BufferIndex buffer = has_details ? names.mention_buffer(item.key, item.key_place())
                                               : names.mention_buffer(item.as_text(), item.place);
        split.buffers.push_back({buffer, detail("rows", 1), detail("halo", 0)});
    }
    return split;
}

Split split_of(const Instance& instance) {
    const SplitDefinition& definition = *instance.definition().split;
    Split split;
    if (definition.dimension) split.dimension = definition.dimension->count(instance);
    for (const auto& [buffer, rows, halo] : definition.buffers) {
        const ArrayLayout& layout = instance.layout(buffer);
        const std::size_t all_rows = layout.shape.empty() ? 1 : layout.shape.front();
        const std::size_t share = rows.count(instance);
        if (share == 0) rows.place().fail(R"("rows" must be 1 or more)");
        if (layout.bytes() == 0) continue;
        const std::size_t halo_rows = std::min<std::size_t>(halo.count(instance), all_rows);
        const std::size_t taken = std::min(share, all_rows);
        split.buffers.push_back({buffer, layout.bytes() / all_rows * taken, (halo_rows + taken - 1) / taken});
    }
    return split;
}

}  // namespace pdlb::io
