#pragma once

#include <map>
#include <set>

#include "frontend/cc/compiler/affine_expressions.hpp"
#include "frontend/cc/compiler/expressions.hpp"
#include "frontend/cc/compiler/intervals.hpp"
#include "frontend/cc/compiler/memory_call.hpp"

namespace pdlb::cc {

/// Where a statement stands in its nest.
struct Position {
    std::vector<std::size_t> loops;
    isl::set where = always();

    struct PartialSums {
        std::size_t variable;
        std::size_t loop;  ///< Its iterator picks one of them.
    };
    /// What takes the place of each sum that is being spread.
    std::map<const clang::VarDecl*, PartialSums> sums;
    bool is_independent = false;  ///< One of its loops is.
};

/// Writes one statement of a nest, noting all that it reads and writes. Its methods are in five files: control and
/// assignments in statement_writer.cpp, and the rest in statement_accesses.cpp, _pointers.cpp, _aggregates.cpp and
/// _calls.cpp.
class StatementWriter final : public CodeWriter {
public:
    StatementWriter(Scope& scope, Helpers& helpers, const Position& position);

    /// Lines for the rest of a loop's body, which a `continue` may end.
    std::string skippable(const std::vector<const clang::Stmt*>& statements);
    /// Lines that give a function's parameters their values, and binds those.
    std::string arguments(const clang::CallExpr& call, const clang::FunctionDecl& definition);
    /// Lines for the element that `iterator` numbers.
    std::string one_element(const MemoryCall& call, const std::string& iterator);
    /// Adds a statement that works out one term of a sum, and returns the variable that then holds it.
    std::size_t finish_term(const clang::Expr& term);
    /// Lines for `addition`, with that variable in place of its term.
    std::string with_term(const clang::Stmt& addition, const clang::Expr& term, std::size_t variable);
    void use(std::size_t variable, bool reads, bool writes, std::optional<std::size_t> element_loop = std::nullopt);
    /// Adds the statement to the nest, unless it has no text.
    void finish(const std::string& text);

private:
    /// What holds on the way to the present point.
    struct Flow {
        isl::set where;
        bool is_certain = true;
        std::set<std::size_t> defined;  // Variables that it is sure to have written.
        bool may_have_jumped = false;
        std::set<std::size_t> defined_unless_jumped;
        bool is_dead = false;  // `where` is empty.
        bool is_certain_in_branch = true;
    };
    struct Number {
        std::string text;
        Interval interval;
    };
    /// The numbers of a struct or an array, in order. What is no number has no text.
    using Numbers = std::vector<Number>;
    /// How an object is used.
    struct Mode {
        bool reads = false;
        bool writes = false;
        bool is_last = false;  // It is the store that ends its full expression.
        char atomic = 0;
        bool is_linear = false;
    };
    /// One use of an array or a variable, for finding those whose order C leaves open.
    struct Touch {
        std::pair<bool, std::size_t> object;  // Whether it is an array, and which.
        Mode mode;
    };
    /// The touches of an inlined call: from `start` those of its arguments, and from `body` its own.
    struct CallTouches {
        std::size_t start = 0;
        std::size_t body = 0;
        std::size_t end = 0;
    };
    /// A function that is being inlined.
    struct Frame {
        Numbers result;
        std::string has_returned;  // A variable, unless it returns only at its end.
    };
    struct Argument;
    /// Where a pointer points at the end of one branch.
    struct PickedPlace {
        const Place& place;
        const isl::set& where;
        std::string& lines;
    };

    // Control and assignments.
    std::string declaration(const clang::VarDecl& variable, const clang::Stmt& at) override;
    std::string effect(const clang::Expr& given) override;
    std::pair<std::string, std::string> branches(const clang::Expr& test, const Text& yes, const Text& no,
                                                 bool are_lines) override;
    std::string loop(const clang::Stmt& given) override;
    std::string selection(const clang::SwitchStmt& given) override;
    std::string jump(const clang::Stmt& given) override;
    std::optional<std::string> stepped(const clang::Expr& given) override;
    void note_change(const clang::Expr& given) override;
    std::string pointer_test(const clang::Expr& test) override;
    bool is_dead() const override { return flow_.is_dead; }
    std::string assignment(const clang::VarDecl& variable, const clang::Expr& value, const clang::Stmt& at);
    std::string assign(const clang::VarDecl& variable, const Number& value, const std::optional<Index>& index,
                       const clang::Expr& at);
    void narrow_to(const isl::set& where);
    /// What both branches of a test write is as certain as the test. Their accesses start at `first` and `second`.
    void pair_writes(std::size_t first, std::size_t second, const Flow& before);
    void join(const Flow& before, const Flow& other);

