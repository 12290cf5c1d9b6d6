#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "frontend/cc/polyhedral/sets.hpp"
#include "job/data_type.hpp"

namespace pdlb::cc {

/// An expression of C or OpenCL C in longs, right wherever `context` holds. It may call `arithmetic_functions`.
std::string c_text(const isl::pw_aff& value, const isl::set& context = always());
std::string c_text(const isl::set& condition, const isl::set& context = always());
std::string c_text(const isl::ast_expr& expression);
/// Their definitions, each after `qualifiers`.
std::string arithmetic_functions(std::string_view qualifiers);

/// In parentheses, unless it is one name or number.
std::string grouped(const std::string& expression);
/// The position of an element. `extents` has one entry fewer than `subscripts`.
std::string flat_position(const Names& subscripts, const Names& extents);

std::set<std::string> names_in(std::string_view code);
std::string with_names_replaced(std::string_view code, const std::map<std::string, std::string>& replacements);
std::string indented(std::string_view lines);
/// `head { lines }`, over several lines.
std::string block_of(const std::string& head, std::string_view lines);
/// A string literal of C. Each line gets one of its own.
std::string c_string(std::string_view text);

std::string opencl_type(Scalar scalar);
std::string c_type(Scalar scalar);

}  // namespace pdlb::cc
