#include "frontend/cc/polyhedral/analysis.hpp"

#include <fmt/core.h>

#include "frontend/cc/polyhedral/shapes.hpp"
#include "frontend/cc/polyhedral/work.hpp"

namespace pdlb::cc {
namespace {

isl::union_map conflicts(const isl::union_map& reads, const isl::union_map& writes) {
    const isl::union_map one_way = writes.apply_range(reads.unite(writes).coalesce().reverse());
    return one_way.unite(one_way.reverse()).detect_equalities().coalesce();
}

}  // namespace

AnalyzedNest::AnalyzedNest(const Nest& found) : Nest(found) {
    for (const Loop& loop : loops) invalid = without(invalid, loop.iterator);
    for (const std::string& iterator : inner_iterators) invalid = without(invalid, iterator);
    invalid = invalid.coalesce();
    if (always().is_subset(invalid)) throw Unfit("its integer arithmetic wraps round, or a loop never ends");

    std::erase_if(statements, [](const Statement& statement) { return statement.domain.is_empty(); });
    shape_arrays(*this);
    connect_variables(*this);
    if (statements.empty()) throw Unfit("nothing uses its results");
    webs = find_webs(*this);
    order = original_order(*this);
    usual_sizes = choose_usual_sizes(*this);

    isl::union_map shared = no_relation();
    for (const Web& web : webs) shared = shared.unite(conflicts(web.reads, web.writes));
    for (std::size_t array = 0; array < arrays.size(); ++array) {
        const std::optional<isl::set> reach = reach_of(array);
        if (reach && isl_set_is_bounded(reach->get()) != isl_bool_true) {
            throw Unfit(fmt::format("how far it goes in '{}' depends on the data", arrays[array].c_text));
        }
        shared = shared.unite(conflicts(accesses_to(array, &Effect::reads), accesses_to(array, &Effect::writes)));
    }
    dependences = isl::manage(isl_union_map_lex_lt_at_multi_union_pw_aff(shared.release(),
                                                                         order.as_multi_union_pw_aff().release()))
                      .coalesce();
}

isl::union_map AnalyzedNest::accesses_to(std::size_t array, const std::function<bool(const Effect&)>& is_wanted) const {
    isl::union_map wanted = no_relation();
    for (const Statement& statement : statements) {
        for (const Access& access : statement.accesses) {
            if (access.array == array && is_wanted(access.effect)) wanted = wanted.unite(access.elements);
        }
    }
    return wanted.coalesce();
}

std::optional<isl::set> AnalyzedNest::reach_of(std::size_t array) const {
    const isl::union_map all = accesses_to(array, [](const Effect&) { return true; });
    return all.is_empty() ? std::nullopt : std::optional(images_of(all));
}

}  // namespace pdlb::cc
