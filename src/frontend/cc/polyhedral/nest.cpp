#include "frontend/cc/polyhedral/nest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {

std::string own_variable_outlasts_pass(const std::string& name) {
    return fmt::format(
        "each thread has its own '{}', whose value outlasts a pass; declare that inside the loop, or use a 'reduction' "
        "clause",
        name);
}

bool Statement::may_fault() const {
    return names_in(text).contains(fault_flag);
}

bool Nest::may_fault() const {
    return std::ranges::any_of(statements, &Statement::may_fault);
}

bool Nest::has_access(std::size_t array, const std::function<bool(const Access&)>& is_wanted) const {
    return std::ranges::any_of(statements, [&](const Statement& statement) {
        return std::ranges::any_of(statement.accesses,
                                   [&](const Access& access) { return access.array == array && is_wanted(access); });
    });
}

bool Nest::has_window(std::size_t array) const {
    return has_access(array, [](const Access& access) { return access.window.has_value(); });
}

isl::set Nest::for_any_iterators(isl::set set) const {
    for (const Loop& loop : loops) set = without(set, loop.iterator);
    for (const std::string& iterator : inner_iterators) set = without(set, iterator);
    return set.coalesce();
}

std::string Nest::new_name(const std::string& preferred) {
    std::string stem;
    for (const char letter : preferred) {
        if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
            stem += letter;
        } else if (!stem.empty() && stem.back() != '_') {
            stem += '_';
        }
    }
    if (stem.empty() || std::isdigit(static_cast<unsigned char>(stem.front())) != 0) stem = "v" + stem;
    if (stem.back() == '_') stem.pop_back();
    for (int number = 1;; ++number) {
        std::string name = number == 1 ? stem + "_" : fmt::format("{}{}_", stem, number);
        if (names_.insert(name).second) return name;
    }
}

Names Nest::iterators_of(const std::vector<std::size_t>& around) const {
    Names iterators;
    for (const std::size_t loop : around) iterators.push_back(loops[loop].iterator);
    return iterators;
}

Statement Nest::new_statement(const std::vector<std::size_t>& around, const isl::set& where) {
    const std::string name = fmt::format("S{:03}", statements_made_++);
    return {name, around, compacted(where.unbind_params(tuple_of(name, iterators_of(around))))};
}

isl::set Nest::where_of(const Statement& statement, const isl::set& instances) const {
    return instances.bind(tuple_of(statement.name, iterators_of(statement.loops)));
}

const Statement& Nest::statement_of(const isl::set& instances) const {
    return *std::ranges::find(statements, name_of(instances), &Statement::name);
}

isl::union_map Nest::from_instances(const Statement& statement, const isl::set& points) const {
    return compacted(points.unbind_params_insert_domain(tuple_of(statement.name, iterators_of(statement.loops)))
                         .intersect_domain(statement.domain));
}

}  // namespace pdlb::cc
