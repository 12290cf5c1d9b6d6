#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "io/jobfile/json_value.hpp"
#include "io/jobfile/names.hpp"

namespace pdlb::io {

class Instance;

/// Text in which {p} stands for a parameter, {b.type} for a buffer's type, and {{ and }} for braces.
class TextTemplate {
public:
    /// How numbers are written: a table's as they were typed; integers with no point; or as literals of C, in which a
    /// floating parameter's 2 is 2.0.
    enum class Numbers { as_typed, plain, literal };

    TextTemplate() = default;
    /// Text that is taken as it stands.
    TextTemplate(std::string literal, Place place) : literal_(std::move(literal)), place_(place) {}
    TextTemplate(const JsonValue& json, Names& names, Numbers numbers = Numbers::as_typed);

    std::string expand(const Instance& instance) const { return expand(instance, numbers_); }
    std::string expand(const Instance& instance, Numbers numbers) const;
    /// As a path, from the folder of its `origin`.
    std::filesystem::path expand_as_input(const Instance& instance) const {
        return origin(instance).folder() / expand(instance);
    }
    /// Where it was written, or else the `each` whose {path} it starts with. The two differ in a job that has a `use`.
    Place origin(const Instance& instance) const;

    bool is_literal() const { return insertions_.empty(); }
    /// The text without its parameters.
    const std::string& literal() const { return literal_; }
    Place place() const { return place_; }

private:
    std::string literal_;
    std::vector<std::pair<std::size_t, Symbol>> insertions_;  // Each with its position in `literal_`.
    Place place_;
    Numbers numbers_ = Numbers::as_typed;
};

/// Reads a list of texts, or a lone one as a list of one. Null gives none.
std::vector<TextTemplate> read_templates(const JsonValue* json, Names& names);

}  // namespace pdlb::io
