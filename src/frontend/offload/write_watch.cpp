#include "frontend/offload/write_watch.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/child_process.hpp"

namespace pdlb::offload {
namespace {

// What the headers of Linux 6.7 add, as `pm_scan_arg`, `page_region` and their constants.

struct PageScan {
    std::uint64_t size = sizeof(PageScan);
    std::uint64_t flags = 0;
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t walk_end = 0;
    std::uint64_t regions = 0;
    std::uint64_t region_count = 0;
    std::uint64_t most_pages = 0;
    std::uint64_t inverted = 0;
    std::uint64_t all_of = 0;
    std::uint64_t any_of = 0;
    std::uint64_t returned = 0;
};

struct PageRegion {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t categories = 0;
};

constexpr unsigned long pagemap_scan = _IOWR('f', 16, PageScan);
constexpr std::uint64_t scan_only_enrolled = 1U << 1U;
constexpr std::uint64_t page_is_written = 1U << 1U;
constexpr std::uint64_t page_is_present = 1U << 3U;
constexpr std::uint64_t page_is_swapped = 1U << 4U;
constexpr std::uint64_t protects_unpopulated = 1U << 13U;
constexpr std::uint64_t resolves_faults_alone = 1U << 15U;

}  // namespace

WriteWatch::WriteWatch() {
    if (prctl(PR_GET_SECCOMP) != 0) return;  // A filter may kill the process for a call that it does not know.
    faults_ = duplicate(Descriptor(int(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY))).get());
    uffdio_api api{.api = UFFD_API, .features = protects_unpopulated | resolves_faults_alone};
    if (faults_ && ioctl(faults_.get(), UFFDIO_API, &api) == 0)
        pagemap_ = duplicate(Descriptor(open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC)).get());
}

bool WriteWatch::enrol(Pages mappings) const {
    uffdio_register request{.range = {mappings.begin, mappings.end - mappings.begin}, .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(faults_.get(), UFFDIO_REGISTER, &request) == 0;
}

bool WriteWatch::start(Pages pages) const {
    uffdio_writeprotect request{{pages.begin, pages.end - pages.begin}, UFFDIO_WRITEPROTECT_MODE_WP};
    return ioctl(faults_.get(), UFFDIO_WRITEPROTECT, &request) == 0;
}

// It asks for the unwritten pages, since one that has been discarded need not count as written. A protected page that
// was never touched counts as swapped.
bool WriteWatch::is_unwritten(Pages pages) const {
    PageRegion found;
    PageScan scan{.flags = scan_only_enrolled,
                  .start = pages.begin,
                  .end = pages.end,
                  .regions = reinterpret_cast<std::uintptr_t>(&found),
                  .region_count = 1,
                  .inverted = page_is_written,
                  .all_of = page_is_written,
                  .any_of = page_is_present | page_is_swapped,
                  .returned = page_is_written};
    return ioctl(pagemap_.get(), pagemap_scan, &scan) == 1 && found.start == pages.begin && found.end == pages.end;
}

}  // namespace pdlb::offload
