#pragma once

// What isl's C++ interface lacks. Its objects throw when a null one is copied, so members are always given a value.

#include <isl/cpp.h>

#include <optional>
#include <string>
#include <vector>

namespace pdlb::cc {

using Names = std::vector<std::string>;

isl::ctx isl_context();

// Over parameters alone. Sizes, and iterators that are held fixed, are parameters.

isl::set always();
isl::set never();
isl::pw_aff constant(long value);
isl::pw_aff parameter(const std::string& name);
std::optional<long> constant_value(const isl::pw_aff& value);
bool is_piecewise_constant(const isl::pw_aff& value);
bool involves(const isl::pw_aff& value, const std::string& name);
bool involves(const isl::set& set, const std::string& name);
isl::set without(isl::set set, const std::string& name);
/// The same points, in fewer pieces and without the parameters that they do not depend on.
isl::set compacted(const isl::set& set);
isl::map compacted(const isl::map& map);
/// Turns parameters into the dimensions of a tuple, or the reverse.
isl::multi_id tuple_of(const std::string& name, const Names& parameters);
/// The nameless points whose coordinates are from `origins[d]` up to `origins[d] + sizes[d]`.
isl::set box_at(const std::vector<isl::pw_aff>& origins, const std::vector<long>& sizes);

// Over tuples.

isl::union_map no_relation();
std::vector<isl::set> sets_of(const isl::union_set& sets);
std::vector<isl::map> maps_of(const isl::union_map& maps);
std::string name_of(const isl::set& set);
unsigned rank_of(const isl::set& set);
/// From each point to a nameless tuple of some of its coordinates.
isl::map pick(const isl::set& set, const std::vector<unsigned>& dimensions);
isl::map pick_first(const isl::set& set, std::size_t count);
/// A map with only some coordinates of its images.
isl::union_map picked(const isl::union_map& map, const std::vector<unsigned>& dimensions);
/// Of one dimension, wherever the set has points.
isl::pw_aff lowest(const isl::set& set, unsigned dimension);
isl::pw_aff highest(const isl::set& set, unsigned dimension);
/// With its gaps filled in.
isl::set without_strides(const isl::set& set);
long stride_of(const isl::set& set, unsigned dimension);
/// The parameters for which there are points.
isl::set where_any(const isl::union_set& sets);
/// The range of a map whose images are all nameless tuples of one rank.
isl::set images_of(const isl::union_map& map);
/// A map to one dimension, with its values negated.
isl::union_map negated(const isl::union_map& map);
/// Whether a map to one dimension is single-valued. isl's own test can take minutes where there are strides.
bool is_function(const isl::union_map& map);
/// The pairs with the same image.
isl::union_map alike_under(const isl::union_map& map);
isl::union_map joined(const isl::union_map& left, const isl::union_map& right);
isl::union_map among(const isl::union_map& relation, const isl::union_set& from, const isl::union_set& to);
/// What a relation holds for any value of these parameters.
isl::union_map for_any(isl::union_map relation, const Names& parameters);

}  // namespace pdlb::cc
