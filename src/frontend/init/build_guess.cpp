#include "frontend/init/build_guess.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <sstream>

#include "frontend/init/source_outline.hpp"
#include "pdlb/error.hpp"
#include "support/text.hpp"

namespace pdlb::init {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_compilations = 300;
constexpr int max_folders_up = 3;
constexpr std::size_t max_folder_entries = 1000;

struct CompileError {
    std::string place;  // As in "k.cl:3".
    std::size_t line = 0;
    std::string message;

    /// What stands between its first quotes.
    std::string subject() const {
        const std::size_t start = message.find('\'') + 1;
        return message.substr(start, message.find('\'', start) - start);
    }
};

std::vector<CompileError> errors_in(const std::string& log) {
    std::vector<CompileError> errors;
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);) {
        for (const std::string_view mark : {": error: ", ": fatal error: "}) {
            const std::size_t at = line.find(mark);
            if (at == std::string::npos) continue;
            std::string place = line.substr(0, line.substr(0, at).rfind(':'));
            const std::size_t number = std::strtoull(&place[place.rfind(':') + 1], nullptr, 10);
            errors.push_back({std::move(place), number, line.substr(at + mark.size())});
            break;
        }
    }
    return errors;
}

/// Clang stops after a few errors, so it is progress too if the first comes later.
bool is_closer(const kernel::ProgramAnalysis& now, const kernel::ProgramAnalysis& before) {
    const auto errors = errors_in(now.error);
    const auto earlier = errors_in(before.error);
    if (errors.empty() || earlier.empty()) return now.error.empty();
    return errors.size() != earlier.size() ? errors.size() < earlier.size() : errors[0].line > earlier[0].line;
}

/// The likeliest first. What stands before a name may also be an address space, or a qualifier that can be left out.
std::vector<std::string> values_for_type(std::string name) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return char(std::tolower(letter)); });
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    const bool is_integer = (has("int") && !has("point")) || has("index") || has("idx") || has("size");
    const std::string scalar = is_integer ? "int" : "float";
    const std::string vector = scalar + name.substr(name.find_last_not_of("0123456789") + 1);
    std::vector<std::string> values{"float", "int", "float4", "float2", "uint", "int4", "global", ""};
    values.insert(values.begin(), DataType::parse(vector) ? vector : scalar);
    return values;
}

/// The nearest folder that has the header: around the source's own, or around one of its parents.
std::optional<fs::path> folder_with(const fs::path& header, const fs::path& source) {
    std::error_code error;
    fs::path folder = fs::absolute(source).lexically_normal().parent_path();
    for (int up = 0; up <= max_folders_up && folder.has_relative_path(); ++up, folder = folder.parent_path()) {
        if (fs::is_regular_file(folder / header, error)) return folder;
        std::vector<fs::path> found;
        fs::directory_iterator entry(folder, error);
        for (std::size_t seen = 0; !error && entry != fs::directory_iterator() && seen < max_folder_entries; ++seen) {
            if (fs::is_regular_file(entry->path() / header, error)) found.push_back(entry->path());
            entry.increment(error);
        }
        // Of several, any may be another program's.
        if (!found.empty()) return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
    }
    return std::nullopt;
}

class BuildSearch {
public:
    explicit BuildSearch(const Request& request) : source_(request.source) {
        for (const std::string& define : request.defines) {
            const std::size_t equals = define.find('=');
            const std::string name = define.substr(0, equals);
            if (!is_identifier(name))
                throw InputError(fmt::format("-D {}: give a macro's name and its value, as in -D TILE=16", define));
            std::erase_if(build_.macros, [&](const Macro& macro) { return macro.name == name; });
            build_.macros.push_back({name, equals == std::string::npos ? "1" : define.substr(equals + 1)});
        }
        for (const fs::path& folder : request.include_folders) {
            std::error_code ignored;
            if (!fs::is_directory(folder, ignored))
                throw InputError(fmt::format("-I {}: there is no such folder", folder.string()));
            build_.folders.push_back({folder});
        }
    }

    Build run() {
        for (compile(build_); !build_.analysis->error.empty() || build_.analysis->kernels.empty();) {
            if (compilations_ > max_compilations) give_up();
            if (add_guess()) {
                compile(build_);
            } else if (!change_guess()) {
                give_up();
            }
        }
        return std::move(build_);
    }

private:
    std::shared_ptr<const ProgramSource> assemble(const Build& build, std::string options) const {
        try {
            ProgramInputs inputs{.parts = {SourceText::from_file(fs::current_path(), source_)},
                                 .options = std::move(options)};
            for (const Macro& macro : build.macros) inputs.defines.emplace_back(macro.name, macro.value);
            for (const IncludeFolder& folder : build.folders) inputs.include_folders.push_back(folder.path);
            return assemble_program(inputs);
        } catch (const Error& error) {
            throw InputError(error.what());
        }
    }

