#include "frontend/run/schema.hpp"

#include <span>

#include "support/embedded_file.hpp"

namespace pdlb::run {

std::span<const EmbeddedFile> schema_files();

std::string_view job_file_schema() {
    return schema_files()[0].contents;
}

}  // namespace pdlb::run
