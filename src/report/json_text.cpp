#include "report/json_text.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace pdlb::report {

std::string json_text(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_texts(const std::vector<std::string>& texts) {
    return nlohmann::json(texts).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_real(double value) {
    return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

std::string json_value(const io::Value& value) {
    const auto number = io::number_in(value);
    if (!number || !std::isfinite(*number)) return json_text(io::format_plain_value(value));
    const auto* spelled = std::get_if<io::SpelledNumber>(&value);
    return spelled != nullptr && nlohmann::json::accept(spelled->text) ? spelled->text : format_number(*number);
}

ObjectText& ObjectText::add(std::string_view key, std::string_view value) {
    text_.append(text_.size() > 1 ? ", \"" : "\"").append(key).append("\": ").append(value);
    return *this;
}

ObjectText& ObjectText::add_escaping(std::string_view key, std::string_view value) {
    const std::string quoted = json_text(key);
    return add(std::string_view(quoted).substr(1, quoted.size() - 2), value);
}

}  // namespace pdlb::report
