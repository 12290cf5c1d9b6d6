#include "kernel/analysis/analysis.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <system_error>

#include "kernel/analysis/analysis_json.hpp"
#include "pdlb/error.hpp"
#include "support/child_process.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace pdlb::kernel {
namespace {

/// A pool that lives long and sees ever new programs starts afresh from the disk at this many.
constexpr std::size_t max_analyses_in_memory = 4096;
constexpr const char* helper_name = "pdlb-features";

void check_start(int code) {
    if (code != 0) throw Error(fmt::format("cannot start {}: {}", helper_name, std::generic_category().message(code)));
}

/// A running `pdlb-features --batch`. Safe in a process that has threads, ignores SIGCHLD or dies of SIGPIPE.
class FeaturesProcess {
public:
    /// Returns once the program has greeted us. Throws Error if it is missing, cannot start or is of another version.
    /// The input is a file, so that we never write to a process that may be dead.
    FeaturesProcess(std::string_view input, std::chrono::milliseconds timeout) : timeout_(timeout) {
        const std::string chosen(env::pdlb_features.value());
        const std::string path = !chosen.empty() ? chosen : locate_program(helper_name);
        try {
            errors_ = file_in_memory("");
            std::array<int, 2> ends{};
            check_start(pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno);
            output_ = Descriptor(ends[0]);
            const Descriptor write_end(ends[1]);
            const Descriptor source = file_in_memory(input);
            child_.emplace(
                ChildProcess::Start{path, {path, "--batch"}, {source.get(), write_end.get(), errors_.get()}});
        } catch (const std::system_error& error) {
            throw Error(
                fmt::format("cannot start {}: {}; install pdlb-features beside pdlb, or name it in PDLB_FEATURES", path,
                            error.code().message()));
        }
        if (read_line() != batch_greeting()) {
            throw Error(fmt::format("{} is from another release of pdlb: install the one that came with this", path));
        }
    }

    /// Its next line of output. Throws Error if it ends or times out first.
    std::string read_line() {
        using Clock = std::chrono::steady_clock;
        const Clock::time_point deadline = Clock::now() + timeout_;
        std::array<char, 16384> block;
        std::size_t end = 0;
        while ((end = unread_.find('\n')) == std::string::npos) {
            const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
            pollfd wanted{output_.get(), POLLIN, 0};
            const int ready = poll(&wanted, 1, int(std::max<long>(left, 0)));
            if (ready < 0 && errno == EINTR) continue;
            if (ready <= 0) {
                throw Error(fmt::format("{} gave no answer within {}", helper_name,
                                        format_seconds(std::chrono::duration<double>(timeout_).count())));
            }
            const ssize_t count = TEMP_FAILURE_RETRY(read(output_.get(), block.data(), block.size()));
            if (count <= 0) throw Error(fmt::format("{} ended without an answer{}", helper_name, last_words()));
            unread_.append(block.data(), std::size_t(count));
        }
        std::string line = unread_.substr(0, end);
        unread_.erase(0, end + 1);
        return line;
    }

private:
    std::string last_words() const {
        std::array<char, 1000> text;
        const ssize_t count = pread(errors_.get(), text.data(), text.size(), 0);
        std::string_view words(text.data(), std::size_t(std::max<ssize_t>(count, 0)));
        while (words.ends_with('\n')) words.remove_suffix(1);
        return words.empty() ? "" : fmt::format(": {}", words);
    }

    std::chrono::milliseconds timeout_;
    Descriptor errors_;
    Descriptor output_;
    std::optional<ChildProcess> child_;
    std::string unread_;
};

std::shared_ptr<const ProgramAnalysis> failed_analysis(std::string error) {
    return std::make_shared<ProgramAnalysis>(ProgramAnalysis{{}, std::move(error)});
}

}  // namespace

const KernelAnalysis* ProgramAnalysis::find(std::string_view kernel) const {
    const auto found = std::ranges::find_if(kernels, [&](const auto& each) { return each.signature.name == kernel; });
    return found != kernels.end() ? &*found : nullptr;
}

Digest AnalysisRequest::key() const {
    Hasher hasher;
    hasher.add(program->digest).add(rewrite.kernel).add(rewrite.axis).add(rewrite.factor);
    hasher.add(rewrite.is_in_phases ? 1 : 0);
    for (const auto& [name, value] : macros) hasher.add(name).add(value ? "=" + *value : "");
    return hasher.digest();
}

Analyzer::Analyzer(const Home& home, std::chrono::milliseconds timeout)
    : disk_(home, fmt::format("analyses-{}", analysis_revision)), timeout_(timeout) {}

std::vector<std::shared_ptr<const ProgramAnalysis>> Analyzer::analyze(std::span<const ProgramSource* const> programs) {
    std::vector<AnalysisRequest> requests;
    requests.reserve(programs.size());
    for (const ProgramSource* program : programs) requests.push_back({program});
    return analyze(requests);
}

std::vector<std::shared_ptr<const ProgramAnalysis>> Analyzer::analyze(std::span<const AnalysisRequest> requests) {
    if (known_.size() > max_analyses_in_memory) known_.clear();

    std::vector<AnalysisRequest> missing;
    std::set<Digest> seen;
    for (const AnalysisRequest& request : requests) {
        const Digest key = request.key();
        if (known_.contains(key) || !seen.insert(key).second) continue;
        if (auto stored = load(key)) {
            known_[key] = std::move(stored);
        } else {
            missing.push_back(request);
        }
    }
    for (std::span rest(missing); !rest.empty();) rest = rest.subspan(run_helper(rest));

    std::vector<std::shared_ptr<const ProgramAnalysis>> results;
    results.reserve(requests.size());
    for (const AnalysisRequest& request : requests) results.push_back(known_.at(request.key()));
    return results;
}

std::shared_ptr<const ProgramAnalysis> Analyzer::load(const Digest& key) const {
    const std::optional<std::string> text = disk_.load(key);
    if (!text) return nullptr;
    try {
        return std::make_shared<ProgramAnalysis>(analysis_from_json(*text));
    } catch (const Error&) {
        return nullptr;
    }
}

// Only the helper's own answers go to the disk: one that is missing, killed or slow today may work tomorrow.
std::size_t Analyzer::run_helper(std::span<const AnalysisRequest> requests) {
    std::optional<FeaturesProcess> helper;
    try {
        helper.emplace(batch_to_text(requests), timeout_);
    } catch (const Error& error) {
        const auto failure =
            std::make_shared<ProgramAnalysis>(ProgramAnalysis{.error = error.what(), .lacks_analyzer = true});
        for (const AnalysisRequest& request : requests) known_[request.key()] = failure;
        return requests.size();
    }
    std::size_t finished = 0;
    for (const AnalysisRequest& request : requests) {
        ++finished;
        try {
            const std::string answer = helper->read_line();
            known_[request.key()] = std::make_shared<ProgramAnalysis>(analysis_from_json(answer));
            if (!request.program->is_transient) disk_.store(request.key(), answer);
        } catch (const Error& error) {
            known_[request.key()] = failed_analysis(error.what());
            break;
        }
    }
    return finished;
}

}  // namespace pdlb::kernel
