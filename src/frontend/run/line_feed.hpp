#pragma once

#include <string>
#include <vector>

#include "io/jobfile/job_stream.hpp"
#include "support/dependency_graph.hpp"

namespace pdlb::run {

/// Reads jobs from a descriptor, line by line, and holds each line until the earlier jobs that it waits for have ended.
class LineFeed {
public:
    /// For a plan, no line waits for another, and all are held until the input ends. With `has_commands`,
    /// each line is a shell command.
    LineFeed(int descriptor, io::JobFileOptions options, bool for_plan, bool has_commands);

    const io::JobStream& stream() const { return stream_; }
    /// Negative once the input has ended.
    int descriptor() const { return descriptor_; }
    /// Call when the descriptor is readable. The stream's entries grow. Throws Error if no more can be taken.
    void read();
    void close() { descriptor_ = -1; }

    /// Call once for each job.
    void note_end(io::JobIndex job);
    bool has_ready() const { return !ready_.empty() && !(for_plan_ && descriptor_ >= 0); }
    /// The jobs of the lines that may now start.
    std::vector<io::JobIndex> take_ready() { return std::exchange(ready_, {}); }
    std::size_t line_of(io::JobIndex job) const;

private:
    static constexpr std::uint64_t first_line_task = std::uint64_t{1} << 32U;  // Beyond any JobIndex.

    struct Line {
        std::size_t number = 0;
        io::JobIndex first = 0;
        io::JobIndex end = 0;
    };

    void end_line();
    void release(const Line& line);

    int descriptor_;
    bool for_plan_;
    bool has_commands_;
    io::JobStream stream_;
    std::string text_;  // Of the line being read, up to the limit and one more byte.
    std::size_t number_ = 0;
    std::vector<Line> lines_;
    std::vector<bool> ended_;
    DependencyGraph<std::uint64_t> waits_;  // Of lines for jobs.
    std::vector<io::JobIndex> ready_;
};

}  // namespace pdlb::run
