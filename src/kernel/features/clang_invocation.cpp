#include "kernel/features/clang_invocation.hpp"

#include <clang/Frontend/FrontendAction.h>
#include <clang/Tooling/Tooling.h>
#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <algorithm>
#include <span>

#include "support/embedded_file.hpp"

namespace pdlb::kernel {

std::span<const EmbeddedFile> opencl_headers();

namespace {

constexpr const char* virtual_header = "/pdlb-built-in/opencl-c-base.h";
constexpr const char* virtual_macros = "/pdlb-built-in/device.h";
constexpr const char* virtual_source = "/pdlb-built-in/program.cl";

/// Whether it has numbers, and no names or strings.
bool is_numeric(std::string_view expansion) {
    bool has_number = false;
    bool in_number = false;
    for (const char letter : expansion) {
        const bool is_word = llvm::isAlnum(letter) || letter == '_';
        if (letter == '"' || (is_word && !in_number && !llvm::isDigit(letter))) return false;
        in_number = is_word || (in_number && letter == '.');
        has_number = has_number || in_number;
    }
    return has_number;
}

/// An expansion that is no number may name the driver's internals, so Clang learns only that the macro is defined.
std::string definitions_of(const MacroValues& macros) {
    std::string text;
    for (const auto& [name, value] : macros) {
        text += !value               ? fmt::format("#undef {}\n", name)
                : is_numeric(*value) ? fmt::format("#undef {0}\n#define {0} {1}\n", name, *value)
                                     : fmt::format("#ifndef {0}\n#define {0} {0}\n#endif\n", name);
    }
    return text;
}

bool changes_meaning(std::string_view option) {
    return option.starts_with("-cl-std=") || option == "-cl-single-precision-constant" ||
           option == "-cl-fast-relaxed-math" || option == "-cl-finite-math-only";
}

std::vector<std::string> clang_command(const ProgramSource& source, const char* standard) {
    // clang-format off
    std::vector<std::string> command{
        "clang", "-cc1", "-triple", "spir64-unknown-unknown", "-x", "cl", standard,
        "-O0", "-disable-llvm-passes", "-disable-O0-optnone",
        "-ffp-contract=off",  // A fused multiply-add no longer says whether it adds or subtracts.
        "-include", virtual_header, "-include", virtual_macros,
        "-fdeclare-opencl-builtins", "-nostdsysteminc", "-nobuiltininc",
        "-D__OPENCL_VERSION__=300", "-D__IMAGE_SUPPORT__=1",
        "-fgnu89-inline",   // C99 would leave an inline function without a body.
        "-fgnu-keywords",   // asm and typeof.
        "-Wno-everything",  // Also those that are errors by default, but not in drivers' older compilers.
        "-ferror-limit", "10", "-fno-caret-diagnostics"};
    // clang-format on
    std::ranges::copy_if(source.options, std::back_inserter(command), changes_meaning);
    // An assembled program has its own macros in its text, but not every program can be assembled.
    std::ranges::copy_if(source.options, std::back_inserter(command),
                         [](const std::string& option) { return option.starts_with("-D") && option != "-D"; });
    for (const auto& folder : source.search_folders) command.push_back("-I" + folder.string());
    command.emplace_back(virtual_source);
    return command;
}

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system_with(const ProgramSource& source,
                                                                 const MacroValues& macros) {
    const auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
    const auto add = [&](const std::string& path, std::string_view contents) {
        memory->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(contents));
    };
    add(virtual_source, source.text);
    for (const auto& [path, contents] : source.header_texts) add(path, contents);
    add(virtual_header, opencl_headers().front().contents);
    add(virtual_macros, definitions_of(macros));
    const auto overlay = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
    overlay->pushOverlay(memory);
    return overlay;
}

}  // namespace

bool run_clang(const ProgramSource& source, const MacroValues& macros, const char* standard,
               std::unique_ptr<clang::FrontendAction> action, clang::DiagnosticConsumer& diagnostics) {
    const auto files =
        llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), file_system_with(source, macros));
    clang::tooling::ToolInvocation invocation(clang_command(source, standard), std::move(action), files.get());
    invocation.setDiagnosticConsumer(&diagnostics);
    return invocation.run();
}

bool is_understood_option(std::string_view option) {
    constexpr std::array harmless{"-cl-", "-nv-", "-O", "-W", "-w", "-g"};
    const auto begins_it = [&](const char* start) { return option.starts_with(start); };
    return changes_meaning(option) || (std::ranges::any_of(harmless, begins_it) && !option.starts_with("-Wp,"));
}

}  // namespace pdlb::kernel
