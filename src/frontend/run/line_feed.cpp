#include "frontend/run/line_feed.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::run {

LineFeed::LineFeed(int descriptor, io::JobFileOptions options, bool for_plan, bool has_commands)
    : descriptor_(descriptor), for_plan_(for_plan), has_commands_(has_commands), stream_(std::move(options)) {}

void LineFeed::read() {
    std::array<char, 65536> block;
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, block.data(), block.size()));
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0) throw Error("cannot read stdin: " + std::generic_category().message(errno));
    for (std::string_view rest(block.data(), std::size_t(count)); !rest.empty();) {
        const std::size_t end = rest.find('\n');
        text_.append(rest.substr(0, std::min(end, io::max_job_file_bytes + 1 - text_.size())));
        if (end == std::string_view::npos) break;
        rest.remove_prefix(end + 1);
        end_line();
    }
    if (count > 0) return;
    close();
    end_line();
}

void LineFeed::end_line() {
    std::string text = std::exchange(text_, {});
    ++number_;
    text.erase(0, text.size() - without_byte_order_mark(text).size());
    const std::size_t start = text.find_first_not_of(" \t\r");
    if (start == std::string::npos || text.substr(start, 2).starts_with(has_commands_ ? "#" : "//")) return;
    if (ended_.size() >= io::max_jobs_in_file) {
        throw Error(
            fmt::format("stdin:{}: this line and those after it are not run, for the run has reached the limit "
                        "of {} jobs: start another",
                        number_, io::max_jobs_in_file));
    }
    const auto bad = [&](const std::string& reason) {
        return stream_.add_bad_line(number_, fmt::format("stdin:{}: {}", number_, reason));
    };
    const io::JobStream::Line added = text.size() > io::max_job_file_bytes
                                          ? bad("the line passes the limit of " + format_bytes(io::max_job_file_bytes))
                                      : text.find('\0') != std::string::npos
                                          ? bad("the line holds NUL bytes, as UTF-16 text does: send UTF-8")
                                      : has_commands_ ? stream_.add_command_line(number_, text)
                                                      : stream_.add_line(number_, std::move(text));
    ended_.resize(added.end);
    const std::uint64_t line = first_line_task + lines_.size();
    lines_.push_back({number_, added.first, added.end});
    for (const io::JobIndex job : added.waits_for) {
        if (!for_plan_ && !ended_[job]) waits_.add_edge(job, line);
    }
    if (waits_.is_ready(line)) release(lines_.back());
}

void LineFeed::release(const Line& line) {
    for (io::JobIndex job = line.first; job < line.end; ++job) ready_.push_back(job);
}

void LineFeed::note_end(io::JobIndex job) {
    ended_[job] = true;
    stream_.forget(job);
    for (const std::uint64_t line : waits_.finish(job)) release(lines_[line - first_line_task]);
}

std::size_t LineFeed::line_of(io::JobIndex job) const {
    return std::ranges::upper_bound(lines_, job, {}, &Line::end)->number;
}

}  // namespace pdlb::run
