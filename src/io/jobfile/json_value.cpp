#include "io/jobfile/json_value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "io/formats/value.hpp"
#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

using JsonKind = JsonValue::Kind;

/// Lets the tree's builder see how far the parser has read, which nlohmann::json does not expose.
struct TrackedIterator {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    const char** cursor;

    reference operator*() const { return **cursor; }
    TrackedIterator& operator++() {
        ++*cursor;
        return *this;
    }
    bool operator==(const TrackedIterator& other) const { return *cursor == *other.cursor; }
};

std::vector<const JsonValue*> sorted_by_key(const JsonValue& object) {
    std::vector<const JsonValue*> members;
    members.reserve(object.items.size());
    for (const JsonValue& member : object.items) members.push_back(&member);
    std::sort(members.begin(), members.end(), [](const JsonValue* one, const JsonValue* other) {
        return std::tie(one->key, one->key_offset) < std::tie(other->key, other->key_offset);
    });
    return members;
}

std::string_view syntax_advice(std::string_view before, std::string_view from) {
    if (from.starts_with('}') || from.starts_with(']')) {
        if (before.find(',') != std::string_view::npos) return ": take out the comma before it";
    }
    if (from.starts_with('\'') || from.starts_with("“")) return ": write text between straight double quotes";
    if (from.starts_with('#')) return ": start a comment with //";
    if (from.starts_with("NaN") || from.starts_with("Infinity") || from.starts_with("-Infinity")) {
        return R"(: write "nan", "inf" or "-inf", with the quotes)";
    }
    return "";
}

/// Takes nlohmann::json's SAX events.
class JsonBuilder {
public:
    JsonBuilder(Place start, bool outline)
        : document_(*start.document),
          cursor_(document_.text.data() + start.offset),
          token_end_(start.offset),
          outline_(outline) {}

    JsonValue parse() {
        const char* end = document_.text.data() + document_.text.size();
        nlohmann::json::sax_parse(TrackedIterator{&cursor_}, TrackedIterator{&end}, this,
                                  nlohmann::json::input_format_t::json, outline_, true);
        return std::move(root_);
    }

    bool null() { return add(JsonKind::null); }
    bool boolean(bool value) { return add(JsonKind::boolean, value ? 1 : 0); }
    bool number_integer(std::int64_t value) { return add(JsonKind::number, value); }
    bool number_unsigned(std::uint64_t value) { return add(JsonKind::number, value); }
    bool number_float(double value, const std::string& text) {
        return add(JsonKind::number, parse_number(text).value_or(value), text);
    }
    bool string(std::string& text) {
        if (text.find('\0') != std::string::npos) next_token().fail("text cannot hold a NUL character");
        return add(JsonKind::text, 0, text);
    }
    static bool binary(nlohmann::json::binary_t&) { return false; }
    bool start_object(std::size_t) { return open(JsonKind::object); }
    bool start_array(std::size_t) { return open(JsonKind::list); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }
    bool key(std::string& name) {
        if (keeping()) {
            key_ = name;
            key_offset_ = next_token().offset;
        }
        return end_token();
    }
    bool parse_error(std::size_t, const std::string&, const nlohmann::json::exception& error) const {
        const Place place = next_token();
        const std::string_view text = document_.text;
        std::string_view reason = error.what();
        const std::size_t dash = reason.find(" - ");
        reason.remove_prefix(dash != std::string_view::npos ? dash + 3 : reason.find(']') + 2);
        const std::string_view advice =
            document_.stream_line > 0 && place.offset == text.size()
                ? ": write each job on one line, as jq -c does, or give a job file by its name"
                : syntax_advice(text.substr(token_end_, place.offset - token_end_), text.substr(place.offset));
        place.fail(fmt::format("this is not valid JSON ({}){}",
                               reason.substr(0, reason.find("; last read")).substr(0, 200), advice));
    }

private:
    bool keeping() const { return !outline_ || depth_ <= (root_.is(JsonKind::object) ? 2U : 1U); }

    /// Where the token after the last event's begins.
    Place next_token() const {
        const std::string_view text = document_.text;
        std::size_t at = token_end_;
        while ((at = text.find_first_not_of(" \t\r\n,:", at)) != std::string_view::npos && text[at] == '/') {
            const bool block = text.substr(at).starts_with("/*");
            const std::size_t end = block ? text.find("*/", at + 2) : text.find_first_of("\r\n", at);
            if (end == std::string_view::npos) break;
            at = end + (block ? 2 : 1);
        }
        return {&document_, std::min(at, text.size())};
    }

    bool end_token() {
        token_end_ = std::size_t(cursor_ - document_.text.data());
        return true;
    }

