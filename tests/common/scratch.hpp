#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace pdlb::test {

/// An empty folder that goes with this object.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    const std::filesystem::path& path() const { return path_; }
    std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
    /// Makes the folders that it needs, and returns the file's path.
    std::filesystem::path write(const std::filesystem::path& name, std::string_view contents) const;
    std::string read(const std::filesystem::path& name) const;
    /// Runs a line here, with the built commands on PATH and its output in the files "out" and "err". Returns its
    /// status.
    int shell(const std::string& line) const;

private:
    std::filesystem::path path_;
};

/// Sets an environment variable for the life of this object.
class ScopedVariable {
public:
    ScopedVariable(const char* name, const std::string& value);
    ScopedVariable(const ScopedVariable&) = delete;
    ScopedVariable& operator=(const ScopedVariable&) = delete;
    ~ScopedVariable();

private:
    const char* name_;
    std::optional<std::string> earlier_;
};

/// The message of the pdlb::Error that `action` throws, or "nothing was thrown".
std::string error_from(const std::function<void()>& action);

/// Matches text that holds every one of `parts`.
template <class... Parts>
auto Mentions(const Parts&... parts) {
    return testing::AllOf(testing::HasSubstr(parts)...);
}

}  // namespace pdlb::test
