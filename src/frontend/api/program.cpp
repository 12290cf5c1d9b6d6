#include "frontend/api/boundary.hpp"
#include "frontend/api/job_draft.hpp"

using namespace pdlb;
using namespace pdlb::api;

namespace {

template <class ReadParts>
int assemble(const pdlb_build_options* given, pdlb_program** program, const ReadParts& read_parts) {
    return creating(program, [&] {
        const pdlb_build_options options = read_options(given);
        const std::vector<std::string> folders = read_list(options.include);
        try {
            return new pdlb_program{assemble_program({read_parts(),
                                                      read_assignments(options.defines, "1"),
                                                      {folders.begin(), folders.end()},
                                                      text_or_empty(options.options),
                                                      /*folder=*/{},
                                                      /*keeps_headers=*/true})};
        } catch (const std::runtime_error& error) {
            throw pdlb::InputError(error.what());
        }
    });
}

}  // namespace

int pdlb_program_from_file(const char* path, const pdlb_build_options* options, pdlb_program** program) {
    return assemble(options, program, [&] { return std::vector{SourceText::from_file({}, need(path, "path"))}; });
}

int pdlb_program_from_files(const char* const* paths, const pdlb_build_options* options, pdlb_program** program) {
    return assemble(options, program, [&] {
        std::vector<SourceText> parts;
        for (const std::string& path : read_list(paths)) parts.push_back(SourceText::from_file({}, path));
        if (parts.empty()) throw pdlb::InputError("a program needs at least one file");
        return parts;
    });
}

int pdlb_program_from_source(const char* text, const pdlb_build_options* options, pdlb_program** program) {
    return assemble(options, program, [&] { return std::vector{SourceText{"source", need(text, "text")}}; });
}

void pdlb_program_destroy(pdlb_program* program) {
    delete program;
}
