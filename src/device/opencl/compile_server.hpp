#pragma once

#include <optional>
#include <string>
#include <utility>

#include "job/device_info.hpp"
#include "support/child_process.hpp"
#include "worker/channel.hpp"

namespace pdlb::device {

/// A `pdlb-worker --serve-compiles`, which opens one device and turns texts into its binaries. It ends with this
/// object, or with the thread that made it. For one thread at a time.
class CompileServer {
public:
    /// Throws Error or std::system_error.
    explicit CompileServer(const DeviceInfo& device) : CompileServer(device, worker::socket_pair()) {}

    /// False if it cannot open the device.
    bool wait_until_open();
    /// None if the text does not compile, or if the server has ended.
    std::optional<std::string> compile(const std::string& text, const std::string& options);
    bool has_ended() const { return has_ended_; }

private:
    CompileServer(const DeviceInfo& device, std::pair<Descriptor, Descriptor> sockets);
    std::optional<std::string> await_reply();

    worker::Channel channel_;
    ChildProcess process_;
    bool has_ended_ = false;
};

/// What that process does, until its stdin is closed. Throws Error.
void serve_compiles();

}  // namespace pdlb::device
