#include "frontend/cc/polyhedral/shapes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

using Product = Index::Product;

Product quotient(const Product& whole, const Product& part) {
    Product rest;
    std::ranges::set_difference(whole, part, std::inserter(rest, rest.end()));
    return rest;
}

long coefficient_of(const isl::aff& affine, int parameter) {
    return isl::manage(isl_aff_get_coefficient_val(affine.get(), isl_dim_param, parameter)).num_si();
}

/// Zero for zero, which every number divides.
long common_divisor(const isl::pw_aff& value) {
    long divisor = 0;
    value.foreach_piece([&](const isl::set&, const isl::multi_aff& piece) {
        const isl::aff affine = piece.at(0);
        divisor = affine.involves_locals() ? 1 : std::gcd(divisor, affine.constant_val().num_si());
        for (int position = 0; position < isl_aff_dim(affine.get(), isl_dim_param); ++position) {
            divisor = std::gcd(divisor, coefficient_of(affine, position));
        }
    });
    return divisor;
}

/// How many times a subscript holds the size that an extent starts with.
long rows_named_in(const isl::pw_aff& subscript, const isl::pw_aff& extent) {
    if (!subscript.isa_aff() || !extent.isa_aff()) return 0;
    const isl::aff row = extent.as_aff();
    const isl::aff aligned = isl::manage(isl_aff_align_params(subscript.as_aff().release(), row.space().release()));
    for (int position = 0; position < isl_aff_dim(row.get(), isl_dim_param); ++position) {
        if (coefficient_of(row, position) != 0)
            return coefficient_of(aligned, position) / coefficient_of(row, position);
    }
    return 0;
}

/// Its subscripts are affine, so no kernel need check that it stays in the window.
void use_window(Access& access, const Array& array) {
    std::vector<Interval> subscripts;
    for (const Index& subscript : std::exchange(access.subscripts, {}))
        subscripts.push_back(Interval::of_index(subscript, access.where));
    access.window = Interval::of_position(subscripts, array.extents);
    access.effect.is_certain = false;
}

/// Splits the first subscript of every access to one array.
class Delinearizer {
public:
    Delinearizer(Nest& nest, Array& array, std::vector<Access*> accesses)
        : nest_(nest), sizes_(nest.sizes), array_(array), accesses_(std::move(accesses)) {}

    void run() {
        find_strides();
        if (strides_.size() > 1 && array_.kind == Array::Kind::rows) {
            throw Unfit(fmt::format("it multiplies two variables to pick a row of '{}'", array_.c_text));
        }
        const bool is_written = std::ranges::any_of(accesses_, [](const Access* each) { return each->effect.writes; });
        const bool needs_no_shape = !is_written && !are_nested();
        for (Access* access : accesses_) {
            const bool varies = !sizes_.is_fixed(access->subscripts.front().terms().at({}));
            const bool crosses_rows =
                strides_.size() > 1 &&
                (access->is_linear || (!is_written && varies && array_.kind == Array::Kind::plain)) &&
                !has_stride(*access);
            if (needs_no_shape || crosses_rows) use_window(*access, array_);
        }
        std::erase_if(accesses_, [](const Access* access) { return access->window.has_value(); });
        if (strides_.size() == 1 || accesses_.empty()) return;
        if (!are_nested()) std::ranges::stable_sort(strides_, {}, [&](const Product& each) { return depth_of(each); });

        std::vector<std::vector<isl::pw_aff>> all;
        all.reserve(accesses_.size());
        for (const Access* access : accesses_) all.push_back(multiples_of(access->subscripts.front()));

        // In (i * n + j) * 3 + c, the stride is 3 * n.
        std::vector<long> scales(strides_.size(), 1);
        long scale = 0;
        for (std::size_t level = 0; level + 1 < strides_.size(); ++level) {
            for (const auto& multiples : all) scale = std::gcd(scale, common_divisor(multiples[level]));
            scales[level] = scale = std::max(scale, 1L);
        }
        std::vector<isl::pw_aff> extents;
        for (std::size_t level = 1; level < strides_.size(); ++level) {
            extents.push_back(extent_between(strides_[level - 1], strides_[level], scales[level - 1] / scales[level]));
            array_.extents.insert(array_.extents.begin() + long(level - 1), c_text(extents.back()));
        }
        for (std::size_t position = 0; position < all.size(); ++position) {
            std::vector<isl::pw_aff>& parts = all[position];
            for (std::size_t level = 0; level < parts.size(); ++level)
                parts[level] = parts[level].scale_down(scales[level]);
            carry(parts, extents, accesses_[position]->where);
            std::vector<Index>& subscripts = accesses_[position]->subscripts;
            subscripts.erase(subscripts.begin());
            for (auto part = parts.rbegin(); part != parts.rend(); ++part)
                subscripts.emplace(subscripts.begin(), *part);
        }
    }

private:
    /// A multiple that only chooses among constants, as at the edge of a periodic grid, makes no stride.
    bool steps(const isl::pw_aff& multiple) const {
        return !sizes_.is_fixed(multiple) && !is_piecewise_constant(multiple);
    }

