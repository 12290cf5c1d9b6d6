#include "report/report_file.hpp"

namespace pdlb::report {

void ReportFile::write(const RunReport& report) {
    constexpr std::size_t block_bytes = 1U << 16U;
    std::string block;
    format_(report, [&](std::string_view piece) {
        if (block.append(piece).size() < block_bytes) return;
        output_.file().write(block);
        block.clear();
    });
    output_.file().write(block);
    output_.commit();
}

}  // namespace pdlb::report
