#include "kernel/guard/substitutions.hpp"

#include <clang/Basic/SourceManager.h>

#include "kernel/guard/text_edits.hpp"

namespace pdlb::kernel {

void Substitutions::replace(clang::SourceRange tokens, std::string text) {
    const auto [begin, end] = offsets_of(tokens, ast_);
    replace(begin, end, std::move(text));
}

std::string Substitutions::text_of(unsigned begin, unsigned end) const {
    const std::string_view whole = original();
    std::string text;
    for (auto next = replacements_.lower_bound(begin); next != replacements_.end() && next->first < end;
         next = replacements_.lower_bound(begin)) {
        text.append(whole.substr(begin, next->first - begin)).append(next->second.second);
        begin = next->second.first;
    }
    return text.append(whole.substr(begin, end - begin));
}

std::string Substitutions::text_of(clang::SourceRange tokens) const {
    const auto [begin, end] = offsets_of(tokens, ast_);
    return text_of(begin, end);
}

std::string_view Substitutions::original() const {
    const clang::SourceManager& sources = ast_.getSourceManager();
    return sources.getBufferData(sources.getMainFileID());
}

}  // namespace pdlb::kernel
