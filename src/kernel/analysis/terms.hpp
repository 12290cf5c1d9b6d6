#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

// Symbolic expressions over a launch's arguments and sizes, a work-item's ids and the counters of loops.
// Every value is a double: integers don't wrap round, and a condition is its chance of holding, from 0 to 1.

namespace pdlb::kernel {

/// A position in `TermTable`.
using TermId = std::uint32_t;

/// In the comments, `n` is the term's number and a, b, c are its operands.
enum class TermOp : std::uint8_t {
    constant,     ///< n.
    argument,     ///< Component a of argument n.
    field,        ///< The `Scalar` b at byte a of the struct that is argument n.
    global_size,  ///< This and the next five: in dimension n.
    local_size,
    global_offset,
    global_id,
    local_id,
    group_id,
    counter,  ///< The passes so far of the enclosing loop at depth n, where 0 is the outermost.
    data,     ///< A value that comes from memory and changes with the `Variables` n. a stands in for it.
    bind,     ///< a, with counter n set to b.
    search,   ///< The first value of counter n that makes a zero; -1 if there is none.
    select,   ///< b if a is not zero, else c.
    add,
    subtract,
    multiply,
    divide,
    remainder,
    power,
    minimum,
    maximum,
    bit_and,
    bit_or,
    bit_xor,
    less,
    equal,
    as_unsigned,  ///< a as an unsigned integer of b bits.
    floor,
    truncate,
    log2,
};

struct TermOpTraits {
    std::string_view name;
    std::size_t operands = 0;
    bool has_number = false;
};

constexpr std::size_t term_op_count = std::size_t(TermOp::log2) + 1;
const TermOpTraits& traits_of(TermOp op);

/// The result of `add` or a later operation; 0 where that would not be finite.
double calculate(TermOp op, double a, double b);

/// A set of the things that a term depends on, as bits.
using Variables = std::uint32_t;

namespace variable {
constexpr std::size_t max_loop_depth = 20;

constexpr Variables local_id(std::size_t dimension) {
    return 1U << dimension;
}
constexpr Variables group_id(std::size_t dimension) {
    return 8U << dimension;
}
constexpr Variables any_id = 63;
constexpr Variables place_in_group = 64;  ///< A local id on its own, and not only as part of a global id.
constexpr Variables arguments = 128;
constexpr Variables memory = 256;
constexpr Variables counter(std::size_t depth) {
    return 512U << depth;
}
}  // namespace variable

struct SymbolicTerm {
    TermOp op = TermOp::constant;
    std::array<TermId, 3> operands{};
    double number = 0;

    auto operator<=>(const SymbolicTerm&) const = default;
};

/// A term, and what follows from its operands.
struct TermNode : SymbolicTerm {
    Variables variables = 0;       ///< What its evaluation reads.
    Variables data_variables = 0;  ///< What the data behind its stand-ins changes with. Not 0 if it has any.
    std::uint32_t height = 1;
};

/// Terms, each after its operands.
class TermTable {
public:
    /// Bounds the depth to which evaluation recurses.
    static constexpr std::uint32_t max_height = 200;

    /// Throws Error for a term that could not be evaluated safely.
    TermId add(const SymbolicTerm& term);

    const TermNode& operator[](TermId id) const { return nodes_[id]; }
    std::size_t size() const { return nodes_.size(); }

private:
    std::vector<TermNode> nodes_;
};

}  // namespace pdlb::kernel
