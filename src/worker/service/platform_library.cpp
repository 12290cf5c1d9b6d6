#include "worker/service/platform_library.hpp"

#include <fmt/core.h>

#include "pdlb/error.hpp"
#include "support/digest.hpp"
#include "support/files.hpp"
#include "worker/service/address.hpp"

// An installation may keep its libraries elsewhere.
#ifndef PDLB_LIBRARIES_FROM_PROGRAMS
#define PDLB_LIBRARIES_FROM_PROGRAMS "../lib"
#endif

namespace pdlb::worker::service {

std::string find_platform_library() {
    const std::filesystem::path programs = std::filesystem::canonical("/proc/self/exe").parent_path();
    for (const char* relative : {PDLB_LIBRARIES_FROM_PROGRAMS, "../lib", "."}) {
        std::string library = (programs / relative / "libpdlb-icd.so").lexically_normal();
        if (access(library.c_str(), R_OK) == 0) return library;
    }
    throw Error("libpdlb-icd.so is missing: install it beside pdlb-service, or in ../lib from there");
}

std::string write_vendors_folder(const std::string& library) {
    const std::filesystem::path folder = private_folder() / fmt::format("vendors-{:016x}", digest_of(library).low);
    if (!std::filesystem::exists(folder / "pdlb.icd")) write_file_atomically(folder / "pdlb.icd", library + "\n");
    return folder;
}

}  // namespace pdlb::worker::service
