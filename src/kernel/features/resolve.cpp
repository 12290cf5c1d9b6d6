#include "kernel/features/resolve.hpp"

#include <clang/Basic/DiagnosticLex.h>
#include <clang/Basic/Version.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/Preprocessor.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "job/source_lines.hpp"
#include "kernel/features/clang_invocation.hpp"
#include "support/text.hpp"

namespace pdlb::kernel {
namespace {

/// What the preprocessor did in one inclusion of a file, by offsets into it.
struct Inclusion {
    std::map<unsigned, unsigned> skipped;       // From the start to the end of each range.
    std::map<unsigned, clang::FileID> entered;  // An invalid one for a header that its guard made empty.
};

using Inclusions = std::map<clang::FileID, Inclusion>;

/// Notes the preprocessor's decisions, and the headers and the compiler's macros that they and the code depend on.
class DirectiveRecorder final : public clang::PPCallbacks {
public:
    DirectiveRecorder(clang::Preprocessor& preprocessor, const ProgramSource& source, const MacroValues& macros,
                      Inclusions& inclusions, ResolvedProgram& result)
        : preprocessor_(preprocessor),
          sources_(preprocessor.getSourceManager()),
          source_(source),
          macros_(macros),
          inclusions_(inclusions),
          result_(result) {}

    void FileChanged(clang::SourceLocation start, FileChangeReason reason, clang::SrcMgr::CharacteristicKind,
                     clang::FileID) override {
        const clang::FileID file = sources_.getFileID(start);
        if (reason == EnterFile) note_include(sources_.getIncludeLoc(file), file);
    }
    void FileSkipped(const clang::FileEntryRef&, const clang::Token& name, clang::SrcMgr::CharacteristicKind) override {
        note_include(name.getLocation(), {});
    }
    void SourceRangeSkipped(clang::SourceRange range, clang::SourceLocation last_directive) override {
        const auto [file, begin] = sources_.getDecomposedLoc(range.getBegin());
        inclusions_[file].skipped[begin] =
            sources_.getFileOffset(last_directive.isValid() ? last_directive : range.getEnd());
    }

    void HasInclude(clang::SourceLocation place, llvm::StringRef name, bool, clang::OptionalFileEntryRef,
                    clang::SrcMgr::CharacteristicKind) override {
        note_header(place, name);
    }
    void InclusionDirective(clang::SourceLocation place, const clang::Token&, llvm::StringRef name, bool,
                            clang::CharSourceRange, clang::OptionalFileEntryRef, llvm::StringRef, llvm::StringRef,
                            const clang::Module*,
#if CLANG_VERSION_MAJOR >= 19
                            bool,
#endif
                            clang::SrcMgr::CharacteristicKind) override {
        note_header(place, name);
    }

    void MacroDefined(const clang::Token& name, const clang::MacroDirective* macro) override {
        if (is_built_in(name.getLocation())) return;
        // An include guard is the program's own, so no device need be asked about it.
        const std::string text = name_of(name);
        if (text == last_new_name_ && macro->getMacroInfo()->tokens_empty() && !text.starts_with("cl_"))
            result_.device_macros.erase(text);
        result_.own_macros.insert(text);
        last_new_name_.clear();
    }
    void MacroUndefined(const clang::Token& name, const clang::MacroDefinition&,
                        const clang::MacroDirective*) override {
        if (!is_built_in(name.getLocation())) result_.own_macros.insert(name_of(name));
    }

