#include "common/scratch.hpp"

#include <sys/wait.h>

#include <cstdlib>

#include "pdlb/error.hpp"
#include "support/files.hpp"

namespace pdlb::test {

Scratch::Scratch() {
    std::string name = (std::filesystem::temp_directory_path() / "pdlb-test-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) throw Error("cannot make " + name);
    path_ = name;
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::write(const std::filesystem::path& name, std::string_view contents) const {
    write_file_atomically(path_ / name, contents);
    return path_ / name;
}

std::string Scratch::read(const std::filesystem::path& name) const {
    return read_file(path_ / name, 1U << 30U);
}

int Scratch::shell(const std::string& line) const {
    const std::string command =
        "cd '" + path_.string() + "' && PATH='" PDLB_BINARY_DIR "/bin':$PATH && { " + line + "; } >out 2>err";
    const int status = std::system(command.c_str());
    return WEXITSTATUS(status);
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* earlier = std::getenv(name)) earlier_ = earlier;
    setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
    if (earlier_) {
        setenv(name_, earlier_->c_str(), 1);
    } else {
        unsetenv(name_);
    }
}

std::string error_from(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "nothing was thrown";
}

}  // namespace pdlb::test
