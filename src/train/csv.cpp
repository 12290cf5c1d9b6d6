#include "train/csv.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <memory>

#include "base/files.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

constexpr std::uint64_t max_csv_bytes = std::uint64_t{1} << 30;

bool needs_apostrophe(std::string_view text) {
    return text.find_first_of("=+-@'") == 0;
}

void take_field(void* bytes, std::size_t size, void* rows) {
    std::string_view text(static_cast<const char*>(bytes), size);
    if (text.starts_with('\'') && needs_apostrophe(text.substr(1))) text.remove_prefix(1);
    static_cast<std::vector<CsvRow>*>(rows)->back().emplace_back(text);
}

void end_row(int, void* rows) {
    static_cast<std::vector<CsvRow>*>(rows)->emplace_back();
}

}  // namespace

std::vector<CsvRow> read_csv_rows(const std::filesystem::path& path) {
    const std::string text = read_text_file(path, max_csv_bytes);
    csv_parser parser{};
    if (csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI) != 0) throw Error("cannot start the CSV parser");
    const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
    std::vector<CsvRow> rows(1);
    if (csv_parse(&parser, text.data(), text.size(), take_field, end_row, &rows) != text.size() ||
        csv_fini(&parser, take_field, end_row, &rows) != 0) {
        throw InputError(fmt::format("{}: row {} is not CSV; check its quotes", path.string(), rows.size()));
    }
    rows.pop_back();
    return rows;
}

std::string format_csv_row(const CsvRow& row) {
    std::string line;
    for (const std::string& field : row) {
        if (&field != &row.front()) line += ',';
        const std::string text = needs_apostrophe(field) ? "'" + field : field;
        if (text.find_first_of(",\" \t\r\n") == std::string::npos) {
            line += text;
            continue;
        }
        std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
        csv_write(quoted.data(), quoted.size(), text.data(), text.size());
        line += quoted;
    }
    return line + '\n';
}

}  // namespace pdlb::core
