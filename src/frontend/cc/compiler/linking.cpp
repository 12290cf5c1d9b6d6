#include "frontend/cc/compiler/linking.hpp"

#include <fmt/core.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>

#include "frontend/cc/compiler/math_library.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "pdlb/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

/// Stands in for the library in a program that can load none, so that every nest runs its own loops.
constexpr std::string_view absent_library = R"(
__attribute__((weak)) double pdlb_nest_least_ns = __builtin_huge_val();
__attribute__((weak)) int pdlb_nest_can_read(void) { return 0; }
__attribute__((weak)) int pdlb_nest_begin(void) { return 1; }
__attribute__((weak)) void pdlb_nest_end(void) {}
__attribute__((weak)) __thread int pdlb_nest_holding;
__attribute__((weak)) void pdlb_nest_touch(void) {}
__attribute__((weak)) void pdlb_nest_release(void) {}
__attribute__((weak)) int pdlb_nest_launch(void) { return 1; }
)";

/// Drivers call `strtok` and `rand` too, and the C library has one state for all callers. And once libpdlb has started
/// a thread, that library locks a stream for each character, which takes three times as long. Those threads use only
/// stderr.
constexpr std::string_view private_state = R"(
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define PRIVATE __attribute__((weak, visibility("hidden")))
PRIVATE char* strtok(char* text, const char* delimiters) {
    static char* rest;
    return strtok_r(text, delimiters, &rest);
}
#ifdef WITH_STDIO
PRIVATE int fgetc(FILE* file) { return getc_unlocked(file); }
PRIVATE int getc(FILE* file) { return getc_unlocked(file); }
PRIVATE int fputc(int letter, FILE* file) {
    if (file != stderr) return putc_unlocked(letter, file);
    flockfile(file);
    letter = putc_unlocked(letter, file);
    funlockfile(file);
    return letter;
}
PRIVATE int putc(int letter, FILE* file) __attribute__((alias("fputc")));
#endif
#ifdef WITH_RAND
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct random_data generator;
static struct random_data* locked(void) {
    static int32_t state[32];
    pthread_mutex_lock(&mutex);
    if (generator.state == NULL) initstate_r(1, (char*)state, sizeof state, &generator);
    return &generator;
}
static int32_t draw(void) {
    int32_t value;
    random_r(locked(), &value);
    pthread_mutex_unlock(&mutex);
    return value;
}
static void seed(unsigned value) {
    srandom_r(value, locked());
    pthread_mutex_unlock(&mutex);
}
PRIVATE int rand(void) { return draw(); }
PRIVATE long random(void) { return draw(); }
PRIVATE void srand(unsigned value) { seed(value); }
PRIVATE void srandom(unsigned value) { seed(value); }
#endif
)";

/// What makes the linker take in a C text. Empty if it does not compile.
Names options_to_link(HostCompiler& compiler, std::string_view text, const Names& options) {
    const std::string source = compiler.temporary(".c");
    const std::string object = compiler.temporary(".o");
    write_file_atomically(source, text);
    const Names words = followed_by(options, {"-w", "-O2", "-fPIC", "-fno-lto", "-c", source, "-o", object});
    return compiler.run(words, HostCompiler::Shown::output) == 0 ? Names{"-Xlinker", object} : Names{};
}

Names private_state_options(HostCompiler& compiler, const std::set<std::string>& imported) {
    const auto imports_any = [&](std::string_view names) {
        return std::ranges::any_of(names_in(names), [&](const std::string& name) { return imported.contains(name); });
    };
    if (imports_any("dlopen dlsym")) return {};
    const bool has_threads =
        imports_any("pthread_create thrd_create clone syscall timer_create mq_notify getaddrinfo_a") ||
        std::ranges::any_of(imported, [](const std::string& name) {
            return name.starts_with("GOMP_") || (name.starts_with("pdlb_") && !name.starts_with("pdlb_nest_")) ||
                   name.starts_with("GOACC_") || name.starts_with("aio_") || name.starts_with("lio_");
        });
    Names options;
    // With no other thread, libpdlb just puts the state of `rand` aside.
    if (has_threads && imports_any("rand random") && !imports_any("initstate setstate"))
        options.emplace_back("-DWITH_RAND");
    if (!has_threads && imports_any("fgetc getc fputc putc")) options.emplace_back("-DWITH_STDIO");
    return imports_any("strtok") || !options.empty() ? options_to_link(compiler, private_state, options) : Names{};
}

std::filesystem::path library_path() {
    const std::filesystem::path programs = std::filesystem::canonical("/proc/self/exe").parent_path();
    for (const char* relative : {"../lib", PDLB_INSTALLED_LIBRARIES}) {
        std::filesystem::path library = (programs / relative / PDLB_LIBRARY_FILE).lexically_normal();
        if (std::filesystem::exists(library)) return library;
    }
    throw Error(
        fmt::format("{} is not in the lib folder beside {}: install pdlb again", PDLB_LIBRARY_FILE, programs.string()));
}

