#include "worker/service/listener.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <system_error>

#include "pdlb/error.hpp"
#include "support/digest.hpp"
#include "support/files.hpp"
#include "worker/channel.hpp"
#include "worker/service/places.hpp"

// An installation may keep its libraries elsewhere.
#ifndef PDLB_LIBRARIES_FROM_PROGRAMS
#define PDLB_LIBRARIES_FROM_PROGRAMS "../lib"
#endif

namespace pdlb::worker::service {

Listener::Listener(std::string path)
    : path_(std::move(path)), socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.copy(address.sun_path, sizeof address.sun_path - 1);
    unlink(path_.c_str());
    if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(socket_.get(), SOMAXCONN) != 0)
        throw Error(fmt::format("cannot listen at {}: {}", path_, std::generic_category().message(errno)));
}

Listener::~Listener() {
    unlink(path_.c_str());
}

Descriptor Listener::accept() {
    for (;;) {
        Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (!connection || own_peer_of(connection.get())) return connection;
    }
}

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
