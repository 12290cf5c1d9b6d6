#include "frontend/offload/nest_format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <string_view>

#include "pdlb/pdlb.h"
#include "support/text.hpp"

namespace pdlb::offload {
namespace {

/// An affine subscript has only numbers, sizes, iterators and the functions that bounds are made of.
bool is_affine_word(std::string_view word, std::string_view source) {
    if (std::isdigit(static_cast<unsigned char>(word.front())) != 0 || word.starts_with("pdlb_")) return true;
    const auto has = [&](const std::string& text) { return source.find(text) != std::string_view::npos; };
    return has(fmt::format("long {} =", word)) || has(fmt::format(", {} =", word)) ||
           has(fmt::format("const long {},", word)) || has(fmt::format("const long {})", word));
}

bool is_exact_source(std::string_view source) {
    // The program's own names all end in an underscore, so none is among these.
    constexpr std::string_view inexact =
        " sqrt fmin fmax fdim fmod remainder ldexp exp exp2 expm1 log log2 log10 log1p pow cbrt hypot sin cos tan asin "
        "acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc tgamma ";
    int open_subscripts = 0;
    for (std::string_view rest = source; !rest.empty();) {
        const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_in_word));
        if (rest.front() == '[') ++open_subscripts;
        if (rest.front() == ']') --open_subscripts;
        if (!word.empty() && inexact.find(fmt::format(" {} ", word)) != std::string_view::npos) return false;
        if (!word.empty() && open_subscripts > 0 && !is_affine_word(word, source)) return false;
        rest.remove_prefix(std::max<std::size_t>(word.size(), 1));
    }
    return source.find("FP_CONTRACT ON") == std::string_view::npos;
}

}  // namespace

bool has_exact_kernels(const pdlb_nest& nest) {
    if (nest.format != 1) return true;
    const auto has_floating_parts = [](const pdlb_nest_datum& datum) {
        return (datum.flags & PDLB_NEST_SCRATCH) != 0 && (datum.type == PDLB_FLOAT || datum.type == PDLB_DOUBLE) &&
               std::string_view(datum.name).find("_parts") != std::string_view::npos;
    };
    return is_exact_source(nest.gpu.source) &&
           std::ranges::none_of(std::span(nest.data, std::size_t(nest.data_count)), has_floating_parts);
}

}  // namespace pdlb::offload
