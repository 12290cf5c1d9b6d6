#pragma once

#include <string>

#include "kernel/analysis/launch_work.hpp"

namespace pdlb::train {

static_assert(sizeof(kernel::LaunchWork) == 76 * sizeof(double), "give each field of LaunchWork a column");

template <class Visit>
void visit_fields(const std::string& prefix, kernel::GlobalAccesses& accesses, const Visit& visit) {
    const auto visit_traffic = [&](const char* name, kernel::Traffic& traffic) {
        visit(prefix + name + ".count", traffic.count);
        visit(prefix + name + ".bytes", traffic.bytes);
    };
    visit_traffic("all", accesses.all);
    visit_traffic("same", accesses.same);
    visit_traffic("unit", accesses.unit);
    visit_traffic("strided", accesses.strided);
    visit_traffic("irregular", accesses.irregular);
    visit_traffic("outside_loops", accesses.outside_loops);
    visit_traffic("loop_invariant", accesses.loop_invariant);
    visit_traffic("loop_unit", accesses.loop_unit);
    visit_traffic("loop_strided", accesses.loop_strided);
    visit_traffic("loop_irregular", accesses.loop_irregular);
    visit(prefix + "sectors", accesses.sectors);
    visit(prefix + "cache_lines", accesses.cache_lines);
    visit(prefix + "far_lines", accesses.far_lines);
    visit(prefix + "conflict_lines", accesses.conflict_lines);
}

/// Calls `visit` with the name of each field's column, and the field.
template <class Visit>
void visit_fields(kernel::LaunchWork& work, const Visit& visit) {
    visit("work_items", work.work_items);
    visit("group_size", work.group_size);
    visit("float_ops", work.float_ops);
    visit("float_divisions", work.float_divisions);
    visit("double_ops", work.double_ops);
    visit("int_ops", work.int_ops);
    visit("int_divisions", work.int_divisions);
    visit("special_ops", work.special_ops);
    visit("branches", work.branches);
    visit("loop_iterations", work.loop_iterations);
    visit("barriers", work.barriers);
    visit("global_atomics", work.global_atomics);
    visit("local_atomics", work.local_atomics);
    visit("contended_atomics", work.contended_atomics);
    visit("local_accesses", work.local_accesses);
    visit("private_accesses", work.private_accesses);
    visit("operations", work.operations);
    visit("busiest_operations", work.busiest_operations);
    visit("active_fraction", work.active_fraction);
    visit("divergent_share", work.divergent_share);
    visit("loop_share", work.loop_share);
    visit("barrier_loop_share", work.barrier_loop_share);
    visit("chained_share", work.chained_share);
    visit("vector_share", work.vector_share);
    visit("guessed_share", work.guessed_share);
    visit("chained_ops", work.chained_ops);
    visit("local_bytes", work.local_bytes);
    visit("footprint_bytes", work.footprint_bytes);
    visit_fields("loads.", work.loads, visit);
    visit_fields("stores.", work.stores, visit);
}

}  // namespace pdlb::train
