#include "frontend/run/saved_output.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "frontend/run/journal.hpp"
#include "pdlb/error.hpp"

namespace pdlb::run {
namespace {

std::array<std::filesystem::path, 2> saved_streams_beside(const std::filesystem::path& journal) {
    return {journal.native() + ".stdout", journal.native() + ".stderr"};
}

void append_saved(const std::filesystem::path& path, std::string_view text) {
    if (text.empty()) return;
    File file(path, O_WRONLY | O_CREAT | O_APPEND);
    file.write(text);
    file.sync();
}

CapturedOutput read_saved(const std::filesystem::path& path) {
    constexpr std::uint64_t block_bytes = 1U << 20U;
    CapturedOutput text;
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return text;
    const File file(path, O_RDONLY);
    for (std::uint64_t offset = 0, size = file.size(); offset < size; offset += block_bytes) {
        std::string block(std::min(block_bytes, size - offset), '\0');
        file.read_at(offset, std::as_writable_bytes(std::span(block)));
        text.append(block);
    }
    return text;
}

}  // namespace

void save_output(RunContext& context, std::uint32_t rank, std::string_view out, std::string_view err) {
    const auto [out_path, err_path] = saved_streams_beside(journal_of_rank(context.options.journal_path(), rank));
    try {
        append_saved(out_path, out);
        append_saved(err_path, err);
    } catch (const Error& error) {
        context.console.warn(fmt::format("what the last commands printed is lost: {}", error.what()));
    }
}

void print_saved_output(RunContext& context) {
    if (context.options.worker.session.dry_run) return;
    for (const auto& [rank, journal] : find_journals_of_ranks(context.options.journal_path())) {
        const auto [out_path, err_path] = saved_streams_beside(journal);
        try {
            const CapturedOutput out = read_saved(out_path);
            const CapturedOutput err = read_saved(err_path);
            if (!context.print_captured(out, err)) throw Error("it cannot be written");
            std::error_code ignored;
            if (!out.empty()) std::filesystem::remove(out_path, ignored);
            if (!err.empty()) std::filesystem::remove(err_path, ignored);
        } catch (const Error& error) {
            context.console.warn(fmt::format("what rank {}'s last commands printed stays in {}: {}", rank,
                                             out_path.string(), error.what()));
        }
    }
}

}  // namespace pdlb::run
