#include "frontend/init/source_outline.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <span>

#include "job/source_lines.hpp"
#include "support/text.hpp"

namespace pdlb::init {
namespace {

bool is_one_of(std::string_view token, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, token) > 0;
}

/// Words and operators, without comments and strings.
std::vector<std::string> tokens_of(std::string_view code) {
    std::vector<std::string> tokens;
    for (std::size_t length = 0; !code.empty() && !code.starts_with("//");
         code = code.substr(std::min(length, code.size()))) {
        if (code.starts_with("/*")) {
            length = std::min(code.find("*/", 2), code.size()) + 2;
        } else if (code[0] == '"') {
            length = std::min(code.find('"', 1), code.size()) + 1;
        } else {
            const auto word = std::size_t(std::ranges::find_if_not(code, is_in_word) - code.begin());
            length = word > 0 ? word : code.starts_with("==") || code.starts_with("!=") ? 2 : 1;
            if (std::isgraph(static_cast<unsigned char>(code[0])) != 0 && code[0] != '\\')
                tokens.emplace_back(code.substr(0, length));
        }
    }
    return tokens;
}

/// Empty outside the list, also where `index` has wrapped round below zero.
std::string_view token_at(std::span<const std::string> tokens, std::size_t index) {
    return index < tokens.size() ? std::string_view(tokens[index]) : std::string_view();
}

bool belongs_to_compiler(std::string_view name) {
    return name == "defined" || name.starts_with("__") || name.starts_with("cl_") || name.starts_with("CL_");
}

/// Adds the macros whose definition may give the condition that result.
void add_deciding(std::span<const std::string> condition, bool result, std::vector<SourceOutline::Switch>& switches) {
    std::vector<bool> is_negated{false};  // For each open parenthesis.
    bool follows_not = false;
    for (std::size_t index = 0; index < condition.size(); ++index) {
        const std::string& token = condition[index];
        if (token == "defined") continue;
        const bool negated = is_negated.back() != follows_not;
        follows_not = token == "!" && !follows_not;
        if (token == "(") is_negated.push_back(negated);
        if (token == ")" && is_negated.size() > 1) is_negated.pop_back();
        if (!is_identifier(token) || belongs_to_compiler(token) ||
            is_one_of(token_at(condition, index - 1), {"==", "!="}))
            continue;
        const std::string_view next = token_at(condition, index + 1);
        const bool wanted = result != negated;
        if (next == (wanted ? "==" : "!=")) {
            switches.push_back({token, std::string(token_at(condition, index + 2))});
        } else if (wanted || is_one_of(next, {"==", "<", ">", "%"})) {
            switches.push_back({token, ""});
        }
    }
}

SourceOutline::Use use_at(std::span<const std::string> tokens, std::size_t index) {
    using enum SourceOutline::Use;
    const std::string_view before = token_at(tokens, index - 1);
    const std::string_view after = token_at(tokens, index + 1);
    const std::string_view further = token_at(tokens, index + 2);
    const bool is_cast = before == "(" && after == ")" && !is_identifier(token_at(tokens, index - 2)) &&
                         !further.empty() && (is_in_word(further[0]) || further == "(");
    if (is_cast || is_identifier(after) || (after == "*" && further == ")") ||
        is_one_of(before, {"global", "__global", "local", "__local", "constant", "__constant", "const", "typedef"}))
        return type;
    return after == "(" ? function : number;
}

/// Those of one word, or one decimal number, in the lines of a comment.
void add_suggestions(std::string_view comment, std::vector<SourceOutline::Switch>& suggestions) {
    constexpr std::string_view define = "#define";
    for (std::size_t at = 0; (at = comment.find(define, at)) != std::string_view::npos;) {
        at += define.size();
        const auto words = tokens_of(comment.substr(at, std::min(comment.find('\n', at), comment.find("*/", at)) - at));
        if (words.size() == 2 && is_in_word(words[1][0])) suggestions.push_back({words[0], words[1]});
        if (words.size() == 4 && words[2] == ".") suggestions.push_back({words[0], words[1] + '.' + words[3]});
    }
}

}  // namespace

bool is_identifier(std::string_view text) {
    return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
           std::ranges::all_of(text, is_in_word);
}

