#include <algorithm>

#include "command_line.hpp"
#include "frontend/cc/compiler/build.hpp"

using namespace pdlb;
using namespace pdlb::cc;

int main(int argc, char** argv) {
    CLI::App app("Compiles sequential C so that its loop nests run on the CPU's cores and the GPUs.", "pdlb-cc");
    app.footer(
        "It takes the files and options of a C compiler, as in: pdlb-cc prog.c -o prog -lm\n"
        "Its own options:\n"
        "  --explain        Say, by file and line, what was done with each loop nest, or why not\n"
        "  --emit[=FOLDER]  Keep the kernels (NAME.pdlb.cl), the host code (.h) and the whole program (.i)\n"
        "  --reorder-sums   Let floating-point sums be added up in any order\n"
        "  --analysis-seconds=S  The time that each file's nests may take to analyse; by default about a second\n"
        "  --cc=PROGRAM     The C compiler for the host; by default cc\n"
        "When the program runs:\n"
        "  PDLB_OFFLOAD     auto (the default), never, always, cpu, gpu or split\n"
        "  PDLB_CONFIG      A JSON file that restricts the devices, as in {\"devices\": [\"gpu0\"]}\n"
        "  PDLB_LOAD        'live' shows the devices' load; any other value names a JSON file to save it in");
    // A compiler's options follow rules of their own, so only a call for help goes to the usual parser.
    const std::vector<std::string> words(argv + 1, argv + argc);
    const bool is_question = words.size() == 1 && (words[0] == "--help" || words[0] == "-h");
    // Build systems tell from the host compiler's answer, which follows, what options they may pass.
    if (std::ranges::count(words, "--version") > 0) fmt::print("pdlb-cc {}\n", PDLB_VERSION);
    std::fflush(stdout);
    return cli::run_command(app, is_question ? argc : 1, argv, [&] { return build(CompilerCall(words)); });
}
