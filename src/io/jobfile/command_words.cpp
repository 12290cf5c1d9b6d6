#include "io/jobfile/command_words.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "io/jobfile/names.hpp"
#include "support/settings.hpp"

namespace pdlb::io {
namespace {

using Words = std::vector<std::string>;
using Redirection = CommandWords::Redirection;

constexpr int max_nested_shells = 4;
constexpr std::size_t max_folders = 32;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

bool is_assignment(std::string_view word) {
    const std::size_t length = name_length(word);
    return length > 0 && word.substr(length).starts_with('=');
}

/// Such as /dev/stdout, which is another file in each process.
bool is_device(std::string_view path) {
    return (path.starts_with("/dev/") && !path.starts_with("/dev/shm/")) || path.starts_with("/proc/");
}

struct SimpleCommand {
    Words words;
    std::vector<Redirection> redirections;
};

/// Divides a shell's text into simple commands, without their quotes. A word that the shell would expand becomes empty.
class ShellSplitter {
public:
    std::vector<SimpleCommand> split(std::string_view text) {
        for (std::size_t at = 0; at < text.size(); ++at) {
            const char letter = text[at];
            if (letter == '\\' && quote_ != '\'' && at + 1 < text.size()) {
                add(text[++at]);
            } else if (quote_ != 0 ? letter == quote_ : letter == '\'' || letter == '"') {
                quote_ = quote_ != 0 ? '\0' : letter;
                is_in_word_ = true;
            } else if (quote_ != 0) {
                is_expanded_ = is_expanded_ || (quote_ == '"' && (letter == '$' || letter == '`'));
                add(letter);
            } else if (letter == '#' && !is_in_word_) {
                at = std::min(text.find('\n', at), text.size()) - 1;
            } else if (letter == '<' || letter == '>') {
                at += take_operator(text.substr(at)) - 1;
            } else {
                take_unquoted(letter);
            }
        }
        end_word();
        if (is_between_commands()) commands_.pop_back();
        return std::move(commands_);
    }

private:
    void add(char letter) {
        word_ += letter;
        is_in_word_ = true;
    }

    void take_unquoted(char letter) {
        const auto is_one_of = [&](std::string_view letters) { return letters.find(letter) != letters.npos; };
        if (!is_one_of(" \t;&|()\n")) {
            is_expanded_ = is_expanded_ || is_one_of("$`*?[") || (letter == '~' && !is_in_word_);
            return add(letter);
        }
        end_word();
        if (is_one_of(" \t")) return;
        operator_ = {};  // As in `<(sort x)`.
        if (!is_between_commands()) commands_.emplace_back();
    }

    /// Returns the length of the redirection's operator with which `text` starts.
    std::size_t take_operator(std::string_view text) {
        if (operator_.empty() && word_.find_first_not_of("0123456789") == std::string::npos) {
            word_.clear();  // It is the descriptor of `2>`.
            is_in_word_ = false;
        }
        end_word();
        const bool is_long = is_among(text.substr(0, 2), {">>", ">|", ">&", "<<", "<>", "<&"});
        operator_ = text.substr(0, text.starts_with("<<<") ? 3 : is_long ? 2 : 1);
        return operator_.size();
    }

    void add_redirection(std::string_view symbol) {
        using enum Redirection::Mode;
        if (word_.empty() || is_device(word_) || is_among(symbol, {">&", "<&", "<<", "<<<"})) return;
        const Redirection::Mode mode = symbol == "<" ? read : is_among(symbol, {">", ">|"}) ? write : append;
        commands_.back().redirections.push_back({mode, word_});
    }

    bool is_between_commands() const { return commands_.back().words.empty() && commands_.back().redirections.empty(); }

    void end_word() {
        if (!std::exchange(is_in_word_, false)) return;
        if (std::exchange(is_expanded_, false)) word_.resize(is_assignment(word_) ? word_.find('=') + 1 : 0);
        if (operator_.empty()) {
            commands_.back().words.push_back(word_);
        } else {
            add_redirection(std::exchange(operator_, {}));
        }
        word_.clear();
    }

