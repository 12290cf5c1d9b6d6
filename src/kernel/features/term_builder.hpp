#pragma once

#include <map>

#include "kernel/analysis/work_model.hpp"

namespace pdlb::kernel {

/// Makes terms: each only once, and with constants folded.
class TermBuilder {
public:
    TermId constant(double value);
    /// A term of no operands, such as a work-item's id.
    TermId leaf(TermOp op, std::size_t number);
    /// Any term. One that would be too tall becomes data.
    TermId make(const SymbolicTerm& term);
    TermId apply(TermOp op, TermId a, TermId b = 0);
    TermId data(Variables changes_with, double stand_in);
    TermId select(TermId condition, TermId if_true, TermId if_false);

    TermId add(TermId a, TermId b) { return apply(TermOp::add, a, b); }
    TermId multiply(TermId a, TermId b) { return apply(TermOp::multiply, a, b); }
    TermId negative(TermId a) { return apply(TermOp::subtract, constant(0), a); }
    TermId as_unsigned(TermId a, std::size_t bits) { return apply(TermOp::as_unsigned, a, constant(double(bits))); }
    /// As multiply, but a hash function's product, which must wrap round to mean anything, becomes data.
    TermId integer_product(TermId a, TermId b);

    // Chances, of conditions that are taken as independent.
    TermId compare(TermOp less_or_equal, TermId a, TermId b);
    TermId opposite(TermId a) { return apply(TermOp::subtract, constant(1), a); }
    TermId either(TermId a, TermId b) { return opposite(multiply(opposite(a), opposite(b))); }
    /// 1 if there is any chance, else 0.
    TermId possible(TermId a) { return apply(TermOp::less, constant(0), a); }

    /// What a term changes with, through data or not.
    Variables all_variables(TermId id) const { return terms_[id].variables | terms_[id].data_variables; }
    bool has_data(TermId id) const { return terms_[id].data_variables != 0; }

    /// The terms that `body` uses, which is renumbered to match.
    TermTable extract(WorkLoop& body) const;

private:
    bool is_constant(TermId id) const { return terms_[id].op == TermOp::constant; }
    bool is_constant(TermId id, double value) const { return is_constant(id) && terms_[id].number == value; }

    TermTable terms_;
    std::map<SymbolicTerm, TermId> known_;
};

}  // namespace pdlb::kernel
