#include "frontend/cc/polyhedral/webs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "frontend/cc/polyhedral/shapes.hpp"

namespace pdlb::cc {
namespace {

const Use* use_in(const Statement& statement, std::size_t variable) {
    const auto found = std::ranges::find(statement.uses, variable, &Use::variable);
    return found != statement.uses.end() ? &*found : nullptr;
}

/// To one copy of a variable for each iteration of the outer `depth` loops.
isl::union_map storage_of(const Nest& nest, const Statement& statement, const Use& use, std::size_t depth) {
    std::vector<unsigned> dimensions(depth);
    std::iota(dimensions.begin(), dimensions.end(), 0U);
    if (use.element_loop)
        dimensions.push_back(std::ranges::find(statement.loops, *use.element_loop) - statement.loops.begin());
    return pick(statement.domain, dimensions).set_range_tuple(nest.variables[use.variable].name);
}

std::size_t shared_depth(const Statement& one, const Statement& other) {
    return std::size_t(std::ranges::mismatch(one.loops, other.loops).in1 - one.loops.begin());
}

/// The flows to a statement, if the text shows them: a write that is sure to come earlier in the same pass, and those
/// after that. isl's general method is far slower.
std::optional<isl::union_map> evident_flows_to(const Nest& nest, const Statement& reader, std::size_t variable) {
    if (nest.variables[variable].elements > 0) return std::nullopt;
    const auto writes = [&](const Statement& statement) {
        const Use* use = use_in(statement, variable);
        return use != nullptr && use->effect.writes;
    };
    isl::union_map flows = no_relation();
    std::size_t deepest_shared = 0;  // The most loops that it shares with a write.
    for (const Statement& statement : nest.statements) {
        if (writes(statement)) deepest_shared = std::max(deepest_shared, shared_depth(statement, reader));
    }
    for (const Statement* writer = &reader; writer != nest.statements.data();) {
        --writer;
        if (!writes(*writer)) continue;
        const std::size_t depth = writer->loops.size();
        if (shared_depth(*writer, reader) != depth || depth != deepest_shared || depth < nest.variables[variable].depth)
            return std::nullopt;
        const isl::map flow = pick_first(writer->domain, depth).apply_range(pick_first(reader.domain, depth).reverse());
        if (!use_in(*writer, variable)->effect.is_certain) {
            flows = flows.unite(flow);
            continue;
        }
        return reader.domain.is_subset(flow.range()) ? std::optional(flows.unite(flow)) : std::nullopt;
    }
    return std::nullopt;
}

isl::union_map flows_of(const Nest& nest, std::size_t variable, const isl::union_map& order) {
    isl::union_map evident = no_relation();
    isl::union_map reads = no_relation();
    isl::union_map writes = no_relation();
    isl::union_map certain_writes = no_relation();
    const bool is_array = nest.variables[variable].elements > 0;
    for (const Statement& statement : nest.statements) {
        const Use* use = use_in(statement, variable);
        if (use == nullptr) continue;
        const isl::union_map storage = storage_of(nest, statement, *use, nest.variables[variable].depth);
        const auto flows = use->effect.reads ? evident_flows_to(nest, statement, variable) : no_relation();
        if (flows) evident = evident.unite(*flows);
        if (!flows) reads = reads.unite(storage);
        if (use->effect.writes) writes = writes.unite(storage);
        if (use->effect.writes && use->effect.is_certain && !is_array) certain_writes = certain_writes.unite(storage);
    }
    if (reads.is_empty()) return evident;
    return isl::union_access_info(reads)
        .set_may_source(writes)
        .set_must_source(certain_writes)
        .set_schedule_map(order)
        .compute_flow()
        .may_dependence()
        .unite(evident)
        .coalesce();
}

Access result_access(Nest& nest, const Statement& statement, std::size_t array, const isl::set& where) {
    Access access{array, {.writes = true}, where, {Index(constant(0))}};
    access.elements = elements_of(nest, statement, access);
    return access;
}

/// Where the last write is known beforehand, that write also stores the result, and so holds back no other.
void export_result(Nest& nest, std::size_t variable) {
    const Variable spec = nest.variables[variable];
    const std::size_t array = nest.arrays.size();
    nest.arrays.push_back({nest.new_name(spec.name + "result"), spec.c_text, spec.type, {}, Array::Kind::result});
    nest.arrays.back().is_unshared = spec.is_unshared;
    const std::string store = fmt::format("{}[0] = {};\n", nest.arrays.back().name, spec.name);

    Statement last = nest.new_statement({}, always());
    last.text = store;
    last.uses = {{variable, {.reads = true}}};
    last.accesses = {result_access(nest, last, array, always())};
    nest.statements.push_back(last);
    const auto is_uncertain = [&](const Statement& statement) {
        const Use* use = use_in(statement, variable);
        return use != nullptr && use->effect.writes && !use->effect.is_certain;
    };
    if (std::ranges::any_of(nest.statements, is_uncertain)) return;

    const isl::union_set last_writes =
        flows_of(nest, variable, original_order(nest)).intersect_range(isl::union_set(last.domain)).domain();
    nest.statements.pop_back();
    for (Statement& statement : nest.statements) {
        const isl::set instances = last_writes.extract_set(statement.domain.space());
        if (instances.is_empty()) continue;
        const isl::set where = nest.where_of(statement, instances);
        statement.text += fmt::format("if ({}) {}", c_text(where, nest.where_of(statement, statement.domain)), store);
        statement.accesses.push_back(result_access(nest, statement, array, where));
    }
}

void import_first_value(Nest& nest, std::size_t variable) {
    const Variable& spec = nest.variables[variable];
    nest.values.push_back({nest.new_name(spec.name + "before"), spec.c_text, spec.type});
    Statement first = nest.new_statement({}, always());
    first.text = fmt::format("{} = {};\n", spec.name, nest.values.back().name);
    first.uses = {{variable, {.writes = true}}};
    nest.statements.insert(nest.statements.begin(), first);
}

/// Drops the statements that only set variables which nothing reads, without finding any flows.
void drop_unread(Nest& nest) {
    std::set<std::size_t> read;
    for (const Statement& statement : nest.statements) {
        for (const Use& use : statement.uses) {
            if (use.effect.reads) read.insert(use.variable);
        }
    }
    std::erase_if(nest.statements, [&](const Statement& statement) {
        const auto is_needed = [&](const Use& use) { return use.effect.writes && read.contains(use.variable); };
        const auto writes = [](const Access& access) { return access.effect.writes; };
        return !statement.may_fault() && std::ranges::none_of(statement.uses, is_needed) &&
               std::ranges::none_of(statement.accesses, writes);
    });
}

/// False if it has no other instances.
bool keep_only(Statement& statement, const isl::union_set& instances) {
    const isl::set kept = instances.extract_set(statement.domain.space()).intersect(statement.domain).coalesce();
    if (statement.domain.is_subset(kept)) return false;
    statement.domain = kept;
    for (Access& access : statement.accesses) access.elements = access.elements.intersect_domain(isl::union_set(kept));
    return true;
}

/// False if every statement was needed. One that only stores a result keeps just the instance that does.
bool drop_unneeded(Nest& nest) {
    const isl::union_map order = original_order(nest);
    isl::union_set sources = no_relation().domain();
    for (std::size_t variable = 0; variable < nest.variables.size(); ++variable) {
        sources = sources.unite(flows_of(nest, variable, order).domain());
    }
    for (Statement& statement : nest.statements) {
        if (statement.may_fault() || !sources.extract_set(statement.domain.space()).is_empty()) continue;
        isl::set needed = isl::set::empty(statement.domain.space());
        for (const Access& access : statement.accesses) {
            if (!access.effect.writes) continue;
            const bool is_result = nest.arrays[access.array].kind == Array::Kind::result;
            needed = needed.unite(is_result ? access.elements.domain().extract_set(needed.space()) : statement.domain);
        }
        keep_only(statement, needed);
    }
    return std::erase_if(nest.statements, [](const Statement& statement) { return statement.domain.is_empty(); }) > 0;
}

/// Statements that flows connect, each group in the order of the text.
std::vector<std::vector<std::size_t>> connected_users(const Nest& nest, std::size_t variable,
                                                      const isl::union_map& flows) {
    std::vector<std::size_t> group(nest.statements.size());
    if (nest.variables[variable].elements == 0) std::iota(group.begin(), group.end(), 0);
    for (const isl::map& flow : maps_of(flows)) {
        const std::size_t from = group[&nest.statement_of(flow.domain()) - nest.statements.data()];
        const std::size_t to = group[&nest.statement_of(flow.range()) - nest.statements.data()];
        std::ranges::replace(group, from, to);
    }
    std::map<std::size_t, std::vector<std::size_t>> members;
    for (std::size_t statement = 0; statement < group.size(); ++statement) {
        if (use_in(nest.statements[statement], variable) != nullptr) members[group[statement]].push_back(statement);
    }
    std::vector<std::vector<std::size_t>> groups;
    groups.reserve(members.size());
    for (auto& entry : members) groups.push_back(std::move(entry.second));
    return groups;
}

/// How many outer loops the web's values never cross an iteration of.
std::size_t private_depth(const Nest& nest, const Web& web) {
    const std::vector<std::size_t>& first = nest.statements[web.statements.front()].loops;
    const std::vector<std::size_t>& last = nest.statements[web.statements.back()].loops;
    for (auto depth = std::size_t(std::ranges::mismatch(first, last).in1 - first.begin());; --depth) {
        isl::union_map outer = no_relation();
        for (const std::size_t member : web.statements)
            outer = outer.unite(pick_first(nest.statements[member].domain, depth));
        if (depth == 0 || web.flows.is_subset(alike_under(outer))) return depth;
    }
}

/// The flows through an array, as a web. None if something reads what it held before the nest.
std::optional<Web> web_of_array(const Nest& nest, std::size_t array) {
    Web web;
    isl::union_map certain_writes = no_relation();
    for (const Statement& statement : nest.statements) {
        for (const Access& access : statement.accesses) {
            if (access.array != array) continue;
            if (access.window || access.atomic != 0) return std::nullopt;
            web.statements.push_back(std::size_t(&statement - nest.statements.data()));
            if (access.effect.reads) web.reads = web.reads.unite(access.elements);
            if (access.effect.writes) web.writes = web.writes.unite(access.elements);
            if (access.effect.writes && access.effect.is_certain)
                certain_writes = certain_writes.unite(access.elements);
        }
    }
    if (web.reads.is_empty() || certain_writes.is_empty()) return std::nullopt;
    const isl::union_flow flow = isl::union_access_info(web.reads)
                                     .set_may_source(web.writes)
                                     .set_must_source(certain_writes)
                                     .set_schedule_map(original_order(nest))
                                     .compute_flow();
    web.flows = flow.may_dependence().coalesce();
    return flow.may_no_source().is_empty() ? std::optional(web) : std::nullopt;
}

}  // namespace

void privatize_arrays(Nest& nest) {
    for (std::size_t index = 0; index < nest.arrays.size(); ++index) {
        const Array array = nest.arrays[index];
        const std::optional<Web> web = array.temporary_elements > 0 ? web_of_array(nest, index) : std::nullopt;
        const std::size_t depth = web ? private_depth(nest, *web) : 0;
        if (depth == 0) continue;
        nest.variables.push_back({array.name, "", array.type, array.temporary_elements, depth});
        nest.arrays[index].name = nest.new_name(array.name);  // No text names it, so it is left out.
        for (Statement& statement : nest.statements) {
            Use use{nest.variables.size() - 1};
            for (const Access& access : statement.accesses) {
                use.effect.reads = use.effect.reads || (access.array == index && access.effect.reads);
                use.effect.writes = use.effect.writes || (access.array == index && access.effect.writes);
            }
            if (std::erase_if(statement.accesses, [&](const Access& access) { return access.array == index; }) > 0)
                statement.uses.push_back(use);
        }
    }
}

isl::union_map original_order(const Nest& nest) {
    std::size_t deepest = 0;
    for (const Statement& statement : nest.statements) deepest = std::max(deepest, statement.loops.size());
    std::map<std::size_t, int> first_in_loop;
    isl::union_map order = no_relation();
    int position = 0;
    for (const Statement& statement : nest.statements) {
        isl_map* time = isl_map_add_dims(isl_map_from_domain(statement.domain.copy()), isl_dim_out, 2 * deepest + 1);
        unsigned dimension = 0;
        for (const std::size_t loop : statement.loops) {
            time = isl_map_fix_si(time, isl_dim_out, dimension, first_in_loop.emplace(loop, position).first->second);
            time = (nest.loops[loop].descends ? isl_map_oppose : isl_map_equate)(time, isl_dim_in, int(dimension / 2),
                                                                                 isl_dim_out, int(dimension + 1));
            dimension += 2;
        }
        time = isl_map_fix_si(time, isl_dim_out, dimension, position++);
        while (++dimension <= 2 * deepest) time = isl_map_fix_si(time, isl_dim_out, dimension, 0);
        order = order.unite(isl::manage(time));
    }
    return order;
}

void connect_variables(Nest& nest) {
    for (std::size_t variable = 0; variable < nest.variables.size(); ++variable) {
        if (nest.variables[variable].is_read_later) export_result(nest, variable);
        if (!nest.variables[variable].c_text.empty()) import_first_value(nest, variable);
    }
    drop_unread(nest);
    while (drop_unneeded(nest)) {
    }
}

bool drop_unused_passes(Nest& nest, const std::vector<Web>& webs) {
    bool has_dropped = false;
    for (const Web& web : webs) {
        const auto is_result = [&](const Access& access) {
            return nest.arrays[access.array].kind == Array::Kind::result;
        };
        const auto serves_only_web = [&](const Statement& statement) {
            const auto writes_array = [&](const Access& access) { return access.effect.writes && !is_result(access); };
            const auto writes_other = [&](const Use& use) { return use.effect.writes && use.variable != web.variable; };
            return !statement.may_fault() && std::ranges::none_of(statement.accesses, writes_array) &&
                   std::ranges::none_of(statement.uses, writes_other);
        };
        const auto is_member_serving = [&](std::size_t member) { return serves_only_web(nest.statements[member]); };
        if (web.depth == 0 || !nest.variables[web.variable].is_read_later ||
            !std::ranges::all_of(web.statements, is_member_serving))
            continue;
        isl::union_map passes = no_relation();
        isl::union_set results = no_relation().domain();
        for (const std::size_t member : web.statements) {
            passes = passes.unite(pick_first(nest.statements[member].domain, web.depth));
            for (const Access& access : nest.statements[member].accesses) {
                if (access.effect.writes) results = results.unite(access.elements.domain());
            }
        }
        const isl::union_set needed = passes.intersect_range(results.apply(passes)).domain();
        for (const std::size_t member : web.statements) has_dropped |= keep_only(nest.statements[member], needed);
    }
    if (!has_dropped) return false;
    // A term is needed only where its sum is.
    for (std::size_t variable = 0; variable < nest.variables.size(); ++variable) {
        if (!nest.variables[variable].is_term) continue;
        const isl::union_set needed = flows_of(nest, variable, original_order(nest)).domain();
        for (Statement& statement : nest.statements) {
            const Use* use = use_in(statement, variable);
            const auto writes = [](const auto& each) { return each.effect.writes; };
            if (use != nullptr && use->effect.writes && std::ranges::count_if(statement.uses, writes) == 1 &&
                std::ranges::none_of(statement.accesses, writes) && !statement.may_fault())
                keep_only(statement, needed);
        }
    }
    std::erase_if(nest.statements, [](const Statement& statement) { return statement.domain.is_empty(); });
    return true;
}

std::vector<Web> find_webs(Nest& nest) {
    const isl::union_map order = original_order(nest);
    std::vector<Web> webs;
    for (std::size_t variable = 0; variable < nest.variables.size(); ++variable) {
        const Variable& spec = nest.variables[variable];
        const isl::union_map flows = flows_of(nest, variable, order);
        bool is_first = true;
        for (const std::vector<std::size_t>& members : connected_users(nest, variable, flows)) {
            Web web{variable, std::exchange(is_first, false) ? spec.name : nest.new_name(spec.name), members};
            for (const std::size_t member : members) {
                web.flows = web.flows.unite(flows.intersect_domain(isl::union_set(nest.statements[member].domain)));
            }
            web.depth = spec.elements > 0 ? spec.depth : private_depth(nest, web);
            for (const std::size_t member : members) {
                const Use& use = *use_in(nest.statements[member], variable);
                const isl::union_map storage = storage_of(nest, nest.statements[member], use, web.depth);
                if (use.effect.reads) web.reads = web.reads.unite(storage);
                if (use.effect.writes) web.writes = web.writes.unite(storage);
            }
            webs.push_back(web);
        }
    }
    return webs;
}

}  // namespace pdlb::cc