    std::vector<SimpleCommand> commands_{1};
    std::string word_;
    char quote_ = 0;
    bool is_in_word_ = false;
    bool is_expanded_ = false;
    std::string_view operator_;  // Of the redirection whose file is the next word.
};

/// "python" for /usr/bin/python3.11.
std::string_view family_of(std::string_view program) {
    program.remove_prefix(program.rfind('/') + 1);
    return program.substr(0, program.find_last_not_of("0123456789.") + 1);
}

void read_simple_command(std::span<const std::string> words, bool is_first, int depth, CommandWords& result);

/// Adds what one command names. A `cd` may not last, so its relative paths count from each of `folders` too.
void add_from_folders(const CommandWords& own, const std::vector<std::filesystem::path>& folders,
                      CommandWords& result) {
    for (const CommandWords::Program& program : own.programs) {
        result.programs.push_back(program);
        if (program.name.starts_with('/') || (!program.is_script && program.name.find('/') == std::string::npos))
            continue;
        for (const std::filesystem::path& folder : folders)
            result.programs.push_back({folder / program.name, program.is_script, false});
    }
    for (const std::string& argument : own.arguments) {
        result.arguments.push_back(argument);
        for (const std::filesystem::path& folder : folders) result.arguments.push_back(folder / argument);
    }
    for (const auto& [mode, path] : own.redirections) {
        result.redirections.push_back({mode, path});
        for (const std::filesystem::path& folder : folders) result.redirections.push_back({mode, folder / path});
    }
    result.is_compound = result.is_compound || own.is_compound;
}

void read_shell_text(const std::string& text, bool is_first, int depth, CommandWords& result) {
    if (depth == max_nested_shells) return;
    std::vector<std::filesystem::path> folders;
    const std::vector<SimpleCommand> commands = ShellSplitter().split(text);
    result.is_compound = result.is_compound || commands.size() > 1;
    for (const auto& [command, redirections] : commands) {
        const auto program = std::ranges::find_if(command, [](const std::string& word) {
            return !is_assignment(word) &&
                   !is_among(word, {"!", "{", "if", "then", "else", "elif", "while", "until", "do"});
        });
        CommandWords own{Words{}};
        read_simple_command({program, command.end()}, std::exchange(is_first, false), depth + 1, own);
        const bool changes_folder = !own.arguments.empty() && is_among(*program, {"cd", "pushd"});
        for (const Redirection& redirection : redirections) {
            own.redirections.push_back(redirection);
            if (redirection.mode == Redirection::Mode::read) own.arguments.push_back(redirection.path);
        }
        add_from_folders(own, folders, result);
        if (!changes_folder || folders.size() >= max_folders) continue;
        for (const std::filesystem::path& folder : std::vector(folders)) folders.push_back(folder / own.arguments[0]);
        folders.emplace_back(own.arguments[0]);
    }
}

/// Takes an interpreter's options and its script, and returns the words that are left.
std::span<const std::string> read_script(std::span<const std::string> words, bool is_shell, bool is_first, int depth,
                                         CommandWords& result) {
    bool is_text = false;
    while (!words.empty() && words[0].starts_with('-')) {
        const std::string& option = words[0];
        const bool is_short = !option.starts_with("--");
        if (is_short && !is_shell && std::string_view("cemE").find(option.back()) != std::string_view::npos)
            return words.subspan(std::min<std::size_t>(2, words.size()));
        is_text = is_text || (is_shell && is_short && option.find('c') != std::string::npos);
        const bool has_value =
            is_shell ? is_short && option.ends_with('o') : is_among(option, {"-W", "-X", "-I", "-cp"});
        words = words.subspan(std::min<std::size_t>(has_value ? 2 : 1, words.size()));
    }
    if (words.empty()) return words;
    if (is_text) read_shell_text(words[0], is_first, depth, result);
    if (!is_text && !words[0].empty()) result.programs.push_back({words[0], true, is_first});
    return words.subspan(1);
}

void read_simple_command(std::span<const std::string> words, bool is_first, int depth, CommandWords& result) {
    while (!words.empty() && !words[0].empty()) {
        const std::string_view family = family_of(words[0]);
        result.programs.push_back({words[0], false, is_first});
        words = words.subspan(1);
        const bool is_shell = is_among(family, {"sh", "bash", "dash", "zsh", "ksh"});
        if (is_shell || is_among(family, {"python", "pypy", "perl", "ruby", "node", "Rscript", "julia", "lua", "php",
                                          "octave", "tclsh", "java"}))
            words = read_script(words, is_shell, is_first, depth, result);
        if (!is_among(family, {"env", "exec", "time", "nice", "nohup", "timeout", "taskset", "stdbuf"})) break;
        while (!words.empty() && (words[0].starts_with('-') || is_assignment(words[0]) ||
                                  std::isdigit(static_cast<unsigned char>(words[0][0])) != 0))
            words = words.subspan(1);
    }
    for (const std::string& word : words) {
        const std::size_t equals = word.find('=');
        if (!word.empty() && !word.starts_with('-')) result.arguments.push_back(word);
        if (equals != std::string::npos && equals + 1 < word.size())
            result.arguments.push_back(word.substr(equals + 1));
    }
}

}  // namespace

CommandWords::CommandWords(const std::vector<std::string>& words) {
    read_simple_command(words, true, 0, *this);
}

bool CommandWords::has_as_argument(const std::filesystem::path& file, const std::filesystem::path& folder) const {
    std::error_code missing;
    const auto is_it = [&](const std::string& argument) {
        return std::filesystem::equivalent(folder / argument, file, missing);
    };
    return !arguments.empty() && std::filesystem::is_regular_file(file, missing) &&
           std::ranges::any_of(arguments, is_it);
}

std::vector<std::string> plain_words_of(std::string_view line) {
    Words words;
    if (line.find_first_of("#;\"'*?[]&|<>(){}$`^~!\\\n") != std::string_view::npos) return words;
    for (std::size_t start = 0; (start = line.find_first_not_of(" \t", start)) != std::string_view::npos;) {
        start += words.emplace_back(line.substr(start, line.find_first_of(" \t", start) - start)).size();
    }
    if (!words.empty() && is_assignment(words[0])) words.clear();
    return words;
}

std::string ProgramFinder::find(const CommandWords::Program& program, const CommandSpec& command) {
    const auto from_folder = [&](const std::string& path) {
        if (path.starts_with('/')) return path;
        return command.folder.native() + '/' + path.substr(path.starts_with("./") ? 2 : 0);
    };
    if (program.is_script || program.name.find('/') != std::string::npos) return from_folder(program.name);

    const auto own = std::ranges::find(command.variables, "PATH", &std::pair<std::string, std::string>::first);
    const char* inherited = env::path.find();
    const std::string_view folders = own != command.variables.end() ? own->second.c_str()
                                     : inherited != nullptr         ? inherited
                                                                    : "/bin:/usr/bin";
    const std::string key = (program.name + '\0' + command.folder.native() + '\0').append(folders);
    if (const auto known = found_.find(key); known != found_.end()) return known->second;
    for (std::size_t start = 0; start <= folders.size();) {
        const std::string folder(folders.substr(start, folders.find(':', start) - start));
        start += folder.size() + 1;
        const std::string path = from_folder(folder.empty() ? program.name : folder + '/' + program.name);
        struct stat status {};
        if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0)
            return found_[key] = path;
    }
    // A shell's own commands would be searched for in vain each time.
    if (is_among(program.name, {":", ".", "cd", "exit", "export", "for", "done", "fi", "set", "exec"})) found_[key];
    return "";
}

}  // namespace pdlb::io