using ElfFile = llvm::object::ELF64LEObjectFile;

/// Whether it needs libpdlb, and besides that only the system's libraries, which never call a program's functions by
/// their own names.
bool needs_only_system_and_pdlb(const ElfFile& program) {
    const auto entries = llvm::expectedToOptional(program.getELFFile().dynamicEntries());
    const auto sections = llvm::expectedToOptional(program.getELFFile().sections());
    if (!entries || !sections) return false;
    const auto symbols =
        std::ranges::find_if(*sections, [](const auto& each) { return each.sh_type == llvm::ELF::SHT_DYNSYM; });
    if (symbols == sections->end()) return false;
    const auto strings = llvm::expectedToOptional(program.getELFFile().getStringTableForSymtab(*symbols));
    static const std::set<std::string> system =
        names_in("libc libm libmvec libpthread libdl librt libgomp libgcc_s ld");
    bool needs_pdlb = false;
    for (const auto& entry : *entries) {
        if (!strings || entry.getTag() != llvm::ELF::DT_NEEDED) continue;
        const std::string name = strings->substr(entry.getVal()).split('\0').first.str();
        needs_pdlb = needs_pdlb || name == PDLB_LIBRARY_FILE;
        if (name != PDLB_LIBRARY_FILE && !system.contains(name.substr(0, name.find_first_of(".-")))) return false;
    }
    return needs_pdlb;
}

/// The C library uses a program's own allocator and variables, and a kernel would not use its own `sqrt`. Such names
/// stay in sight, where libpdlb finds them and leaves the loops alone if it must.
bool may_hide(const std::string& name) {
    static const std::set<std::string> shared = names_in(
        "malloc calloc realloc reallocarray free aligned_alloc memalign posix_memalign valloc pvalloc "
        "malloc_usable_size environ stdin stdout stderr optarg optind opterr optopt timezone daylight tzname signgam "
        "getdate_err h_errlist re_syntax_options");
    const auto is_math = [](const std::string& each) { return math_function(each, Scalar::f64, {}).has_value(); };
    for (const char* start : {"_", "pdlb_", "cl", "argp_", "error_", "obstack_", "program_invocation"}) {
        // OpenCL's names go on with a capital.
        if (name.starts_with(start) && (start != std::string_view("cl") || std::isupper(name[2]) != 0)) return false;
    }
    return !shared.contains(name) && !is_math(name) &&
           !(name.ends_with('f') && is_math(name.substr(0, name.size() - 1)));
}

}  // namespace

Names library_options(HostCompiler& compiler) {
    const CompilerCall& call = compiler.call;
    if (call.has({"-r", "-m16", "-m32", "-mx32"})) return {};
    if (call.has({"-static", "-static-pie"})) return options_to_link(compiler, absent_library, call.options());
    // A program with no nest for the pool does not come to need the library.
    const std::filesystem::path library = library_path();
    return {"-Wl,--push-state,--as-needed,-Bdynamic",
            "-Xlinker",
            library,
            "-Wl,--pop-state",
            "-Xlinker",
            "-rpath",
            "-Xlinker",
            library.parent_path()};
}

Names separating_options(HostCompiler& compiler) {
    const CompilerCall& call = compiler.call;
    const std::string command = join(call.words(), " ");
    for (const char* exporting : {"-shared", "-rdynamic", "export-dynamic", "dynamic-list", "version-script", ",-E"}) {
        if (command.find(exporting) != std::string::npos) return {};
    }
    const std::string output = call.output.empty() ? "a.out" : call.output;
    if (!std::filesystem::is_regular_file(output)) return {};
    const auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(output));
    const auto* program = file ? llvm::dyn_cast<ElfFile>(file->getBinary()) : nullptr;
    if (program == nullptr || !needs_only_system_and_pdlb(*program)) return {};

    // The linker has exported only what some library names too. A symbol with a version is a library's own.
    const auto versions = llvm::expectedToOptional(program->readDynsymVersions());
    std::string hidden;
    std::set<std::string> imported;
    std::size_t position = 0;
    for (const llvm::object::ELFSymbolRef& symbol : program->getDynamicSymbolIterators()) {
        const bool has_version = versions && position < versions->size() && !(*versions)[position].Name.empty();
        ++position;
        const auto flags = llvm::expectedToOptional(symbol.getFlags());
        const auto name = llvm::expectedToOptional(symbol.getName());
        if (!flags || !name || name->empty()) continue;
        if ((*flags & llvm::object::SymbolRef::SF_Undefined) != 0) {
            imported.insert(name->str());
        } else if (!has_version && may_hide(name->str())) {
            hidden += fmt::format(" \"{}\";", name->str());
        }
    }
    Names options = private_state_options(compiler, imported);
    if (hidden.empty()) return options;
    const std::string script = compiler.temporary(".map");
    write_file_atomically(script, fmt::format("{{ local:{} }};\n", hidden));
    return followed_by(std::move(options), {"-Xlinker", "--version-script=" + script});
}

}  // namespace pdlb::cc