    bool has_stride(const Access& access) const {
        return std::ranges::any_of(access.subscripts.front().terms(),
                                   [&](const auto& term) { return !term.first.empty() && steps(term.second); });
    }

    /// Whether each stride is a multiple of the next at all sizes.
    bool are_nested() const {
        const auto are_apart = [](const Product& outer, const Product& inner) {
            return !std::ranges::includes(outer, inner);
        };
        return std::ranges::adjacent_find(strides_, are_apart) == strides_.end();
    }

    /// Of the outermost loop that steps by it. The stride of single elements comes after all others.
    std::size_t depth_of(const Product& stride) const {
        std::size_t depth = nest_.loops.size() + (stride.empty() ? 1 : 0);
        for (const Access* access : accesses_) {
            const auto& terms = access->subscripts.front().terms();
            for (std::size_t loop = 0; !stride.empty() && terms.contains(stride) && loop < depth; ++loop) {
                if (involves(terms.at(stride), nest_.loops[loop].iterator)) depth = loop;
            }
        }
        return depth;
    }

    /// If the one is no multiple of the other as written, the original loops run unless it is one at the call's sizes.
    isl::pw_aff extent_between(const Product& outer, const Product& inner, long scale) {
        if (std::ranges::includes(outer, inner)) return witness_.value_of(quotient(outer, inner), sizes_).scale(scale);
        const isl::pw_aff extent =
            sizes_.derive(fmt::format("{1} > 0 && {0} % {1} == 0 ? {0} / {1} : 0",
                                      grouped(fmt::format("{} * {}", text_of(outer), scale)), grouped(text_of(inner))));
        nest_.invalid = nest_.invalid.unite(extent.le_set(constant(0)));
        return extent;
    }

    /// Those with most factors first.
    void find_strides() {
        std::set<Product> found{{}};
        for (const Access* access : accesses_) {
            witness_ = witness_.plus(access->subscripts.front().times(0));
            for (const auto& [product, multiple] : access->subscripts.front().terms()) {
                if (steps(multiple)) found.insert(product);
            }
        }
        strides_.assign(found.begin(), found.end());
        std::ranges::sort(strides_, std::greater(), &Product::size);
    }

    std::vector<isl::pw_aff> multiples_of(const Index& index) {
        std::vector<isl::pw_aff> multiples(strides_.size(), constant(0));
        for (const auto& [product, multiple] : index.terms()) {
            const auto divides_it = [&product = product](const Product& stride) {
                return std::ranges::includes(product, stride);
            };
            const auto own = std::ranges::find(strides_, product);
            const auto level = std::size_t((own != strides_.end() ? own : std::ranges::find_if(strides_, divides_it)) -
                                           strides_.begin());
            const isl::pw_aff rest = witness_.value_of(quotient(product, strides_[level]), sizes_);
            multiples[level] = multiples[level].add(is_piecewise_constant(multiple)
                                                        ? multiple.mul(rest)
                                                        : *Index(multiple).times(Index(rest), sizes_)->affine(sizes_));
        }
        return multiples;
    }

