#include <fmt/core.h>

#include <map>

#include "io/formats/array_file.hpp"
#include "io/jobfile/definition.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

void flatten_values(const JsonValue& json, std::size_t axis, Names& names, ListedValues& values) {
    const bool is_list = json.is(JsonValue::Kind::list);
    if (is_list != (axis < values.shape.size()) || (is_list && json.items.size() != values.shape[axis])) {
        json.place.fail(fmt::format("the values began with shape {}, and this does not fit it: give every row as many",
                                    format_shape(values.shape)));
    }
    if (!is_list) values.scalars.emplace_back(json, names);
    for (const JsonValue& item : json.items) flatten_values(item, axis + 1, names, values);
}

ListedValues read_listed_values(const JsonValue& json, Names& names) {
    ListedValues values{{json.as_list().size()}, {}, json.place};
    for (const JsonValue* list = &json; !list->items.empty() && list->items[0].is(JsonValue::Kind::list);) {
        list = list->items.data();
        values.shape.push_back(list->items.size());
    }
    flatten_values(json, 0, names, values);
    return values;
}

RandomContents read_random(const JsonValue& json, Names& names) {
    json.allow_keys({"seed", "min", "max"}, "\"random\"");
    return {expression_or(json, "seed", 0, names), expression_or(json, "min", 0, names),
            optional_expression(json, "max", names)};
}

std::optional<TextTemplate> read_dataset(const JsonValue& owner, Names& names) {
    const JsonValue* dataset = owner.find("dataset");
    return dataset != nullptr ? std::optional(TextTemplate(*dataset, names)) : std::nullopt;
}

std::optional<SliceDefinition> read_slice(const JsonValue& owner, Names& names) {
    const JsonValue* json = owner.find("slice");
    if (json == nullptr) return std::nullopt;
    if (owner.find("file") == nullptr) {
        json->key_place().fail(
            owner.find("save") == nullptr
                ? R"("slice" goes with a "file": take it out)"
                : R"("slice" is for reading a "file". Jobs cannot save into one stack, which a crash could damage: )"
                  R"(save a file for each frame, as in "out/{i}.h5")");
    }
    if (json->is(JsonValue::Kind::list) ||
        (json->is(JsonValue::Kind::text) && json->text.find(':') != std::string::npos))
        json->place.fail(R"(a slice is one index along the first extent, or a range such as {"from": 0, "to": 8})");
    if (!json->is(JsonValue::Kind::object)) return SliceDefinition{Expression(*json, names), std::nullopt, true};
    const JsonValue& range = *json;
    range.allow_keys({"from", "to"}, "\"slice\"");
    return SliceDefinition{expression_or(range, "from", 0, names), optional_expression(range, "to", names)};
}

ExpectDefinition read_expect(const JsonValue& json, Names& names) {
    json.allow_keys({"file", "dataset", "slice", "values", "rtol", "atol"}, "\"expect\"");
    const JsonValue* file = json.find("file");
    const JsonValue* values = json.find("values");
    if ((file == nullptr) == (values == nullptr)) json.place.fail(R"("expect" needs one of "file" and "values")");
    ExpectDefinition expect{{}, expression_or(json, "rtol", 0, names), expression_or(json, "atol", 0, names)};
    std::optional<SliceDefinition> slice = read_slice(json, names);
    if (file != nullptr) {
        expect.expected = FileContents{TextTemplate(*file, names), {}, read_dataset(json, names), std::move(slice)};
    } else {
        if (const JsonValue* dataset = json.find("dataset"))
            dataset->key_place().fail(R"("dataset" goes with a "file": take it out)");
        expect.expected = read_listed_values(*values, names);
    }
    return expect;
}

EncodeDefinition read_encode(const JsonValue& json, Names& names) {
    json.allow_keys({"quality", "compression", "bits", "min", "max", "complex"}, "\"encode\"");
    const auto setting = [&](std::string_view key) { return optional_expression(json, key, names); };
    EncodeDefinition encode{setting("quality"), setting("compression"), setting("bits"), setting("min"),
                            setting("max")};
    if (const JsonValue* complex = json.find("complex")) encode.complex = complex->as_boolean();
    return encode;
}

/// The member that gives the buffer's contents; null for zeros.
const JsonValue* find_contents(const JsonValue& json) {
    const JsonValue* contents = nullptr;
    for (const std::string_view key : contents_keys) {
        const JsonValue* member = json.find(key);
        if (member == nullptr) continue;
        if (contents != nullptr) {
            member->key_place().fail(
                fmt::format(R"(buffer '{}' has both "{}" and "{}": keep one)", json.key, contents->key, key));
        }
        contents = member;
    }
    return contents;
}

