#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/cc/polyhedral/sets.hpp"

namespace pdlb::cc {

/// A call with a larger size runs the original loops, since the generated arithmetic could overflow.
constexpr long largest_size = 1L << 40;

/// The integers that stay the same throughout a nest. Each is a parameter of its sets.
class Sizes {
public:
    struct Size {
        std::string name;
        std::string c_text;  ///< A long, in the program's own terms.
    };

    isl::pw_aff add(const std::string& name, const std::string& c_text);
    /// A size with no name of its own.
    isl::pw_aff of_program(const std::string& text);
    /// A size that no affine function gives, from an expression in other sizes.
    isl::pw_aff derive(const std::string& expression);
    /// An expression in sizes, in the program's own terms.
    std::string in_c(const std::string& expression) const;
    bool is_fixed(const isl::pw_aff& value) const;
    const std::vector<Size>& all() const { return sizes_; }

private:
    std::vector<Size> sizes_;
};

/// An integer that is affine in the iterators, with products of sizes as coefficients, as in `i * n + j`.
class Index {
public:
    /// The texts of its factors.
    using Product = std::multiset<std::string>;

    explicit Index(const isl::pw_aff& affine) : terms_{{{}, affine}} {}

    Index plus(const Index& other) const;
    Index times(long factor) const;
    /// None if both vary.
    std::optional<Index> times(const Index& other, Sizes& sizes) const;
    /// Itself in `here`, and `other` in `there`.
    Index or_else(const Index& other, const isl::set& here, const isl::set& there) const;
    /// None if a size multiplies an iterator.
    std::optional<isl::pw_aff> affine(Sizes& sizes) const;
    bool is_fixed(const Sizes& sizes) const;
    std::string text(const isl::set& context) const;

    /// What each product is multiplied by. The empty product is always there.
    const std::map<Product, isl::pw_aff>& terms() const { return terms_; }
    isl::pw_aff value_of(const Product& product, Sizes& sizes) const;

    /// Where the program's own arithmetic gives another value, since it wraps round.
    isl::set wraps = never();
    /// A part that is not affine was computed in 32 bits, so `wraps` does not cover it.
    bool is_narrow = false;
    /// A bound on its magnitude.
    double most = largest_size;

private:
    void add_term(const Product& product, const isl::pw_aff& multiple);
    void inherit_from(const Index& other);

    std::map<Product, isl::pw_aff> terms_;
    std::map<std::string, isl::pw_aff> factors_;
};

std::string text_of(const Index::Product& product);

}  // namespace pdlb::cc