    /// How many whole rows a subscript holds: `i * n + j + n` is row i + 1.
    static long rows_in(const isl::pw_aff& subscript, const isl::pw_aff& extent, const isl::set& where) {
        constexpr long long_row = 1000;
        const isl::set usual = where.intersect(extent.ge_set(constant(long_row)));
        for (const long more : {0, -1, 1, -2, 2}) {
            const long rows = rows_named_in(subscript, extent) + more;
            const isl::pw_aff rest = subscript.sub(extent.scale(rows));
            const isl::pw_aff twice = rest.scale(2);  // Near the middle, so that a row's mere edge does not count.
            const isl::set in_middle = twice.ge_set(extent.sub(constant(long_row / 2))).intersect(twice.le_set(extent));
            const isl::set inside = rest.ge_set(constant(0)).intersect(rest.lt_set(extent));
            if (usual.is_subset(inside) || !usual.intersect(in_middle).is_empty()) return rows;
        }
        return 0;
    }

    /// Moves whole rows out of each subscript. Each piece of a clamped one may hold another number of them.
    static void carry(std::vector<isl::pw_aff>& parts, const std::vector<isl::pw_aff>& extents, const isl::set& where) {
        for (std::size_t level = parts.size() - 1; level > 0; --level) {
            const isl::pw_aff whole = parts[level];
            whole.foreach_piece([&](const isl::set& domain, const isl::multi_aff& piece) {
                const long rows = rows_in(isl::pw_aff(piece.at(0)), extents[level - 1], where.intersect(domain));
                if (rows == 0) return;
                const auto only_there = [&](const isl::pw_aff& value) {
                    return value.intersect_params(domain).union_add(constant(0));
                };
                parts[level] = parts[level].sub(only_there(extents[level - 1].scale(rows))).coalesce();
                parts[level - 1] = parts[level - 1].add(only_there(constant(rows))).coalesce();
            });
        }
    }

    Nest& nest_;
    Sizes& sizes_;
    Array& array_;
    std::vector<Access*> accesses_;
    std::vector<Product> strides_;
    Index witness_{constant(0)};  // Knows every factor.
};

}  // namespace

isl::union_map elements_of(Nest& nest, const Statement& statement, const Access& access) {
    const Array& array = nest.arrays[access.array];
    isl::set reached = access.where;
    Names coordinates;
    while (access.window && coordinates.size() <= array.extents.size())
        coordinates.push_back(fmt::format("#{}", coordinates.size()));
    for (const Index& subscript : access.subscripts) {
        const std::optional<isl::pw_aff> value = subscript.affine(nest.sizes);
        if (!value) throw Unfit(fmt::format("an inner subscript of '{}' multiplies two variables", array.c_text));
        coordinates.push_back(fmt::format("#{}", coordinates.size()));
        reached = reached.intersect(parameter(coordinates.back()).eq_set(*value));
    }
    for (const std::string& iterator : nest.inner_iterators) reached = without(reached, iterator);
    return nest.from_instances(statement, reached.unbind_params(tuple_of(array.name, coordinates)));
}

void shape_arrays(Nest& nest) {
    std::vector<std::vector<Access*>> accesses(nest.arrays.size());
    for (Statement& statement : nest.statements) {
        for (Access& access : statement.accesses) {
            if (!access.window) accesses[access.array].push_back(&access);
        }
    }
    for (std::size_t array = 0; array < accesses.size(); ++array)
        Delinearizer(nest, nest.arrays[array], accesses[array]).run();
    for (Statement& statement : nest.statements) {
        for (Access& access : statement.accesses) access.elements = elements_of(nest, statement, access);
    }
}

}  // namespace pdlb::cc
