#include "io/jobfile/names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {

std::size_t name_length(std::string_view text) {
    std::size_t length = 0;
    for (const char letter : text) {
        const bool starts = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
                            static_cast<unsigned char>(letter) >= 0x80;
        if (!starts && (length == 0 || letter < '0' || letter > '9')) break;
        ++length;
    }
    return length;
}

void Names::check_new(const std::string& name, Place place, bool may_hide) const {
    if (name.empty() || name_length(name) != name.size()) {
        place.fail(fmt::format("'{}' cannot be a name: use letters, digits and _, and start with a letter", name));
    }
    const auto symbol = find(name);
    if (!symbol) return;
    const bool is_loop = symbol->kind == Symbol::Kind::loop;
    const Place earlier = is_loop ? loops_[symbol->index].second : declared_.find(name)->second.place;
    // Whoever uses another file's job cannot be expected to know the variables of its loops.
    if (may_hide && earlier.document != place.document) return;
    place.fail(
        fmt::format("the name '{}' is taken at {}, and parameters, buffers and loop variables share their "
                    "names: rename one",
                    name, earlier.text()));
}

void Names::declare(const std::string& name, Symbol symbol, Place place) {
    check_new(name, place, false);
    if (declared_.size() == max_names_in_job) {
        place.fail(fmt::format("the job passes the limit of {} parameters and buffers", max_names_in_job));
    }
    declared_.emplace(name, Declaration{symbol, place});
}

void Names::enter_loop(const std::string& variable, Place place) {
    check_new(variable, place, true);
    loops_.emplace_back(variable, place);
}

std::optional<Symbol> Names::find(std::string_view name) const {
    for (std::uint32_t depth = 0; depth < loops_.size(); ++depth) {
        if (loops_[depth].first == name) return Symbol{Symbol::Kind::loop, depth};
    }
    const auto found = declared_.find(name);
    return found != declared_.end() ? std::optional(found->second.symbol) : std::nullopt;
}

Symbol Names::mention(std::string_view name, Place place) {
    if (const auto symbol = find(name)) return mentions_.emplace_back(*symbol);
    std::vector<std::string> known;
    known.reserve(loops_.size() + declared_.size());
    for (const auto& loop : loops_) known.push_back(loop.first);
    for (const auto& declared : declared_) known.push_back(declared.first);
    const std::string guess = known.empty() ? "" : fmt::format("did you mean '{}'? Or ", nearest_name(name, known));
    place.fail(fmt::format(R"(unknown name '{}': {}add it to "params" or "buffers")", name, guess));
}

bool Names::is_needed_as_number(Symbol symbol) const {
    return std::ranges::count(mentions_, symbol) > std::ranges::count(text_mentions_, symbol);
}

std::uint32_t Names::mention_buffer(std::string_view name, Place place) {
    const Symbol symbol = mention(name, place);
    if (symbol.kind != Symbol::Kind::buffer)
        place.fail(fmt::format("'{}' is a number, where a buffer is needed", name));
    return symbol.index;
}

}  // namespace pdlb::io
