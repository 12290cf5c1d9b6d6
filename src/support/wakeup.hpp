#pragma once

#include <sys/eventfd.h>

#include "pdlb/error.hpp"
#include "support/child_process.hpp"

namespace pdlb::inline support {

/// Lets any thread end another's `poll`. Its descriptor is readable from a `raise` until the next `clear`.
class Wakeup {
public:
    Wakeup() : event_(duplicate(Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)).get())) {
        if (!event_) throw Error("cannot make an event: too many files are open");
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
