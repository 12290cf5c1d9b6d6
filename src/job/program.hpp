#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/digest.hpp"

namespace pdlb::inline job {

/// One piece of OpenCL C, as the user gave it.
struct SourceText {
    std::string name;  ///< Shown in the compiler's messages.
    std::string text;
    std::filesystem::path folder;  ///< Searched first for what it includes.

    /// Reads `folder / name`.
    static SourceText from_file(const std::filesystem::path& folder, const std::filesystem::path& name);
};

struct ProgramInputs {
    std::vector<SourceText> parts;  ///< Joined in this order.
    std::vector<std::pair<std::string, std::string>> defines;
    std::vector<std::filesystem::path> include_folders;
    std::string options;           ///< Split as a shell would; its -I, -D and -U are understood.
    std::filesystem::path folder;  ///< Relative include folders are found from here.
    bool keeps_headers = false;    ///< Its files may change before its first job is analysed.
};

/// The contents of headers, by their absolute paths.
using HeaderTexts = std::map<std::string, std::string>;

/// A program as one text, with its macros and included files written in, so that no driver's cache can serve a stale
/// header, and no path has to survive a driver's option parser.
struct ProgramSource {
    std::string name;
    std::string text;
    std::vector<std::string> options;
    Digest digest;          ///< Of the text and the options; unique, if it is transient.
    Digest lasting_digest;  ///< Of what was assembled, with its search folders: the same in every run.
    /// The headers that were read for it, and those that it may read.
    std::vector<std::filesystem::path> headers;
    /// Empty unless only a preprocessor can tell which files it includes, as with `#include MACRO` or `__has_include`.
    /// Its includes are then left in the text, and are looked for here.
    std::vector<std::filesystem::path> search_folders;
    bool is_transient = false;  ///< Nothing that is made from it may be stored.
    HeaderTexts header_texts;   ///< What the preprocessor reads in place of these files.
};

/// The paths at which a preprocessor may have looked for headers. Each has the time of its file's last change, in
/// nanoseconds, or 0 if no file was there.
using HeaderPaths = std::map<std::string, std::int64_t>;

/// What a device's compiler defines: each macro's expansion, or none for a name that it leaves undefined.
using MacroValues = std::map<std::string, std::optional<std::string>>;

/// Throws Error if a file cannot be read or the text passes its limit.
std::shared_ptr<const ProgramSource> assemble_program(const ProgramInputs& inputs);

/// `program` with another text, which includes no files.
std::shared_ptr<const ProgramSource> with_text(const ProgramSource& program, std::string text);

/// For a rewritten program: the driver has given its warnings for the one that was written.
ProgramSource without_warnings(ProgramSource program);

/// A copy that no driver takes for a program that this process has run before, so its variables start afresh.
std::shared_ptr<const ProgramSource> fresh_instance(const ProgramSource& program);

}  // namespace pdlb::inline job
