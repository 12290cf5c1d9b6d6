#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "jobfile/json_value.hpp"
#include "jobfile/names.hpp"

namespace pdlb::core {

class Instance;

/// Text in which {p} stands for a parameter, and {{ and }} for braces.
class TextTemplate {
public:
    TextTemplate() = default;
    /// Text that is taken as it stands.
    TextTemplate(std::string literal, Place place) : literal_(std::move(literal)), place_(place) {}
    TextTemplate(const JsonValue& json, Names& names);

    std::string expand(const Instance& instance) const;
    /// As a path, from the folder of the file in which it was written.
    std::filesystem::path expand_as_input(const Instance& instance) const { return place_.folder() / expand(instance); }

    bool is_literal() const { return insertions_.empty(); }
    /// The text without its parameters.
    const std::string& literal() const { return literal_; }
    Place place() const { return place_; }

private:
    std::string literal_;
    std::vector<std::pair<std::size_t, std::uint32_t>> insertions_;  // A position in `literal_`, and a parameter.
    Place place_;
};

/// Reads a list of texts, or a lone one as a list of one. Null gives none.
std::vector<TextTemplate> read_templates(const JsonValue* json, Names& names);

}  // namespace pdlb::core