SourceOutline::SourceOutline(std::string_view text) {
    std::optional<std::size_t> open;
    std::size_t number = 1;
    for (const SourceLine& line : split_source_lines(text)) {
        const std::string& directive = line.directive;
        if (line.is_blank) add_suggestions(line.text, suggestions_);
        Tokens tokens = tokens_of(directive.empty() ? line.text : line.operand);
        if (directive.ends_with("ndef") && directive != "undef") tokens.insert(tokens.begin(), "!");
        if (directive.starts_with("if")) {
            branches_.push_back({std::move(tokens), open, std::nullopt});
            open = branches_.size() - 1;
        } else if (directive.starts_with("el") && open) {
            branches_.push_back({std::move(tokens), branches_[*open].parent, open});
            open = branches_.size() - 1;
        } else if (directive == "endif" && open) {
            open = branches_[*open].parent;
        } else if (is_one_of(directive, {"", "define", "error"})) {
            lines_.push_back({number, directive, std::move(tokens), open});
        }
        number = directive == "line" ? std::strtoull(line.operand.c_str(), nullptr, 10)
                                     : number + std::size_t(std::ranges::count(line.text, '\n'));
    }
}

void SourceOutline::add_switches(std::size_t branch, bool enters, std::vector<Switch>& switches) const {
    add_deciding(branches_[branch].condition, enters, switches);
    std::vector<std::size_t> earlier;
    for (auto each = branches_[branch].previous; each; each = branches_[*each].previous) earlier.push_back(*each);
    for (; !earlier.empty(); earlier.pop_back()) add_deciding(branches_[earlier.back()].condition, !enters, switches);
}

std::vector<SourceOutline::Switch> SourceOutline::switches_for(std::vector<const Line*> lines) const {
    // Not every device has these types.
    const auto is_optional = [](const std::string& token) {
        return token.starts_with("double") || token.starts_with("half");
    };
    std::ranges::stable_partition(lines,
                                  [&](const Line* line) { return std::ranges::none_of(line->tokens, is_optional); });
    std::vector<Switch> switches;
    for (const Line* line : lines) {
        for (auto branch = line->branch; branch; branch = branches_[*branch].parent)
            add_switches(*branch, true, switches);
    }
    return switches;
}

std::vector<SourceOutline::Switch> SourceOutline::switches_for_name(std::string_view name) const {
    std::vector<const Line*> found;
    for (const Line& line : lines_) {
        const Tokens& tokens = line.tokens;
        const bool ends_typedef =
            is_one_of(token_at(tokens, 0), {"typedef", "}"}) && token_at(tokens, tokens.size() - 2) == name;
        if (line.directive == "define" ? token_at(tokens, 0) == name : ends_typedef) found.push_back(&line);
    }
    return switches_for(std::move(found));
}

std::vector<SourceOutline::Switch> SourceOutline::switches_for_kernels() const {
    std::vector<const Line*> found;
    const auto marks_kernel = [](const std::string& token) { return is_one_of(token, {"kernel", "__kernel"}); };
    for (const Line& line : lines_) {
        if (std::ranges::any_of(line.tokens, marks_kernel)) found.push_back(&line);
    }
    return switches_for(std::move(found));
}

std::vector<SourceOutline::Switch> SourceOutline::switches_against_error(std::size_t number,
                                                                         std::string_view message) const {
    std::vector<Switch> switches;
    const Tokens words = tokens_of(message);
    for (const Line& line : lines_) {
        if (line.directive != "error" || line.number != number || line.tokens != words) continue;
        for (auto branch = line.branch; branch; branch = branches_[*branch].parent)
            add_switches(*branch, false, switches);
    }
    return switches;
}

std::size_t SourceOutline::count_uses(std::string_view name) const {
    std::size_t count = 0;
    for (const Line& line : lines_) count += std::size_t(std::ranges::count(line.tokens, name));
    return count;
}

std::string SourceOutline::suggested_value(std::string_view name) const {
    const auto found = std::ranges::find(suggestions_, name, &Switch::name);
    return found != suggestions_.end() ? found->value : "";
}

SourceOutline::Use SourceOutline::use_of(std::string_view name) const {
    Use use = Use::none;
    for (const Line& line : lines_) {
        if (line.directive == "error") continue;
        for (std::size_t index = line.directive == "define" ? 1 : 0; index < line.tokens.size(); ++index) {
            if (line.tokens[index] == name) use = std::max(use, use_at(line.tokens, index));
        }
    }
    for (const Branch& branch : branches_) {
        for (std::size_t index = 0; index < branch.condition.size(); ++index) {
            if (branch.condition[index] == name && is_one_of(token_at(branch.condition, index + 1), {"<", ">", "%"}))
                use = std::max(use, Use::number);
        }
    }
    return use;
}

}  // namespace pdlb::init
