#include "frontend/run/console.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "pdlb/error.hpp"
#include "support/printable.hpp"
#include "support/settings.hpp"

namespace pdlb::run {
namespace {

/// A run that is over sooner shows no panel.
constexpr double first_panel_s = 0.25;
constexpr double between_panels_s = 0.1;
constexpr double least_between_lines_s = 5;
constexpr double most_between_lines_s = 60;

bool is_terminal(std::FILE* stream) {
    return isatty(fileno(stream)) == 1 && env::term.value() != "dumb";
}

bool put(std::FILE* stream, std::string_view text) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

}  // namespace

Console::Console(std::string speaker, bool shows_progress, double start_s)
    : speaker_(std::move(speaker)),
      start_s_(start_s),
      next_show_s_(shows_progress ? start_s + least_between_lines_s : HUGE_VAL) {
    std::array<int, 2> ends{};
    if (!shows_progress || !is_terminal(stderr) || pipe2(ends.data(), O_CLOEXEC) != 0) return;
    pipe_out_ = Descriptor(ends[0]);
    pipe_in_ = Descriptor(ends[1]);
    next_show_s_ = start_s + first_panel_s;
}

bool Console::takes_color(std::FILE* stream) {
    return is_terminal(stream) && env::no_color.value().empty();
}

std::string Console::take_eraser() {
    const std::size_t lines = std::exchange(panel_lines_, 0);
    return lines > 0 ? fmt::format("\r\x1b[{}A\x1b[J", lines) : "";
}

bool Console::write(std::FILE* stream, const std::string& text) {
    relay();
    put(stderr, take_eraser());
    return put(stream, text);
}

bool Console::write_captured(std::FILE* stream, const CapturedOutput& text) {
    if (text.empty()) return true;
    const bool shares_screen = stream == stderr || (pipe_out_ && is_terminal(stream));
    bool is_written = write(stream, "");
    try {
        text.read([&](std::string_view piece) { is_written = is_written && put(stream, piece); });
    } catch (const Error& error) {
        tell(error.what());
        return false;
    }
    if (shares_screen && text.tail(1) != "\n") put(stream, "\n");
    return is_written;
}

void Console::tell(const std::string& message) {
    write(stderr, speaker_ + ": " + printable(message) + "\n");
}

void Console::show(const report::Progress& progress, double now_s) {
    if (!pipe_out_) {
        next_show_s_ = now_s + std::clamp((now_s - start_s_) / 4, least_between_lines_s, most_between_lines_s);
        return tell(report::format_progress(progress));
    }
    next_show_s_ = now_s + between_panels_s;
    if (const pid_t foreground = tcgetpgrp(STDERR_FILENO); foreground > 0 && foreground != getpgrp()) return;
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) size = {24, 80};
    auto lines = report::format_progress_panel(progress, size.ws_col, takes_color(stderr));
    lines.resize(std::min<std::size_t>(lines.size(), size.ws_row - 1U));
    // Wrapping is off meanwhile, since a wide letter would otherwise add a line that is not counted.
    std::string text = take_eraser() + "\x1b[?7l";
    for (const std::string& line : lines) text.append(line).append("\n");
    put(stderr, text + "\x1b[?7h");
    panel_lines_ = lines.size();
}

void Console::close_panel() {
    next_show_s_ = HUGE_VAL;
    relay();
    put(stderr, take_eraser() + (unfinished_line_.empty() ? "" : std::exchange(unfinished_line_, {}) + "\n"));
}

worker::WorkerStreams Console::worker_streams() const {
    if (!pipe_in_) return {};
    return {is_terminal(stdout) ? pipe_in_.get() : STDOUT_FILENO, pipe_in_.get()};
}

void Console::relay() {
    constexpr std::size_t longest_held_line = 1U << 16U;
    int waiting = 0;
    if (!pipe_out_ || ioctl(pipe_out_.get(), FIONREAD, &waiting) != 0 || waiting == 0) return;
    std::string block(std::size_t(waiting), '\0');
    block.resize(std::size_t(std::max<ssize_t>(read(pipe_out_.get(), block.data(), block.size()), 0)));
    unfinished_line_ += block;
    if (unfinished_line_.size() > longest_held_line && block.find('\n') == std::string::npos) unfinished_line_ += '\n';
    const std::size_t whole = unfinished_line_.rfind('\n') + 1;
    if (whole > 0) put(stderr, take_eraser() + unfinished_line_.substr(0, whole));
    unfinished_line_.erase(0, whole);
}

}  // namespace pdlb::run