    void compile(Build& build) {
        const auto analyze = [&](std::string options) {
            ++compilations_;
            return analyzer_.analyze(std::array{assemble(build, std::move(options)).get()}).at(0);
        };
        build.analysis = analyze("-cl-std=CL1.2");
        build.needs_opencl_3 = false;
        if (errors_in(build.analysis->error).empty()) return;
        auto newer = analyze("-cl-std=CL3.0");
        build.needs_opencl_3 = is_closer(*newer, *build.analysis);
        if (build.needs_opencl_3) build.analysis = std::move(newer);
    }

    bool is_defined(const std::string& name) const { return std::ranges::count(build_.macros, name, &Macro::name) > 0; }

    bool define(const std::string& name, SourceOutline::Use use, const std::string& value, const std::string& reason) {
        using enum SourceOutline::Use;
        if (is_defined(name) || use == function) return false;
        std::vector<std::string> values{"16", "64", "256", "4", "1", "1.0f", "0"};
        if (use == type) values = values_for_type(name);
        if (use == none) values = {"1", "2", "32"};
        if (!value.empty()) values.insert(values.begin(), value);
        build_.macros.push_back({name, values[0], reason, values});
        return true;
    }

    bool define_first(const std::vector<SourceOutline::Switch>& switches, const SourceOutline& outline,
                      const std::string& reason) {
        return std::ranges::any_of(switches, [&](const SourceOutline::Switch& each) {
            return define(each.name, outline.use_of(each.name),
                          each.value.empty() ? outline.suggested_value(each.name) : each.value, reason);
        });
    }

    bool add_folder(const CompileError& error) {
        const std::optional<fs::path> folder = folder_with(error.subject(), source_);
        if (!folder || std::ranges::count(build_.folders, *folder, &IncludeFolder::path) > 0) return false;
        build_.folders.push_back({*folder, fmt::format("{} includes {}, which is here", error.place, error.subject())});
        return true;
    }

    bool supply_name(const CompileError& error, const SourceOutline& outline) {
        const std::string name = error.subject();
        if (!is_identifier(name) || is_defined(name)) return false;
        if (define_first(outline.switches_for_name(name), outline,
                         fmt::format("it selects the {} that {} needs", name, error.place)))
            return true;
        const bool is_type = error.message.starts_with("unknown type name");
        const SourceOutline::Use use = is_type ? SourceOutline::Use::type : outline.use_of(name);
        const std::string suggested = outline.suggested_value(name);
        // A name in lower case is more likely a mistake if it resembles another, or stands for a number just once.
        const bool may_be_macro = std::isupper(static_cast<unsigned char>(name[0])) != 0 || !suggested.empty() ||
                                  ((use == SourceOutline::Use::type || outline.count_uses(name) > 1) &&
                                   error.message.find("did you mean") == std::string::npos);
        return may_be_macro &&
               define(name, use, suggested, fmt::format("{} uses it, and nothing defines it", error.place));
    }

    /// Answers the first error that a new macro or folder may end.
    bool add_guess() {
        const SourceOutline outline(assemble(build_, "")->text);
        if (build_.analysis->error.empty())
            return define_first(outline.switches_for_kernels(), outline, "without it there is no kernel");
        return std::ranges::any_of(errors_in(build_.analysis->error), [&](const CompileError& error) {
            const std::string& message = error.message;
            if (message.starts_with("unknown type name") || message.starts_with("use of undeclared identifier"))
                return supply_name(error, outline);
            if (message.starts_with('\'') && message.find("' file not found") != std::string::npos)
                return add_folder(error);
            return define_first(outline.switches_against_error(error.line, message), outline,
                                fmt::format("it avoids the #error at {}", error.place));
        });
    }

    /// Gives one guessed macro another value, if that helps.
    bool change_guess() {
        if (build_.analysis->error.empty()) return false;
        for (std::size_t index = build_.macros.size(); index-- > 0;) {
            std::optional<Build> best;
            for (const std::string& value : build_.macros[index].values) {
                if (compilations_ > max_compilations || (best && best->analysis->error.empty())) break;
                Build other = build_;
                other.macros[index].value = value;
                compile(other);
                if (is_closer(*other.analysis, *(best ? best->analysis : build_.analysis))) best = std::move(other);
            }
            if (!best) continue;
            build_ = std::move(*best);
            return true;
        }
        return false;
    }

    [[noreturn]] void give_up() const {
        const std::string& log = build_.analysis->error;
        if (log.empty()) throw InputError(source_.string() + " has no kernel: mark a function with 'kernel'");
        std::vector<std::string> guesses;
        for (const Macro& macro : build_.macros) {
            if (!macro.reason.empty()) guesses.push_back(fmt::format("-D {}={}", macro.name, macro.value));
        }
        throw InputError(fmt::format(
            "cannot read the kernels of {}{}: {}{}", source_.string(),
            guesses.empty() ? "" : ", even with the guess " + join(guesses, " "), log,
            errors_in(log).empty() ? "" : "\nIf it needs macros or headers, give them as -D NAME=VALUE and -I DIR."));
    }

    fs::path source_;
    kernel::Analyzer analyzer_{Home::from_environment()};
    Build build_;
    std::size_t compilations_ = 0;
};

}  // namespace

Build guess_build(const Request& request) {
    return BuildSearch(request).run();
}

}  // namespace pdlb::init
