#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/jobfile/document.hpp"

namespace pdlb::io {

/// What a name in a job stands for.
struct Symbol {
    /// `file` is a buffer's whole file, which does not depend on its slice, type or shape.
    enum class Kind : std::uint8_t { parameter, buffer, loop, file };

    Kind kind = Kind::parameter;
    std::uint32_t index = 0;  ///< Among the job's parameters or buffers; for a loop's variable, the loop's depth.

    auto operator<=>(const Symbol&) const = default;
};

/// How many letters at the start of `text` make a name.
std::size_t name_length(std::string_view text);

/// A job's one namespace, while the job is being read. It notes which names are mentioned.
class Names {
public:
    void declare(const std::string& name, Symbol symbol, Place place);
    void enter_loop(const std::string& variable, Place place);
    void leave_loop() { loops_.pop_back(); }
    std::size_t loop_depth() const { return loops_.size(); }

    std::optional<Symbol> find(std::string_view name) const;
    /// Fails at `place` if the name is unknown.
    Symbol mention(std::string_view name, Place place);
    std::uint32_t mention_buffer(std::string_view name, Place place);
    /// For a mention that needs only the parameter's text, as in a job's name or a path.
    Symbol mention_as_text(std::string_view name, Place place) {
        return text_mentions_.emplace_back(mention(name, place));
    }
    /// The last mention, which is of a buffer, needs only its file.
    Symbol narrow_to_file() { return mentions_.back() = {Symbol::Kind::file, mentions_.back().index}; }
    bool is_needed_as_number(Symbol symbol) const;
    /// Every mention so far, in order.
    const std::vector<Symbol>& mentions() const { return mentions_; }

    bool in_steps = false;    ///< Only there may a buffer's elements be read.
    bool reads_data = false;  ///< Set by each expression that reads one.

private:
    struct Declaration {
        Symbol symbol;
        Place place;
    };

    void check_new(const std::string& name, Place place, bool may_hide) const;

    std::map<std::string, Declaration, std::less<>> declared_;
    std::vector<std::pair<std::string, Place>> loops_;
    std::vector<Symbol> mentions_;
    std::vector<Symbol> text_mentions_;
};

}  // namespace pdlb::io
