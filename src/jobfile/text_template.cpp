#include "jobfile/text_template.hpp"

#include <fmt/core.h>

#include "jobfile/instance.hpp"
#include "jobfile/limits.hpp"

namespace pdlb::core {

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
            numbers == Numbers::plain ? names.mention(name, place_) : names.mention_as_text(name, place_);
        if (symbol.kind != Symbol::Kind::parameter) {
            place_.fail(fmt::format("in \"{}\": '{}' is not a parameter, so it cannot stand in text", json.text, name));
        }
        insertions_.emplace_back(literal_.size(), symbol);
        rest.remove_prefix(length + 2);
    }
}

std::string TextTemplate::expand(const Instance& instance) const {
    std::string text;
    std::size_t copied = 0;
    const auto format = numbers_ == Numbers::plain ? format_plain_value : format_value;
    for (const auto& [position, symbol] : insertions_) {
        text.append(literal_, copied, position - copied);
        text += symbol.kind == Symbol::Kind::buffer ? instance.layout(symbol.index).type.name()
                                                    : format(instance.value(symbol.index));
        copied = position;
        if (text.size() > max_text_bytes)
            place_.fail(fmt::format("the text passes the limit of {} bytes", max_text_bytes));
    }
    return text.append(literal_, copied);
}

std::vector<TextTemplate> read_templates(const JsonValue* json, Names& names) {
    std::vector<TextTemplate> templates;
    if (json == nullptr) return templates;
    for (const JsonValue& item : json->one_or_many()) templates.emplace_back(item, names);
    return templates;
}

}  // namespace pdlb::core