    // Accesses.
    std::string object(const clang::Expr& place, bool reads, bool writes) override;
    PlaceFinder places();
    Number access(const Place& place, clang::QualType type, const Mode& mode, const clang::Expr& at);
    Number access_path(const Path& path, Scalar type, const Mode& mode, const clang::Expr& at);
    Number access_element(Place place, Scalar type, const Mode& mode, const clang::Expr& at);
    Place in_elements(Place place, Scalar type, const clang::Expr& at);
    Interval interval_of(const Place::Subscript& subscript) const;
    /// Works out the parts that depend on data now, so that the place can be used later or more than once.
    Place held(Place place);
    /// None unless it adds to, or sets bits of, an integer whose place depends on data.
    std::optional<std::string> atomic_update(const clang::Expr& given);
    /// Replaces what is known of a path that has just been written.
    void revise(const Path& path, const Interval& interval);

    // Pointers that a branch picks.
    /// None unless both lie in one array. It adds to the lines of each.
    std::optional<Place> either_place(PickedPlace first, PickedPlace second);
    Place picked_by(const clang::ConditionalOperator& choice);

    // Aggregates.
    std::string member(const clang::MemberExpr& given) override;
    /// Of an expression of any type. Each is worked out in the prelude.
    Numbers numbers_of(const clang::Expr& given);
    Numbers numbers_of_list(const clang::InitListExpr& list);
    Numbers numbers_of_choice(const clang::ConditionalOperator& choice);
    Numbers temporaries(clang::QualType type, const clang::Stmt& at);
    Numbers load(const Place& place, clang::QualType type, const clang::Expr& at, bool is_linear = false);
    std::string store(const Place& place, clang::QualType type, const Numbers& numbers, const clang::Expr& at,
                      bool is_linear = false);
    void for_each_number(const Place& place, clang::QualType type, const clang::Expr& at,
                         const std::function<void(const Place&, clang::QualType)>& visit);
    static std::string copied(Numbers& to, const Numbers& from);
    Numbers filling(const MemoryCall& call);
    std::string element_lines(const MemoryCall& call, const std::vector<Place>& starts, Numbers numbers,
                              const std::string& iterator);
    std::vector<Place> starts_of(const MemoryCall& call);
    std::string memory_loop(const MemoryCall& call);

    // Calls.
    std::optional<std::string> inlined(const clang::CallExpr& call) override;
    Hoisted full_expression(const clang::Stmt& at, const Text& write) override;
    Numbers inline_call(const clang::CallExpr& call, const clang::FunctionDecl& definition);
    Argument argument_for(const clang::ParmVarDecl& parameter, const clang::Expr& given, bool is_changed);
    void bind_parameters(const clang::CallExpr& call, const clang::FunctionDecl& definition);
    std::string returned(const clang::ReturnStmt& given);
    /// What must follow a loop or a `switch` of an inlined function, if that may return.
    std::string after_returns_in(const clang::Stmt& given);

    Scope& scope_;
    const Position& position_;
    Statement statement_;
    IntervalFinder intervals_;
    Flow flow_;
    std::size_t nesting_ = 0;  // In branches, loops and calls, whose variables no other statement sees.
    std::set<std::size_t> inner_variables_;
    std::size_t open_loops_ = 0;
    /// For each loop and switch round the present point: the flows that have left it by a `break`.
    std::vector<std::vector<Flow>> breaks_;
    std::vector<Frame> frames_;
    std::vector<Touch> touches_;
    std::vector<CallTouches> calls_;  // Of the present full expression.
};

}  // namespace pdlb::cc