    bool add(JsonKind kind, Number number = 0, const std::string& text = {}) {
        if (keeping()) {
            if (++kept_ > max_json_values_in_job) {
                next_token().fail(
                    fmt::format("this passes the limit of {} values: put data in a .npy file, and make "
                                "many jobs with \"sweep\"",
                                max_json_values_in_job));
            }
            JsonValue& value = open_.empty() ? root_ : open_.back()->items.emplace_back();
            value = {kind, next_token(), std::exchange(key_, {}), key_offset_, number, text, {}};
            if (kind == JsonKind::list || kind == JsonKind::object) open_.push_back(&value);
        }
        end_token();
        if (kind == JsonKind::number) --token_end_;  // The parser has read one past it.
        return true;
    }

    bool open(JsonKind kind) {
        if (depth_ == max_json_depth) {
            next_token().fail(fmt::format("lists and objects nest deeper than the limit of {}", max_json_depth));
        }
        add(kind);
        ++depth_;
        return true;
    }

    bool close() {
        if (open_.size() == depth_--) {
            if (open_.back()->is(JsonKind::object)) refuse_repeated_keys(*open_.back());
            open_.pop_back();
        }
        return end_token();
    }

    static void refuse_repeated_keys(const JsonValue& object) {
        const auto members = sorted_by_key(object);
        const auto first = std::ranges::adjacent_find(members, {}, &JsonValue::key);
        if (first == members.end()) return;
        first[1]->key_place().fail(fmt::format("the key \"{}\" is repeated from {}: keep one of them", (*first)->key,
                                               (*first)->key_place().text()));
    }

    const Document& document_;
    const char* cursor_;
    std::size_t token_end_;
    bool outline_;
    JsonValue root_;
    std::vector<JsonValue*> open_;
    std::size_t depth_ = 0;
    std::size_t kept_ = 0;
    std::string key_;
    std::size_t key_offset_ = 0;
};

}  // namespace

void JsonValue::fail_as_not(std::string_view wanted) const {
    constexpr std::array found{"null", "true or false", "a number", "text", "a list", "an object"};
    place.fail(fmt::format("{} must be {}, not {}", key.empty() ? "this" : '"' + key + '"', wanted,
                           found.at(std::size_t(kind))));
}

bool JsonValue::as_boolean() const {
    if (!is(Kind::boolean)) fail_as_not("true or false");
    return number != 0;
}

const std::string& JsonValue::as_text() const {
    if (!is(Kind::text)) fail_as_not("text in quotes");
    return text;
}

std::size_t JsonValue::as_choice(const std::vector<std::string>& choices) const {
    const auto found = std::ranges::find(choices, as_text());
    if (found == choices.end()) {
        place.fail(fmt::format(R"(unknown {} "{}": did you mean "{}"? The choices are {})", key, text,
                               nearest_name(text, choices), join(choices)));
    }
    return std::size_t(found - choices.begin());
}

const std::vector<JsonValue>& JsonValue::as_list() const {
    if (!is(Kind::list)) fail_as_not("a list, [...]");
    return items;
}

const std::vector<JsonValue>& JsonValue::as_object() const {
    if (!is(Kind::object)) fail_as_not("an object, {...}");
    return items;
}

std::span<const JsonValue> JsonValue::one_or_many() const {
    return is(Kind::list) ? std::span(items) : std::span(this, 1);
}

const JsonValue* JsonValue::find(std::string_view name) const {
    for (const JsonValue& member : as_object()) {
        if (member.key == name) return member.is(Kind::null) ? nullptr : &member;
    }
    return nullptr;
}

const JsonValue& JsonValue::need(std::string_view name, std::string_view owner) const {
    if (const JsonValue* member = find(name)) return *member;
    place.fail(fmt::format("{} needs \"{}\": add it", owner, name));
}

void JsonValue::allow_keys(std::initializer_list<std::string_view> known, std::string_view owner) const {
    for (const JsonValue& member : as_object()) {
        if (std::find(known.begin(), known.end(), member.key) != known.end()) continue;
        member.key_place().fail(fmt::format("unknown key \"{}\" in {}: did you mean \"{}\"? A note goes after //",
                                            member.key, owner, nearest_name(member.key, {known.begin(), known.end()})));
    }
}

void JsonValue::hash(Hasher& hasher) const {
    hasher.add(std::uint64_t(kind)).add(is(Kind::text) ? text : format_number(number)).add(items.size());
    if (is(Kind::object)) {
        for (const JsonValue* member : sorted_by_key(*this)) member->hash(hasher.add(member->key));
    } else {
        for (const JsonValue& item : items) item.hash(hasher);
    }
}

JsonValue parse_json_at(Place start) {
    return JsonBuilder(start, false).parse();
}

JsonValue parse_json_outline(const Document& document) {
    return JsonBuilder({&document, 0}, true).parse();
}

}  // namespace pdlb::io
