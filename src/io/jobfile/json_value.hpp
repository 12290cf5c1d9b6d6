#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/jobfile/document.hpp"
#include "job/data_type.hpp"
#include "support/digest.hpp"

namespace pdlb::io {

/// JSON that knows where it was written. The `as_` functions fail at that place if the kind is another.
struct JsonValue {
    enum class Kind { null, boolean, number, text, list, object };

    Kind kind = Kind::null;
    Place place;
    std::string key;  ///< If it is a member of an object.
    std::size_t key_offset = 0;
    Number number = 0;
    std::string text;              ///< Also a number with a point or an exponent, as it was written.
    std::vector<JsonValue> items;  ///< Of a list or an object, in order.

    bool is(Kind other) const { return kind == other; }
    Place key_place() const { return {place.document, key_offset}; }

    bool as_boolean() const;
    const std::string& as_text() const;
    /// The position of its text among `choices`.
    std::size_t as_choice(const std::vector<std::string>& choices) const;
    const std::vector<JsonValue>& as_list() const;
    const std::vector<JsonValue>& as_object() const;
    /// A list's items, or any other value as a list of one.
    std::span<const JsonValue> one_or_many() const;

    /// Null if the member is absent or is `null`.
    const JsonValue* find(std::string_view name) const;
    /// `owner` is what this object is, as in "a launch".
    const JsonValue& need(std::string_view name, std::string_view owner) const;
    void allow_keys(std::initializer_list<std::string_view> known, std::string_view owner) const;
    [[noreturn]] void fail_as_not(std::string_view wanted) const;

    /// Leaves out the places, and the order of an object's members.
    void hash(Hasher& hasher) const;
};

/// Parses the list or object that starts at `start`.
JsonValue parse_json_at(Place start);

/// Checks a whole document's syntax, and keeps only its top: the items of a list, or an object's members and their
/// items. Deeper lists and objects are left empty, for `parse_json_at`.
JsonValue parse_json_outline(const Document& document);

}  // namespace pdlb::io
