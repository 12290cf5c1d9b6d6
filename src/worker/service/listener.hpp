#pragma once

#include <string>

#include "support/descriptor.hpp"

namespace pdlb::worker::service {

/// A Unix socket that only this user's processes get through. Its file goes with it.
class Listener {
public:
    /// Replaces any stale file. Throws Error.
    explicit Listener(std::string path);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();

    const std::string& path() const { return path_; }
    int descriptor() const { return socket_.get(); }
    /// A connection that does not block. Empty if none waits.
    Descriptor accept();

private:
    std::string path_;
    Descriptor socket_;
};

}  // namespace pdlb::worker::service
