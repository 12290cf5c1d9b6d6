#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "frontend/cc/polyhedral/interval.hpp"
#include "job/data_type.hpp"

// Loop nests as a front end finds them. `name` is what generated code calls a thing, and `c_text` is how the program
// spells it just before the nest.

namespace pdlb::cc {

/// Why some code must stay as it is.
struct Unfit : std::runtime_error {
    explicit Unfit(const std::string& reason, unsigned at_line = 0) : runtime_error(reason), line(at_line) {}
    unsigned line;  ///< Zero for the nest as a whole.
};

/// The reason to leave a shared loop alone whose result depends on which thread makes which pass.
std::string own_variable_outlasts_pass(const std::string& name);

/// The name of a work-item's `int*` through which statements report a fault: that their result may not be the
/// program's. The library then discards what the kernels did, and the program's own loops run.
inline constexpr const char* fault_flag = "pdlb_fault";

struct Array {
    enum class Kind {
        plain,
        rows,    ///< A table of pointers to rows.
        result,  ///< One element, which takes a variable's last value back to the program.
    };

    std::string name;
    std::string c_text;
    Scalar type = Scalar::f64;
    Names extents;  ///< Of each dimension but the first, in sizes.
    Kind kind = Kind::plain;
    bool is_narrow = false;  ///< Its positions are computed in 32 bits.
    /// If it holds structs whose members differ in type: how many elements each has. `type` is then an integer as wide
    /// as the narrowest member, and an access stands for a member by its first element.
    long mixed_units = 0;
    /// Its length, if it is a function's own array that nothing can read after the nest. Otherwise zero.
    std::size_t temporary_elements = 0;
    bool is_unshared = false;  ///< Of a result: as for its variable.
};

/// A number that the nest only reads.
struct Value {
    std::string name;
    std::string c_text;
    Scalar type = Scalar::f64;
};

/// A scalar that the nest writes, or a small array that is declared inside it.
struct Variable {
    std::string name;
    std::string c_text;  ///< Empty if it is declared inside the nest.
    Scalar type = Scalar::f64;
    std::size_t elements = 0;  ///< Zero for a scalar.
    std::size_t depth = 0;     ///< The loops round its declaration.
    bool is_read_later = false;
    bool is_term = false;  ///< It takes a term to an ordered sum, so that the rest of the pass need not wait for that.
    std::string own_name;  ///< The program's name for it, if it stands for a copy in each of OpenMP's threads.
    bool is_unshared = false;  ///< It is the function's own, and no pointer to it is kept.
};

/// A variable that a pointer could reach, so that an array must be shown not to.
struct Watched {
    std::string c_text;
    Scalar type = Scalar::f64;
    bool is_written = false;
    bool is_behind_pointer = false;
};

/// A pointer that some `c_text` follows.
struct Followed {
    std::string c_text;
    isl::set where = always();  ///< Where the nest first names it.
};

struct Effect {
    bool reads = false;
    bool writes = false;
    bool is_certain = true;  ///< It does not depend on the data.
};

struct Access {
    std::size_t array = 0;
    Effect effect;
    isl::set where = always();  ///< Over sizes and iterators.
    /// One that depends on data is an iterator of its own, over all that it might be.
    std::vector<Index> subscripts;
    /// In place of `subscripts`: it may reach any element, and this bounds the position.
    std::optional<Interval> window;
    bool is_checked = false;  ///< Its text reports a fault outside the window.
    /// In a table, `window` bounds the column, and this the row.
    std::optional<Interval> row_window;
    std::optional<isl::pw_aff> row;  ///< If that is affine, so that each row can have columns of its own.
    /// The sign of an atomic update, whose order among others with that sign does not matter. Otherwise zero.
    char atomic = 0;
    bool is_scatter = false;            ///< A write that is not atomic, to a place that depends on data.
    bool is_linear = false;             ///< It runs on from one row into the next, as `memcpy` does.
    bool is_certain_in_branch = false;  ///< Once the innermost branch that depends on data has been taken.
    unsigned line = 0;
    std::size_t number = 0;                   ///< Rises through the text.
    isl::union_map elements = no_relation();  ///< From the statement's instances; set by shape_arrays.
};

/// All that one statement does to a variable. It `reads` only if it needs an earlier value.
struct Use {
    std::size_t variable = 0;
    Effect effect;
    std::optional<std::size_t> element_loop;  ///< The loop whose iterator picks the element. None for any.
};

struct Operations {
    double simple = 0;
    double divisions = 0;  ///< And square roots.
    double functions = 0;
    double atomics = 0;
    bool has_floating = false;
    bool has_loop = false;  ///< So the counts are guesses.
};

struct Loop {
    std::string iterator;
    bool descends = false;
    unsigned line = 0;
    /// Its passes are known not to collide where that would depend on data.
    bool is_independent = false;
    bool is_shared = false;  ///< OpenMP's threads divide its passes among them.
};

/// What runs as a whole, for each point of a domain. Control that depends on data is inside its text.
struct Statement {
    std::string name;
    std::vector<std::size_t> loops;  ///< Outermost first.
    isl::set domain = never();
    std::string text;  ///< Lines of OpenCL C.
    std::vector<Access> accesses;
    std::vector<Use> uses;
    Operations operations;
    bool joins_parts = false;  ///< Of a sum, which has no more of them at larger sizes.

