#include "io/jobfile/file_command.hpp"

#include <fmt/core.h>

namespace pdlb::io {
namespace {

std::filesystem::path real_folder(const std::filesystem::path& folder) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::weakly_canonical(folder, error);
    return error ? folder : real.has_filename() ? real : real.parent_path();
}

}  // namespace

std::vector<std::filesystem::path> FileCommand::written_files() const {
    std::vector<std::filesystem::path> files = spec.outputs;
    if (!spec.out.empty()) files.push_back(spec.out);
    if (!spec.err.empty() && spec.err != spec.out) files.push_back(spec.err);
    return files;
}

CommandFolders::CommandFolders(const std::filesystem::path& root_folder, const std::filesystem::path& out_folder,
                               bool takes_streams)
    : root(real_folder(root_folder)) {
    const std::filesystem::path out = real_folder(out_folder);
    if (takes_streams) streams = out;
    root_from_journal = root.lexically_relative(out).string();
}

std::string check_made_outputs(const CommandSpec& command) {
    for (const std::filesystem::path& output : command.outputs) {
        std::error_code ignored;
        const std::filesystem::file_status status = std::filesystem::status(output, ignored);
        if (std::filesystem::is_directory(status))
            return fmt::format(R"(its output {} is a folder: name its files in "outputs")", output.string());
        if (std::filesystem::exists(status)) continue;
        return fmt::format(R"(it exited with 0, but did not make its output {}: check the command and "outputs")",
                           output.string());
    }
    return "";
}

}  // namespace pdlb::io
