#pragma once

#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>

#include "pdlb/error.hpp"
#include "support/files.hpp"

namespace pdlb::inline support {

/// Lets any thread end another's `poll`. Its descriptor is readable from a `raise` until the next `clear`.
class Wakeup {
public:
    Wakeup() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
        if (!event_) throw Error("cannot make an event: " + std::generic_category().message(errno));
    }

    void raise() const { eventfd_write(event_.get(), 1); }
    void clear() const {
        eventfd_t count = 0;
        eventfd_read(event_.get(), &count);
    }
    int descriptor() const { return event_.get(); }

private:
    Descriptor event_;
};

}  // namespace pdlb::inline support