    void Defined(const clang::Token& name, const clang::MacroDefinition& macro, clang::SourceRange) override {
        note_test(name, macro);
    }
    void Ifdef(clang::SourceLocation, const clang::Token& name, const clang::MacroDefinition& macro) override {
        note_test(name, macro);
    }
    void Ifndef(clang::SourceLocation, const clang::Token& name, const clang::MacroDefinition& macro) override {
        const std::size_t known = result_.device_macros.size();
        note_test(name, macro);
        if (result_.device_macros.size() > known) last_new_name_ = name_of(name);
    }
    using PPCallbacks::Elifdef;
    void Elifdef(clang::SourceLocation, const clang::Token& name, const clang::MacroDefinition& macro) override {
        note_test(name, macro);
    }
    using PPCallbacks::Elifndef;
    void Elifndef(clang::SourceLocation, const clang::Token& name, const clang::MacroDefinition& macro) override {
        note_test(name, macro);
    }

    void MacroExpands(const clang::Token& name, const clang::MacroDefinition& macro, clang::SourceRange,
                      const clang::MacroArgs*) override {
        if (is_built_in(sources_.getSpellingLoc(name.getLocation()))) return;
        const std::string text = name_of(name);
        const clang::MacroInfo& definition = *macro.getMacroInfo();
        if (definition.isBuiltinMacro()) {
            if ((text.starts_with("__has_") && !text.starts_with("__has_include")) || text.starts_with("__is_"))
                result_.is_certain = false;
        } else if (preprocessor_.isParsingIfOrElifDirective() || describes_device(text, definition)) {
            note_use(text);
        }
    }

private:
    static std::string name_of(const clang::Token& token) { return token.getIdentifierInfo()->getName().str(); }

    bool is_built_in(clang::SourceLocation location) const {
        const clang::SourceLocation written = sources_.getExpansionLoc(location);
        return sources_.getFileID(written) == preprocessor_.getPredefinesFileID() ||
               (sources_.getFileID(written) != sources_.getMainFileID() &&
                std::string_view(sources_.getFilename(written)).starts_with(built_in_folder));
    }

    /// The header's other macros, such as FLT_MAX, are fixed by the specification.
    bool describes_device(const std::string& name, const clang::MacroInfo& definition) const {
        return macros_.contains(name) || name.starts_with("cl_") || name.starts_with("__opencl_c") ||
               sources_.getFileID(definition.getDefinitionLoc()) == preprocessor_.getPredefinesFileID();
    }

    void note_include(clang::SourceLocation directive, clang::FileID file) {
        if (directive.isInvalid()) return;
        const auto [parent, offset] = sources_.getDecomposedExpansionLoc(directive);
        inclusions_[parent].entered[offset] = file;
    }
    void note_test(const clang::Token& name, const clang::MacroDefinition& macro) {
        last_new_name_.clear();
        if (!is_built_in(name.getLocation()) && !(macro && macro.getMacroInfo()->isBuiltinMacro()))
            note_use(name_of(name));
    }
    void note_use(const std::string& name) {
        if (!result_.own_macros.contains(name)) result_.device_macros.insert(name);
    }

    /// Notes each place where a header that the program asks for could be.
    void note_header(clang::SourceLocation place, std::string_view name) {
        if (name.starts_with(built_in_folder)) return;
        const std::filesystem::path includer = sources_.getFilename(sources_.getExpansionLoc(place)).str();
        if (!includer.native().starts_with(built_in_folder)) note_path(includer.parent_path() / name);
        for (const auto& folder : source_.search_folders) note_path(folder / name);
    }

    void note_path(const std::filesystem::path& path) {
        struct stat status {};
        const bool is_file = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
        result_.header_paths.emplace(path,
                                     is_file ? status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec : 0);
    }

    clang::Preprocessor& preprocessor_;
    const clang::SourceManager& sources_;
    const ProgramSource& source_;
    const MacroValues& macros_;
    Inclusions& inclusions_;
    ResolvedProgram& result_;
    std::string last_new_name_;  // Of an #ifndef that no other directive has followed.
};

/// A name in an #if that is no macro counts as zero, and Clang reports it only by a warning.
class UndefinedNames final : public clang::DiagnosticConsumer {
public:
    explicit UndefinedNames(ResolvedProgram& result) : result_(result) {}

