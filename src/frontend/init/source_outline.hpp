#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pdlb::init {

/// What a program's text says about the macros that it expects, with no need for it to compile.
class SourceOutline {
public:
    /// A macro that a conditional tests.
    struct Switch {
        std::string name;
        std::string value;  ///< What it is tested for being equal to, if anything.
    };

    enum class Use { none, number, type, function };

    /// `text` is an assembled program's.
    explicit SourceOutline(std::string_view text);

    /// The macros whose definition may bring in a #define or a typedef of `name`, the likeliest first.
    std::vector<Switch> switches_for_name(std::string_view name) const;
    /// Those that may bring in a kernel.
    std::vector<Switch> switches_for_kernels() const;
    /// Those that may skip the #error that has this line number and message.
    std::vector<Switch> switches_against_error(std::size_t number, std::string_view message) const;

    /// As what the code uses `name`. It is a number too if a conditional orders it or computes with it.
    Use use_of(std::string_view name) const;
    std::size_t count_uses(std::string_view name) const;
    /// The number or name that a comment such as `// #define TILE 32` gives it. Empty if none does.
    std::string suggested_value(std::string_view name) const;

private:
    using Tokens = std::vector<std::string>;

    /// From an #if, #elif or #else to the next.
    struct Branch {
        Tokens condition;  // As after an #if. Empty for #else.
        std::optional<std::size_t> parent;
        std::optional<std::size_t> previous;  // Of the same conditional.
    };

    struct Line {
        std::size_t number = 0;
        std::string directive;
        Tokens tokens;
        std::optional<std::size_t> branch;
    };

    /// Adds the macros whose definition may make the preprocessor enter the branch, or else skip it.
    void add_switches(std::size_t branch, bool enters, std::vector<Switch>& switches) const;
    std::vector<Switch> switches_for(std::vector<const Line*> lines) const;

    std::vector<Branch> branches_;
    std::vector<Line> lines_;
    std::vector<Switch> suggestions_;
};

bool is_identifier(std::string_view text);

}  // namespace pdlb::init
