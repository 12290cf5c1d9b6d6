#include "pdlb/program.hpp"

#include "job/program.hpp"
#include "pdlb/error.hpp"

namespace pdlb {
namespace {

template <class ReadParts>
std::shared_ptr<const core::ProgramSource> assemble(const BuildOptions& options, const ReadParts& read_parts) {
    try {
        return core::assemble_program(
            {read_parts(), {options.defines.begin(), options.defines.end()}, options.include, options.options});
    } catch (const std::runtime_error& error) {
        throw InputError(error.what());
    }
}

}  // namespace

Program Program::from_file(const std::filesystem::path& path, const BuildOptions& options) {
    return from_files({path}, options);
}

Program Program::from_files(const std::vector<std::filesystem::path>& paths, const BuildOptions& options) {
    return Program(assemble(options, [&] {
        std::vector<core::SourceText> parts;
        parts.reserve(paths.size());
        for (const auto& path : paths) parts.push_back(core::SourceText::from_file({}, path));
        return parts;
    }));
}

Program Program::from_source(std::string text, const BuildOptions& options) {
    return Program(assemble(options, [&] { return std::vector<core::SourceText>{{"source", std::move(text)}}; }));
}

}  // namespace pdlb
