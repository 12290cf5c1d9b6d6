#pragma once

#include <cstdint>

#include "support/descriptor.hpp"

namespace pdlb::offload {

/// Has Linux (6.7 or later) note which pages are written: by the program, by a system call, or by another process. The
/// first write to a page costs a fault, which the kernel handles alone, so the program gets no signal and no error.
class WriteWatch {
public:
    /// Addresses, at the starts of pages.
    struct Pages {
        std::uintptr_t begin = 0;
        std::uintptr_t end = 0;
    };

    WriteWatch();

    /// False if this system, or its container, does not allow it.
    bool is_available() const { return bool(pagemap_); }
    /// Allows `start` within these. They should be whole mappings, since `mremap` fails on one that has been divided.
    bool enrol(Pages mappings) const;
    /// Forgets the writes so far. False if the pages are not enrolled.
    bool start(Pages pages) const;
    /// Whether all have stayed mapped, and unwritten, since `start`.
    bool is_unwritten(Pages pages) const;

private:
    Descriptor faults_;
    Descriptor pagemap_;
};

}  // namespace pdlb::offload
