#include "worker/service/command_key.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <iterator>
#include <sstream>

#include "support/digest.hpp"

namespace pdlb::worker::service {
namespace {

constexpr std::string_view digits = "0123456789";

/// Whether the word comes before the one that says what runs: a launcher or an interpreter, or one of their arguments.
bool leads_up_to_program(std::string_view word) {
    constexpr std::array launchers{"sh",   "bash",    "dash",    "zsh",  "python", "perl", "ruby",
                                   "node", "julia",   "Rscript", "java", "env",    "nice", "nohup",
                                   "time", "timeout", "taskset", "exec", "mpirun", "uv"};
    if (word.find_first_of("-0123456789") == 0 || word.find('=') != std::string_view::npos) return true;
    word.remove_prefix(word.rfind('/') + 1);
    return std::ranges::count(launchers, word.substr(0, word.find_first_of("0123456789"))) > 0;
}

/// With a shell's line in place of the shell, from its first command that does more than prepare. It follows `cd`.
std::vector<std::string> split_up(std::span<const std::string> given, std::filesystem::path& folder) {
    constexpr std::array preparing{"cd",    "export", "source", ".",  "set", "ulimit",
                                   "umask", "module", "mkdir",  "rm", "cp",  "echo"};
    if (given.size() != 3 || !given[0].ends_with("sh") || given[1] != "-c") return {given.begin(), given.end()};
    std::istringstream line(given[2]);
    std::vector<std::string> words{std::istream_iterator<std::string>(line), {}};
    while (words.size() > 1 && std::ranges::count(preparing, words[0]) > 0) {
        const auto end =
            std::ranges::find_if(words, [](const std::string& word) { return word == "&&" || word.ends_with(';'); });
        if (end == words.end()) break;
        if (words[0] == "cd") folder /= words[1].substr(0, words[1].find(';'));
        words.erase(words.begin(), end + 1);
    }
    return words;
}

/// Moves a word's integers to `numbers`, and gives the rest.
std::string take_numbers(std::string_view word, std::vector<double>& numbers) {
    std::string rest;
    for (std::size_t start = 0; (start = word.find_first_of(digits)) != std::string_view::npos;) {
        const std::size_t end = std::min(word.find_first_not_of(digits, start), word.size());
        std::uint64_t number = 0;
        std::from_chars(&word[start], word.data() + end, number);
        numbers.push_back(double(number));
        rest.append(word.substr(0, start)) += '#';
        word.remove_prefix(end);
    }
    return rest.append(word);
}

}  // namespace

CommandKey key_of(std::span<const std::string> given, std::filesystem::path folder) {
    const std::vector<std::string> words = split_up(given, folder);
    auto word = std::ranges::find_if_not(words, leads_up_to_program);
    CommandKey key;
    if (word == words.end()) return key;
    const bool is_file = word != words.begin() || word->find('/') != std::string::npos;
    key.family = digest_of(is_file ? (folder / *word).lexically_normal().native() : *word).low;
    std::string rest;
    while (++word != words.end() && key.numbers.size() < max_numbers_in_key) {
        std::error_code is_missing;
        const bool may_be_file = word->find_first_of("./") != std::string::npos;
        const std::uintmax_t bytes = may_be_file ? std::filesystem::file_size(folder / *word, is_missing) : 0;
        if (may_be_file && !is_missing) {
            key.numbers.push_back(double(bytes));
        } else {
            rest += take_numbers(*word, key.numbers) + " ";
        }
    }
    key.numbers.resize(std::min(key.numbers.size(), max_numbers_in_key));
    key.words = digest_of(rest).low;
    return key;
}

std::uint64_t program_key_of(pid_t process) {
    const std::filesystem::path root = "/proc/" + std::to_string(process);
    std::ifstream line(root / "cmdline");
    std::vector<std::string> words;
    for (std::string word; std::getline(line, word, '\0');) words.push_back(word);
    const auto program = std::ranges::find_if_not(words, leads_up_to_program);
    const std::string script = program != words.begin() && program != words.end() ? *program : "";
    Hasher hasher;
    for (const std::filesystem::path& path : {root / "exe", root / "cwd" / script}) {
        struct stat file {};
        if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
        hasher.add(file.st_ino).add(std::uint64_t(file.st_mtim.tv_sec)).add(std::uint64_t(file.st_mtim.tv_nsec));
    }
    return hasher.add(script).digest().low;
}

}  // namespace pdlb::worker::service
