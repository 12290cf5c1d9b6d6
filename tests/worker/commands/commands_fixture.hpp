#pragma once

#include <thread>

#include "common/scratch.hpp"
#include "runtime/command_job.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::worker {

using test::Mentions;

/// A command, and how it has ended.
struct Ran {
    std::shared_ptr<runtime::CommandJob> job;
    runtime::JobHandle handle;

    const Outcome* operator->() const { return &handle->wait(); }
    std::string out() const {
        handle->wait();
        std::string text;
        job->out.read([&](std::string_view piece) { text += piece; });
        return text;
    }
};

/// An executor for commands, on a CPU or on the stand-in for a GPU, whose programs share a worker.
class CommandsFixture : public testing::TestWithParam<const char*> {
protected:
    void open(std::optional<std::size_t> memory_bytes = std::nullopt) {
        const Warn warn = [this](const std::string& text) { warnings += text; };
        executor.emplace(
            WorkerOptions{.executor = {.devices = {GetParam()}, .memory_bytes = memory_bytes, .warn = warn},
                          .has_only_commands = true});
    }

    runtime::Submission command(std::vector<std::string> words) const {
        const std::string name = words.back();
        return {
            .job = {name},
            .command = std::make_shared<runtime::CommandJob>(runtime::CommandJob{{std::move(words), folder.path()}})};
    }
    runtime::Submission shell(const std::string& line) const { return command({"sh", "-c", line}); }
    runtime::Submission sample(const std::string& behaviour, unsigned number = 0) const {
        return command({PDLB_BINARY_DIR "/tests/sample_program", behaviour, std::to_string(number)});
    }

    Ran start(runtime::Submission submission, double timeout_s = 0) {
        if (!executor) open();
        submission.job.timeout_s = timeout_s > 0 ? timeout_s : 120;
        return {submission.command, executor->submit({submission})[0]};
    }

    void wait_for_file(const std::string& name) const {
        while (!std::filesystem::exists(folder / name)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }

    /// What the sample program prints last.
    static std::string mixed(unsigned seed) {
        std::string text;
        for (unsigned item = 0; item < 64; ++item)
            text += std::to_string(31 * 31 * 31 + (31 * 31 + 31 + 1) * (seed + item)) + " ";
        return text;
    }

    test::Scratch folder;
    test::ScopedVariable stand_in{"PDLB_TREAT_AS_GPU", "cpu1"};
    std::string warnings;
    std::optional<WorkerExecutor> executor;
};

}  // namespace pdlb::worker
