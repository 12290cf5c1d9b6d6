#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "common/scratch.hpp"

namespace pdlb::test {

using Arguments = std::vector<std::string>;

/// What a run of pdlb-run left.
struct RunResult {
    int status = 0;  ///< As a shell gives it.
    std::string out;
    std::string err;
    nlohmann::json report;

    const nlohmann::json& job(const std::string& name) const;
    std::string error_of(const std::string& name) const;
    /// The jobs that are not `usual`, as "a failed, b skipped".
    std::string all_but(const std::string& usual) const;
};

/// A folder in which the real pdlb-run runs jobs.json. Its k.cl has the tests' kernels, in one program, since each new
/// program takes half a second.
class RunFolder : public testing::Test {
protected:
    RunFolder();
    ~RunFolder() override;

    /// `jobs` is what stands between the list's brackets. In it, ADD stands for a launch of add(a, v) from k.cl.
    void write_jobs(const std::string& jobs) const;
    static std::string with_launches(std::string jobs);
    /// `in_child` runs just before the program does.
    pid_t start(const Arguments& arguments = {}, const std::function<void()>& in_child = {});
    RunResult finish(pid_t process);
    RunResult run(const Arguments& arguments = {}) { return finish(start(arguments)); }
    /// Beside a sweep of good jobs, all of which must be done.
    RunResult run_among_good_jobs(const std::string& jobs, const Arguments& arguments = {});

    /// False if it does not come true within a minute.
    static bool eventually(const std::function<bool()>& condition);
    /// Zero if it has none.
    static pid_t child_of(pid_t parent);
    static bool is_running(pid_t process);
    bool exists(const std::string& name) const { return std::filesystem::exists(folder / name); }

    Scratch folder;
    std::string job_file = "jobs.json";

private:
    std::map<pid_t, std::string> running_;  // With the stem of its files.
    int started_ = 0;
};

}  // namespace pdlb::test
