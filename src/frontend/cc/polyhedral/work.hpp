#pragma once

// Estimates of how much there is to do. They choose among correct plans, and never affect correctness.

#include <string>

#include "frontend/cc/polyhedral/analysis.hpp"

namespace pdlb::cc {

/// Values near 1,000, where that lets every loop make many passes.
isl::set choose_usual_sizes(const Nest& nest);

/// A set at values of its parameters, which it then no longer has.
isl::set at_sizes(const isl::set& set, const isl::set& sizes);
/// The points of a set with no parameters: each dimension is measured halfway along those before it.
double estimate_count(isl::set set);
/// Of a set with no parameters, the coordinate nearest above the middle of a dimension.
long middle_of(const isl::set& set, unsigned dimension);

/// About how many elements an access moves by, from an instance to the one that `next` gives.
double step_of(const AnalyzedNest& nest, const Access& access, const isl::map& next);
/// One of each set of accesses that differ only by constants, and so have the same steps, with their number.
std::vector<std::pair<const Access*, int>> patterns_of(const Statement& statement);
/// Beyond this many elements, a step is to another cache line, and no longer served by its neighbours' loads.
constexpr double near_step = 8;

/// Nanoseconds for each instance on one core, if it never waits for memory or for the instance before.
double streaming_ns(const Statement& statement);
/// Likewise, in the original loop.
double instance_ns(const AnalyzedNest& nest, const Statement& statement);
/// Likewise for the whole nest: a cheap expression in its sizes, of type double.
std::string sequential_ns(const AnalyzedNest& nest);

}  // namespace pdlb::cc
