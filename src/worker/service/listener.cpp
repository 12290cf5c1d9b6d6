#include "worker/service/listener.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <system_error>

#include "pdlb/error.hpp"
#include "worker/channel.hpp"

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

}  // namespace pdlb::worker::service
