#include "frontend/cc/polyhedral/index.hpp"

#include <algorithm>
#include <cmath>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {

isl::pw_aff Sizes::add(const std::string& name, const std::string& c_text) {
    if (std::ranges::count(sizes_, name, &Size::name) == 0) sizes_.push_back({name, c_text});
    return parameter(name);
}

isl::pw_aff Sizes::derive(const std::string& expression) {
    return of_program(in_c(expression));
}

isl::pw_aff Sizes::of_program(const std::string& text) {
    const auto known = std::ranges::find(sizes_, text, &Size::c_text);
    return known != sizes_.end() ? parameter(known->name) : add("size" + std::to_string(sizes_.size()), text);
}

std::string Sizes::in_c(const std::string& expression) const {
    std::map<std::string, std::string> texts;
    for (const Size& size : sizes_) texts[size.name] = "(" + size.c_text + ")";
    return with_names_replaced(expression, texts);
}

bool Sizes::is_fixed(const isl::pw_aff& value) const {
    for (int position = 0; position < isl_pw_aff_dim(value.get(), isl_dim_param); ++position) {
        const std::string name = isl_pw_aff_get_dim_name(value.get(), isl_dim_param, position);
        if (std::ranges::count(sizes_, name, &Size::name) == 0 && involves(value, name)) return false;
    }
    return true;
}

std::string text_of(const Index::Product& product) {
    return product.empty() ? "1" : join({product.begin(), product.end()}, " * ");
}

void Index::add_term(const Product& product, const isl::pw_aff& multiple) {
    const auto [term, is_new] = terms_.emplace(product, multiple);
    if (!is_new) term->second = term->second.add(multiple);
    if (!product.empty() && constant_value(term->second) == 0) terms_.erase(term);
}

void Index::inherit_from(const Index& other) {
    factors_.insert(other.factors_.begin(), other.factors_.end());
    wraps = wraps.unite(other.wraps).coalesce();
    is_narrow = is_narrow || other.is_narrow;
}

bool Index::is_fixed(const Sizes& sizes) const {
    return std::ranges::all_of(terms_, [&](const auto& term) { return sizes.is_fixed(term.second); });
}

Index Index::plus(const Index& other) const {
    Index sum = *this;
    for (const auto& [product, multiple] : other.terms_) sum.add_term(product, multiple);
    sum.inherit_from(other);
    sum.most = most + other.most;
    return sum;
}

Index Index::times(long factor) const {
    Index scaled(constant(0));
    for (const auto& [product, multiple] : terms_) scaled.add_term(product, multiple.scale(factor));
    scaled.inherit_from(*this);
    scaled.most = most * std::abs(double(factor));
    return scaled;
}

std::optional<Index> Index::times(const Index& other, Sizes& sizes) const {
    const auto as_constant = [](const Index& index) {
        return index.terms_.size() == 1 ? constant_value(index.terms_.at({})) : std::nullopt;
    };
    if (const std::optional<long> factor = as_constant(other)) {
        Index scaled = times(*factor);
        scaled.inherit_from(other);
        return scaled;
    }
    if (as_constant(*this) || (is_fixed(sizes) && !other.is_fixed(sizes))) return other.times(*this, sizes);
    if (!other.is_fixed(sizes)) return std::nullopt;

    Index result(constant(0));
    result.inherit_from(*this);
    result.inherit_from(other);
    // A product of sizes is a size itself.
    result.most = std::max<double>(most, largest_size) * std::max(other.most / largest_size, 1.0);
    // Factors are kept apart, so that n * m is seen to be a multiple of m.
    const auto factors_of = [&](const Index& fixed) -> std::pair<Product, long> {
        const auto& [product, multiple] = *fixed.terms_.rbegin();
        const bool is_one_term = fixed.terms_.size() == 2 && constant_value(fixed.terms_.at({})) == 0;
        if (is_one_term && constant_value(multiple)) return {product, *constant_value(multiple)};
        // A factor becomes the length of a row, so it must be positive at ordinary sizes.
        const isl::pw_aff given = *fixed.affine(sizes);
        isl::set positive = given.gt_set(constant(0));
        for (const Sizes::Size& size : sizes.all()) {
            if (involves(given, size.name)) positive = positive.intersect(parameter(size.name).ge_set(constant(0)));
        }
        const long sign = positive.is_empty() ? -1 : 1;
        const isl::pw_aff value = given.scale(sign);
        return {{result.factors_.emplace(grouped(c_text(value)), value).first->first}, sign};
    };
    const auto [factors, scale] = factors_of(other);
    std::map<Product, isl::pw_aff> own = terms_;
    if (is_fixed(sizes)) {
        const auto [own_factors, own_scale] = factors_of(*this);
        own = {{own_factors, constant(own_scale)}};
    }
    for (const auto& [product, multiple] : own) {
        Product whole = product;
        whole.insert(factors.begin(), factors.end());
        result.add_term(whole, multiple.scale(scale));
    }
    return result;
}

Index Index::or_else(const Index& other, const isl::set& here, const isl::set& there) const {
    const auto multiple_in = [](const Index& index, const Product& product, const isl::set& where) {
        const auto term = index.terms_.find(product);
        return (term != index.terms_.end() ? term->second : constant(0)).intersect_params(where);
    };
    Index chosen = plus(other);
    for (const Index* side : {this, &other}) {
        for (const auto& [product, multiple] : side->terms_) {
            chosen.terms_.insert_or_assign(
                product, multiple_in(*this, product, here).union_add(multiple_in(other, product, there)).coalesce());
        }
    }
    chosen.wraps = wraps.intersect(here).unite(other.wraps.intersect(there));
    chosen.most = std::max(most, other.most);
    return chosen;
}

isl::pw_aff Index::value_of(const Product& product, Sizes& sizes) const {
    if (product.empty()) return constant(1);
    return product.size() == 1 ? factors_.at(*product.begin()) : sizes.derive(text_of(product));
}

std::optional<isl::pw_aff> Index::affine(Sizes& sizes) const {
    isl::pw_aff sum = terms_.at({});
    for (const auto& [product, multiple] : terms_) {
        if (product.empty()) continue;
        const bool is_number = is_piecewise_constant(multiple);
        if (!is_number && !sizes.is_fixed(multiple)) return std::nullopt;
        sum = sum.add(is_number ? multiple.mul(value_of(product, sizes))
                                : sizes.derive(grouped(c_text(multiple)) + " * " + text_of(product)));
    }
    return sum;
}

std::string Index::text(const isl::set& context) const {
    Names parts;
    for (const auto& [product, multiple] : terms_) {
        if (!product.empty()) parts.push_back(grouped(c_text(multiple, context)) + " * " + text_of(product));
    }
    std::string rest = c_text(terms_.at({}), context);
    if (parts.empty()) return rest;
    if (rest != "0") parts.push_back(grouped(rest));
    return join(parts, " + ");
}

}  // namespace pdlb::cc
