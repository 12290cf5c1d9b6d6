#include "io/jobfile/file_command.hpp"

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

}  // namespace pdlb::io