void read_layout_keys(const JsonValue& json, const std::string& contents, Names& names, BufferDefinition& buffer) {
    const std::string owner = fmt::format("buffer '{}'", json.key);
    if (contents != "file" && contents != "from") {
        json.need("type", owner);
        if (contents != "values") json.need("shape", owner);
    }
    if (const JsonValue* type = json.find("type")) {
        buffer.type = TextTemplate(*type, names, TextTemplate::Numbers::plain);
        if (buffer.type->is_literal()) parse_type(type->text, type->place);
    }
    if (const JsonValue* shape = json.find("shape")) {
        buffer.shape = read_expressions(*shape, names);
        if (buffer.shape->size() >= max_dimensions) {
            shape->place.fail(fmt::format("a shape has at most {} extents", max_dimensions - 1));
        }
    }
    std::optional<SliceDefinition> slice = read_slice(json, names);
    if (auto* file = std::get_if<FileContents>(&buffer.contents)) {
        file->offset = optional_expression(json, "offset", names);
        file->slice = std::move(slice);
    } else if (const JsonValue* offset = json.find("offset")) {
        offset->key_place().fail(R"("offset" goes with a "file" of raw bytes: take it out)");
    }
    if (contents == "from") buffer.contents = FromContents{TextTemplate(*json.find("from"), names)};
}

bool flag_in(const JsonValue& json, std::string_view key) {
    const JsonValue* flag = json.find(key);
    return flag != nullptr && flag->as_boolean();
}

}  // namespace

BufferDefinition read_buffer(const JsonValue& json, Names& names, std::vector<Symbol>& layout_needs,
                             std::vector<Symbol>& file_needs) {
    json.allow_keys({"type", "shape", "file", "offset", "dataset", "slice", "values", "fill", "random", "from",
                     "readonly", "save", "report", "output", "expect", "image", "encode"},
                    "a buffer");
    BufferDefinition buffer{json.key, json.key_place()};
    const JsonValue* contents = find_contents(json);
    const std::string kind = contents != nullptr ? contents->key : "";

    const auto earlier_mentions = std::ssize(names.mentions());
    const bool is_saved = json.find("save") != nullptr;
    if (kind == "file") {
        buffer.dataset = read_dataset(json, names);
        buffer.contents = FileContents{TextTemplate(*contents, names), {}, buffer.dataset, {}, is_saved};
    }
    file_needs.assign(names.mentions().begin() + earlier_mentions, names.mentions().end());
    read_layout_keys(json, kind, names, buffer);
    layout_needs.assign(names.mentions().begin() + earlier_mentions, names.mentions().end());

    if (kind != "file") buffer.dataset = read_dataset(json, names);
    if (buffer.dataset && kind != "file" && !is_saved)
        buffer.dataset->place().fail(R"("dataset" goes with a "file" or a "save": take it out)");
    if (kind == "values") buffer.contents = read_listed_values(*contents, names);
    if (kind == "fill") buffer.contents = FillContents{read_expressions(*contents, names)};
    if (kind == "random") buffer.contents = read_random(*contents, names);
    buffer.readonly = flag_in(json, "readonly");
    buffer.report = flag_in(json, "report");
    buffer.output = flag_in(json, "output");
    if (const JsonValue* expect = json.find("expect")) buffer.expect = read_expect(*expect, names);
    if (const JsonValue* image = json.find("image"))
        buffer.integer_image = image->as_choice({"normalized", "integer"}) == 1;
    if (const JsonValue* encode = json.find("encode")) buffer.encode = read_encode(*encode, names);
    if (const JsonValue* save = json.find("save")) {
        buffer.save = TextTemplate(*save, names);
        if (save->text.empty() || save->text.ends_with('/')) save->place.fail(R"("save" needs a file's name)");
        save->place.blame([&] { array_format_of(save->text); });
    }
    return buffer;
}

ArrayHints parse_type(const std::string& name, Place place) {
    constexpr std::string_view sample = "sample";
    const bool follows_depth = name.starts_with(sample);
    if (const auto type = DataType::parse(follows_depth ? "uchar" + name.substr(sample.size()) : name)) {
        return {.type = type, .follows_depth = follows_depth};
    }
    static const std::map<std::string, std::string> numpy_names{
        {"int32", "int"},        {"uint32", "uint"},       {"int64", "long"},     {"uint64", "ulong"},
        {"bool", "uchar"},       {"float32", "float"},     {"float64", "double"}, {"unsigned int", "uint"},
        {"complex64", "float2"}, {"complex128", "double2"}};
    const auto numpy = numpy_names.find(name);
    const std::string guess = numpy != numpy_names.end()
                                  ? numpy->second
                                  : nearest_name(name, {"char", "uchar", "short", "ushort", "int", "uint", "long",
                                                        "ulong", "half", "float", "double", "float4"});
    place.fail(fmt::format(R"(unknown type "{}": types have OpenCL C's names; did you mean "{}"?)", name, guess));
}

}  // namespace pdlb::io
