#include "frontend/cc/polyhedral/code_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <functional>
#include <memory>
#include <optional>

#include "support/text.hpp"

namespace pdlb::cc {
namespace {

/// Calls `visit` with each word, and with each character between words.
void for_each_token(std::string_view code, const std::function<void(std::string_view)>& visit) {
    while (!code.empty()) {
        const auto length = std::max<std::size_t>(1, std::ranges::find_if_not(code, is_in_word) - code.begin());
        visit(code.substr(0, length));
        code.remove_prefix(length);
    }
}

/// None unless it is one sum of whole multiples of parameters. isl takes far longer to print even those.
std::optional<std::string> text_of_sum(const isl::pw_aff& value) {
    if (value.n_piece() != 1) return std::nullopt;
    isl::aff sum;
    value.foreach_piece([&](const isl::set&, const isl::multi_aff& piece) { sum = piece.at(0); });
    if (isl_aff_dim(sum.get(), isl_dim_div) != 0 || !isl::manage(isl_aff_get_denominator_val(sum.get())).is_one())
        return std::nullopt;
    std::vector<std::pair<std::string, isl::val>> terms;
    for (int position = 0; position < isl_aff_dim(sum.get(), isl_dim_param); ++position) {
        const isl::val factor = isl::manage(isl_aff_get_coefficient_val(sum.get(), isl_dim_param, position));
        if (!factor.is_zero()) terms.emplace_back(isl_aff_get_dim_name(sum.get(), isl_dim_param, position), factor);
    }
    std::ranges::sort(terms, {}, [](const auto& term) { return std::pair(term.second.is_neg(), term.first); });
    if (terms.empty() || !sum.constant_val().is_zero()) terms.emplace_back("", sum.constant_val());
    std::string text;
    for (const auto& [name, factor] : terms) {
        if (factor.abs().gt(LONG_MAX)) return std::nullopt;
        text += text.empty() ? (factor.is_neg() ? "-" : "") : factor.is_neg() ? " - " : " + ";
        const long size = factor.abs().num_si();
        text += name.empty() ? std::to_string(size) : size == 1 ? name : fmt::format("{} * {}", size, name);
    }
    return text;
}

}  // namespace

std::string c_text(const isl::ast_expr& expression) {
    isl_printer* printer = isl_printer_set_output_format(isl_printer_to_str(isl_context().get()), ISL_FORMAT_C);
    printer = isl_ast_expr_op_type_set_print_name(printer, isl_ast_expr_op_min, "pdlb_min");
    printer = isl_ast_expr_op_type_set_print_name(printer, isl_ast_expr_op_max, "pdlb_max");
    printer = isl_ast_expr_op_type_set_print_name(printer, isl_ast_expr_op_fdiv_q, "pdlb_floor");
    printer = isl_printer_print_ast_expr(printer, expression.get());
    const std::unique_ptr<char, void (*)(void*)> text(isl_printer_get_str(printer), std::free);
    isl_printer_free(printer);
    if (!text) isl::exception::throw_last_error(isl_context());
    return text.get();
}

std::string c_text(const isl::pw_aff& value, const isl::set& context) {
    if (std::optional<std::string> text = text_of_sum(value)) return *text;
    const isl::set known = context.intersect(value.domain()).coalesce();
    if (known.is_empty()) return "0";
    return c_text(isl::ast_build::from_context(known).expr_from(value.gist(known).coalesce()));
}

std::string c_text(const isl::set& condition, const isl::set& context) {
    if (context.is_subset(condition)) return "1";
    const isl::set aligned = context.intersect(isl::set::universe(condition.space()));
    const isl::set rest = condition.intersect(isl::set::universe(aligned.space())).gist(aligned).coalesce();
    return c_text(isl::ast_build::from_context(aligned).expr_from(rest));
}

std::string arithmetic_functions(std::string_view qualifiers) {
    return fmt::format(
        "{0}long pdlb_min(long a, long b) {{ return a < b ? a : b; }}\n"
        "{0}long pdlb_max(long a, long b) {{ return a > b ? a : b; }}\n"
        "{0}long pdlb_floor(long a, long b) {{ return a < 0 ? -((b - 1 - a) / b) : a / b; }}\n",
        qualifiers);
}

std::string grouped(const std::string& expression) {
    return std::ranges::all_of(expression, is_in_word) ? expression : "(" + expression + ")";
}

std::string flat_position(const Names& subscripts, const Names& extents) {
    std::string position = subscripts.front();
    for (std::size_t inner = 1; inner < subscripts.size(); ++inner) {
        position =
            fmt::format("{} * {} + {}", grouped(position), grouped(extents[inner - 1]), grouped(subscripts[inner]));
    }
    return position;
}

std::set<std::string> names_in(std::string_view code) {
    std::set<std::string> names;
    for_each_token(code, [&](std::string_view token) { names.emplace(token); });
    return names;
}

std::string with_names_replaced(std::string_view code, const std::map<std::string, std::string>& replacements) {
    std::string result;
    for_each_token(code, [&](std::string_view token) {
        const auto found = replacements.find(std::string(token));
        result += found != replacements.end() ? found->second : token;
    });
    return result;
}

std::string indented(std::string_view lines) {
    std::string result;
    for (const char letter : lines) {
        if (letter != '\n' && (result.empty() || result.back() == '\n')) result += "    ";
        result += letter;
    }
    return result;
}

std::string block_of(const std::string& head, std::string_view lines) {
    return head + (head.empty() ? "{\n" : " {\n") + indented(lines) + "}\n";
}

std::string c_string(std::string_view text) {
    std::string literal = "\"";
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto letter = static_cast<unsigned char>(text[at]);
        const bool may_be_trigraph = letter == '?' && at > 0 && text[at - 1] == '?';
        if (letter == '\n') {
            literal += at + 1 < text.size() ? "\\n\"\n    \"" : "\\n";
        } else if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\' || may_be_trigraph) {
            literal += fmt::format("\\{:03o}", letter);
        } else {
            literal += char(letter);
        }
    }
    return literal + '"';
}

std::string opencl_type(Scalar scalar) {
    return DataType{scalar}.name();
}

std::string c_type(Scalar scalar) {
    const std::string name = opencl_type(scalar);
    return name.front() == 'u' ? "unsigned " + name.substr(1) : scalar == Scalar::i8 ? "signed char" : name;
}

}  // namespace pdlb::cc
