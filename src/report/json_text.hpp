#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/formats/value.hpp"

// Reports are written piece by piece: a tree of 100,000 jobs would take several times the memory of the run.

namespace pdlb::report {

/// Bytes that are not UTF-8, as a compiler or a file's name may hold, become U+FFFD.
std::string json_text(std::string_view text);
std::string json_texts(const std::vector<std::string>& texts);
std::string json_real(double value);
std::string json_value(const io::Value& value);

/// A JSON object on one line. Each `value` is JSON already.
class ObjectText {
public:
    ObjectText& add(std::string_view key, std::string_view value);
    ObjectText& add_escaping(std::string_view key, std::string_view value);
    std::string open_text() const { return text_; }
    std::string text() const { return text_ + '}'; }

private:
    std::string text_ = "{";
};

}  // namespace pdlb::report
