#include "io/jobfile/text_template.hpp"

#include <fmt/core.h>

#include <cctype>

#include "io/jobfile/instance.hpp"
#include "io/jobfile/limits.hpp"

namespace pdlb::io {
namespace {

/// Whether `value` is an integer and no part of a longer token, as it is in float{n}, {n}u and {n}.5. A suffix f is
/// none.
bool is_whole_integer(std::string_view before, std::string_view value, char after) {
    const auto joins = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '.'; };
    return !value.empty() && value.find_first_not_of("-0123456789") == std::string_view::npos &&
           (before.empty() || !joins(before.back())) && (!joins(after) || after == 'f' || after == 'F');
}

}  // namespace

TextTemplate::TextTemplate(const JsonValue& json, Names& names, Numbers numbers)
    : place_(json.place), numbers_(numbers) {
    std::size_t open_braces = 0;  // Those that stand alone, as in {1, 2}, and whose closing braces are not doubled.
    for (std::string_view rest = json.as_text(); !rest.empty();) {
        const std::size_t length = rest.starts_with('{') ? name_length(rest.substr(1)) : 0;
        if (length == 0) {
            const bool doubled = rest.starts_with("{{") || (rest.starts_with("}}") && open_braces == 0);
            if (!doubled && rest[0] == '{') ++open_braces;
            if (rest[0] == '}' && open_braces > 0) --open_braces;
            literal_ += rest[0];
            rest.remove_prefix(doubled ? 2 : 1);
            continue;
        }
        const std::string_view name = rest.substr(1, length);
        if (constexpr std::string_view type = ".type}"; rest.substr(length + 1).starts_with(type)) {
            insertions_.emplace_back(literal_.size(), Symbol{Symbol::Kind::buffer, names.mention_buffer(name, place_)});
            rest.remove_prefix(length + 1 + type.size());
            continue;
        }
        if (rest.substr(length + 1, 1) != "}") {
            place_.fail(
                fmt::format("in \"{}\": only a parameter's name can stand in braces: give an expression a "
                            "name in \"params\", or write {{{{ for a brace",
                            json.text));
        }
        const Symbol symbol =
            numbers != Numbers::as_typed ? names.mention(name, place_) : names.mention_as_text(name, place_);
        if (symbol.kind != Symbol::Kind::parameter) {
            place_.fail(fmt::format("in \"{}\": '{}' is not a parameter, so it cannot stand in text", json.text, name));
        }
        insertions_.emplace_back(literal_.size(), symbol);
        rest.remove_prefix(length + 2);
    }
}

std::string TextTemplate::expand(const Instance& instance, Numbers numbers) const {
    std::string text;
    std::size_t copied = 0;
    const auto format = numbers == Numbers::as_typed ? format_value : format_plain_value;
    for (const auto& [position, symbol] : insertions_) {
        text.append(literal_, copied, position - copied);
        const bool is_type = symbol.kind == Symbol::Kind::buffer;
        const std::string value =
            is_type ? instance.layout(symbol.index).type.name() : format(instance.value(symbol.index));
        const bool needs_point = numbers == Numbers::literal && !is_type &&
                                 instance.definition().parameters[symbol.index].is_floating &&
                                 is_whole_integer(text, value, literal_[position]);
        text += needs_point ? value + ".0" : value;
        copied = position;
        if (text.size() > max_text_bytes)
            place_.fail(fmt::format("the text passes the limit of {} bytes", max_text_bytes));
    }
    return text.append(literal_, copied);
}

Place TextTemplate::origin(const Instance& instance) const {
    const JobDefinition& definition = instance.definition();
    if (definition.each.empty() || insertions_.empty()) return place_;
    const auto& [position, symbol] = insertions_.front();
    const bool is_match = position == 0 && symbol.kind == Symbol::Kind::parameter &&
                          definition.parameters[symbol.index].name == each_parameters[0] &&
                          !definition.parameters[symbol.index].value;
    return is_match ? definition.each[0].place() : place_;
}

std::vector<TextTemplate> read_templates(const JsonValue* json, Names& names) {
    std::vector<TextTemplate> templates;
    if (json == nullptr) return templates;
    for (const JsonValue& item : json->one_or_many()) templates.emplace_back(item, names);
    return templates;
}

}  // namespace pdlb::io
