#pragma once

#include <cstdio>
#include <string>

#include "report/progress.hpp"
#include "support/captured_output.hpp"
#include "support/files.hpp"
#include "support/warn.hpp"
#include "worker/worker_options.hpp"

namespace pdlb::run {

/// All that a run prints. On a terminal, progress is a panel that stays below the other text; elsewhere it is a plain
/// line now and then. A closed or full stream never stops the run.
class Console {
public:
    /// Its own lines begin with `speaker`.
    Console(std::string speaker, bool shows_progress, double start_s);
    Console(const Console&) = delete;
    Console& operator=(const Console&) = delete;
    ~Console() { close_panel(); }

    /// Whether it is a terminal, and NO_COLOR is not set.
    static bool takes_color(std::FILE* stream);

    /// False if it could not be written.
    bool write(std::FILE* stream, const std::string& text);
    /// Likewise. Its bytes stay as they are, but an unfinished last line is ended on stderr and above the panel.
    bool write_captured(std::FILE* stream, const CapturedOutput& text);
    /// A line on stderr, under the speaker's name.
    void tell(const std::string& message);
    void warn(const std::string& message) { tell("warning: " + message); }
    Warn warner() { return std::bind_front(&Console::warn, this); }
    const std::string& speaker() const { return speaker_; }
    double start_s() const { return start_s_; }

    /// When `show` is next due. Infinite if never.
    double next_show_s() const { return next_show_s_; }
    void show(const report::Progress& progress, double now_s);
    /// For when the shell has written below the panel, as after Ctrl-Z.
    void abandon_panel() { panel_lines_ = 0; }
    /// No more progress is shown.
    void close_panel();

    /// What kernels and drivers print would tear the panel, so it goes through a pipe to `relay`.
    worker::WorkerStreams worker_streams() const;
    /// Readable when there is something to relay; negative if there never is.
    int relay_descriptor() const { return pipe_out_.get(); }
    void relay();

private:
    std::string take_eraser();

    std::string speaker_;
    double start_s_;
    double next_show_s_;
    Descriptor pipe_out_;  // Both are open if there is a panel.
    Descriptor pipe_in_;
    std::string unfinished_line_;
    std::size_t panel_lines_ = 0;
};

}  // namespace pdlb::run
