#include "kernel/guard/text_edits.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>

#include <algorithm>

namespace pdlb::kernel {

std::pair<unsigned, unsigned> offsets_of(clang::SourceRange tokens, const clang::ASTContext& ast) {
    const clang::SourceManager& sources = ast.getSourceManager();
    const clang::CharSourceRange range =
        clang::Lexer::makeFileCharRange(clang::CharSourceRange::getTokenRange(tokens), sources, ast.getLangOpts());
    if (range.isInvalid() || !sources.isWrittenInMainFile(range.getBegin()))
        throw Unguardable("one of OpenCL's macros hides a part of it");
    const unsigned begin = sources.getFileOffset(range.getBegin());
    const unsigned end = sources.getFileOffset(range.getEnd());
    if (tokens.getBegin() == tokens.getEnd()) return {begin, end};

    // Clang's range of a vector such as `(float4)(0)` stops short of its last parenthesis.
    const llvm::StringRef whole = sources.getBufferData(sources.getMainFileID());
    clang::Lexer lexer(sources.getLocForStartOfFile(sources.getMainFileID()), ast.getLangOpts(), whole.begin(),
                       whole.begin() + begin, whole.end());
    clang::Token token{};
    unsigned reached = begin;
    for (int open = 0; (reached < end || open > 0) && token.isNot(clang::tok::eof);) {
        lexer.LexFromRawLexer(token);
        open += int(token.is(clang::tok::l_paren)) - int(token.is(clang::tok::r_paren));
        reached = sources.getFileOffset(token.getEndLoc());
    }
    return {begin, reached};
}

unsigned start_of_statements(clang::SourceLocation brace, const clang::ASTContext& ast) {
    const clang::SourceManager& sources = ast.getSourceManager();
    const llvm::StringRef whole = sources.getBufferData(sources.getMainFileID());
    for (unsigned start = offsets_of(brace, ast).second;;) {
        const llvm::StringRef rest = whole.substr(start).ltrim();
        constexpr std::array leading{"#line", "#pragma OPENCL", "#pragma STDC", "#pragma clang fp"};
        if (std::ranges::none_of(leading, [&](const char* words) { return rest.starts_with(words); })) return start;
        start = unsigned(whole.size() - rest.size() + rest.find('\n'));
    }
}

TextEdits::Wrap& TextEdits::wrap(clang::SourceRange tokens) {
    const auto [begin, end] = offsets_of(tokens, ast_);
    return edits_.emplace_back(Edit{begin, end}).wrap;
}

void TextEdits::replace(clang::SourceRange tokens, std::string text) {
    wrap(tokens).before = std::move(text);
    edits_.back().erases = true;
}

void TextEdits::replace_token_after(clang::SourceLocation token, std::string text) {
    const auto next = clang::Lexer::findNextToken(ast_.getSourceManager().getFileLoc(token), ast_.getSourceManager(),
                                                  ast_.getLangOpts());
    replace(next ? next->getLocation() : clang::SourceLocation(), std::move(text));
}

void TextEdits::begin_block(clang::SourceLocation brace, const std::string& text) {
    wrap(brace).after = "\n" + text + "\n";
    edits_.back().end = start_of_statements(brace, ast_);
}

std::string TextEdits::result() const {
    std::vector<const Edit*> edits;
    edits.reserve(edits_.size());
    for (const Edit& edit : edits_) edits.push_back(&edit);
    std::ranges::stable_sort(edits, {},
                             [](const Edit* edit) { return std::tuple(edit->begin, ~edit->end, edit->erases); });

    const clang::SourceManager& sources = ast_.getSourceManager();
    const std::string_view original = sources.getBufferData(sources.getMainFileID());
    std::string text;
    unsigned copied = 0;
    std::vector<const Edit*> open;
    const auto advance_to = [&](unsigned offset) {
        for (; !open.empty() && open.back()->end <= offset; open.pop_back()) {
            text += original.substr(copied, open.back()->end - copied);
            text += open.back()->wrap.after;
            copied = open.back()->end;
        }
        text += original.substr(copied, offset - copied);
        copied = offset;
    };
    for (const Edit* edit : edits) {
        if (edit->begin < copied) continue;  // It lies in erased text.
        advance_to(edit->begin);
        if (!open.empty() && edit->end > open.back()->end) throw Unguardable("two of its changes overlap");
        text += edit->wrap.before;
        if (edit->erases) copied = edit->end;
        open.push_back(edit);
    }
    advance_to(unsigned(original.size()));
    return text;
}

}  // namespace pdlb::kernel
