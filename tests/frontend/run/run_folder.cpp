#include "frontend/run/run_folder.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "support/clock.hpp"
#include "support/text.hpp"

namespace pdlb::test {
namespace {

constexpr const char* test_kernels = R"(
kernel void add(global int* a, int v) { a[get_global_id(0)] += v; }
kernel void poke(global int* a, long index) { a[index] = 1; }
kernel void crash(global int* a) { __builtin_trap(); }
kernel void spin(volatile global int* a) { while (a[0] == 0) {} }
)";

/// The state and the parent that /proc gives; 'X' if the process has gone.
std::pair<char, pid_t> process_state(const std::string& process) {
    std::string line;
    std::getline(std::ifstream("/proc/" + process + "/stat"), line);
    const std::size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos) return {'X', 0};
    return {line[name_end + 2], std::stoi(line.substr(name_end + 4))};
}

}  // namespace

const nlohmann::json& RunResult::job(const std::string& name) const {
    for (const nlohmann::json& job : report.at("jobs")) {
        if (job.at("name") == name) return job;
    }
    throw std::out_of_range("no job " + name + "\n" + err);
}

std::string RunResult::error_of(const std::string& name) const {
    return job(name).at("error").is_null() ? "" : job(name).at("error").get<std::string>();
}

std::string RunResult::all_but(const std::string& usual) const {
    if (report.is_null()) return "no report: " + err;
    std::vector<std::string> others;
    for (const nlohmann::json& job : report.at("jobs")) {
        const auto ending = job.at("status").get<std::string>();
        if (ending != usual) others.push_back(job.at("name").get<std::string>() + " " + ending);
    }
    return join(others);
}

RunFolder::RunFolder() {
    folder.write("k.cl", test_kernels);
}

RunFolder::~RunFolder() {
    for (const auto& [process, stem] : running_) {
        kill(process, SIGKILL);
        waitpid(process, nullptr, 0);
    }
}

std::string RunFolder::with_launches(std::string jobs) {
    for (std::size_t at = 0; (at = jobs.find("ADD")) != std::string::npos;) {
        jobs.replace(at, 3, R"("source": "k.cl", "kernel": "add", "global": "a.size", "args": ["a", "v"])");
    }
    return jobs;
}

void RunFolder::write_jobs(const std::string& jobs) const {
    folder.write("jobs.json", R"({"params": {"v": 1}, "jobs": [)" + with_launches(jobs) + "]}");
}

pid_t RunFolder::start(const Arguments& arguments, const std::function<void()>& in_child) {
    const std::string stem = folder / ("run-" + std::to_string(++started_));
    Arguments words{PDLB_BINARY_DIR "/bin/pdlb-run", "--report", stem + ".json"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.push_back(job_file);
    std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);

    const pid_t process = fork();
    if (process < 0) throw std::runtime_error("cannot fork");
    if (process == 0) {
        dup2(creat((stem + ".out").c_str(), 0600), STDOUT_FILENO);
        dup2(creat((stem + ".err").c_str(), 0600), STDERR_FILENO);
        if (in_child) in_child();
        if (chdir(folder.path().c_str()) == 0) execv(pointers[0], pointers.data());
        _exit(127);
    }
    running_[process] = stem;
    return process;
}

RunResult RunFolder::finish(pid_t process) {
    int status = 0;
    if (!eventually([&] { return waitpid(process, &status, WNOHANG) == process; })) {
        throw std::runtime_error("pdlb-run did not end");
    }
    const std::string stem = running_.extract(process).mapped();
    const auto text_of = [&](const char* extension) {
        return exists(stem + extension) ? folder.read(stem + extension) : "";
    };
    RunResult result{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), text_of(".out"),
                     text_of(".err")};
    if (exists(stem + ".json")) result.report = nlohmann::json::parse(text_of(".json"));
    return result;
}

RunResult RunFolder::run_among_good_jobs(const std::string& jobs, const Arguments& arguments) {
    const auto good = [](const std::string& name) {
        return R"({ADD, "name": ")" + name + R"(-{v}", "sweep": {"v": {"to": 4}}, "buffers": {
                   "a": {"type": "int", "values": [1, 2], "expect": {"values": ["1 + v", "2 + v"]}}}})";
    };
    write_jobs(good("before") + "," + jobs + "," + good("after"));
    return run(arguments);
}

bool RunFolder::eventually(const std::function<bool()>& condition) {
    for (const double deadline_s = now_s() + 60; now_s() < deadline_s;) {
        if (condition()) return true;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return false;
}

pid_t RunFolder::child_of(pid_t parent) {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        const std::string name = entry.path().filename();
        if (name[0] >= '1' && name[0] <= '9' && process_state(name).second == parent) return std::stoi(name);
    }
    return 0;
}

bool RunFolder::is_running(pid_t process) {
    const char state = process_state(std::to_string(process)).first;
    return state != 'X' && state != 'Z';
}

}  // namespace pdlb::test