    bool may_fault() const;
};

/// Two of the program's pointers, which have changed places after the nest at some sizes.
struct Exchange {
    std::string first;
    std::string second;
    isl::set where = never();
};

struct Nest {
    Sizes sizes;
    std::vector<Array> arrays;
    std::vector<Value> values;
    std::vector<Variable> variables;
    std::vector<Watched> watched;
    std::vector<Followed> followed;  ///< Each after those that it is reached through.
    std::optional<Exchange> exchange;
    std::vector<Loop> loops;
    Names inner_iterators;              ///< Of loops inside a statement.
    std::vector<Statement> statements;  ///< In the order of the text.
    std::string functions;              ///< OpenCL C that the statements call.
    isl::set invalid = never();         ///< Where the sets do not say what the program does.
    std::size_t accesses_made = 0;
    bool may_stop = false;     ///< The program may end, or jump away, in the middle of it.
    bool uses_openmp = false;  ///< So its original loops run on all cores.
    /// Only OpenMP's word says that some of its passes do not collide. That holds only between several threads.
    bool trusts_openmp = false;
    /// The program's expressions for the numbers of threads that it starts.
    std::set<std::string> team_sizes;
    /// If all the threads of a team come to it: the program's names whose values could differ between them.
    std::optional<std::set<std::string>> varying_names;

    bool may_fault() const;
    bool has_access(std::size_t array, const std::function<bool(const Access&)>& is_wanted) const;
    bool has_window(std::size_t array) const;
    /// What a set holds for any values of the iterators.
    isl::set for_any_iterators(isl::set set) const;
    /// Never the same twice, and no word of OpenCL C or of the generated code.
    std::string new_name(const std::string& preferred);
    /// An empty statement, for the points of `where`. It is not yet one of `statements`.
    Statement new_statement(const std::vector<std::size_t>& around, const isl::set& where);
    Names iterators_of(const std::vector<std::size_t>& around) const;
    /// A statement's instances, with its iterators as parameters.
    isl::set where_of(const Statement& statement, const isl::set& instances) const;
    const Statement& statement_of(const isl::set& instances) const;
    /// From a statement's instances to the points of a tuple, given that holds its iterators as parameters.
    isl::union_map from_instances(const Statement& statement, const isl::set& points) const;

private:
    std::set<std::string> names_;
    std::size_t statements_made_ = 0;
};

}  // namespace pdlb::cc