    void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
        DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
        if (diagnostic.getID() != clang::diag::warn_pp_undef_identifier) return;
        const std::string name = diagnostic.getArgIdentifier(0)->getName().str();
        const clang::SourceManager& sources = diagnostic.getSourceManager();
        const clang::SourceLocation place = sources.getExpansionLoc(diagnostic.getLocation());
        const bool in_header = !sources.isWrittenInMainFile(place) &&
                               std::string_view(sources.getFilename(place)).starts_with(built_in_folder);
        if (!in_header && !result_.own_macros.contains(name)) result_.device_macros.insert(name);
    }

private:
    ResolvedProgram& result_;
};

bool is_decided(const SourceLine& line) {
    constexpr std::array conditionals{"if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else", "endif"};
    return std::ranges::count(conditionals, line.directive) > 0 ||
           (line.directive == "pragma" && line.operand == "once");
}

void write_resolved(clang::FileID file, const clang::SourceManager& sources, Inclusions& inclusions,
                    std::string& text) {
    const std::string_view whole = sources.getBufferData(file);
    const Inclusion& inclusion = inclusions[file];
    for (const SourceLine& line : split_source_lines(without_byte_order_mark(whole))) {
        const auto begin = unsigned(line.text.data() - whole.data());
        const auto end = unsigned(begin + line.text.size());
        const auto range = inclusion.skipped.lower_bound(end);
        const bool is_skipped = range != inclusion.skipped.begin() && std::prev(range)->second >= begin;
        const auto header = inclusion.entered.lower_bound(begin);
        const bool includes = header != inclusion.entered.end() && header->first < end;
        if (includes && header->second.isValid()) {
            text +=
                line_directive(1, sources.getPresumedLoc(sources.getLocForStartOfFile(header->second)).getFilename());
            write_resolved(header->second, sources, inclusions, text);
            const clang::PresumedLoc next = sources.getPresumedLoc(sources.getComposedLoc(file, end));
            text += "\n\n" + line_directive(next.getLine(), next.getFilename());
        } else if (includes || is_skipped || is_decided(line)) {
            // The lines that follow a skipped header, which was written in beforehand, are numbered by its marks.
            const bool is_mark = line.text.starts_with("#line ") && line.operand.ends_with('"');
            text += is_mark ? line.text : std::string(std::size_t(std::ranges::count(line.text, '\n')), '\n');
        } else {
            text += line.text;
        }
    }
}

class ResolveAction final : public clang::PreprocessOnlyAction {
public:
    ResolveAction(const ProgramSource& source, const MacroValues& macros, ResolvedProgram& result)
        : source_(source), macros_(macros), result_(result) {}

private:
    void ExecuteAction() override {
        clang::CompilerInstance& compiler = getCompilerInstance();
        compiler.getDiagnostics().setIgnoreAllWarnings(false);
        compiler.getDiagnostics().setSeverity(clang::diag::warn_pp_undef_identifier, clang::diag::Severity::Warning,
                                              {});
        clang::Preprocessor& preprocessor = compiler.getPreprocessor();
        preprocessor.addPPCallbacks(
            std::make_unique<DirectiveRecorder>(preprocessor, source_, macros_, inclusions_, result_));
        PreprocessOnlyAction::ExecuteAction();
        const clang::SourceManager& sources = compiler.getSourceManager();
        write_resolved(sources.getMainFileID(), sources, inclusions_, result_.text);
    }

    const ProgramSource& source_;
    const MacroValues& macros_;
    ResolvedProgram& result_;
    Inclusions inclusions_;
};

}  // namespace

ResolvedProgram resolve_directives(const ProgramSource& source, const MacroValues& macros) {
    ResolvedProgram result;
    UndefinedNames diagnostics(result);
    if (!run_clang(source, macros, "-cl-std=CL1.2", std::make_unique<ResolveAction>(source, macros, result),
                   diagnostics))
        result.is_certain = false;
    return result;
}

}  // namespace pdlb::kernel
