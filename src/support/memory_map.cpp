#include "support/memory_map.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <limits>

#include "support/descriptor.hpp"

namespace pdlb::inline support {
namespace {

/// That of the process is empty once its main thread has ended.
constexpr const char* maps_path = "/proc/thread-self/maps";

/// What the headers of Linux 6.11 add as `procmap_query`.
struct MappingQuery {
    std::uint64_t size = sizeof(MappingQuery);
    std::uint64_t flags = 0;
    std::uint64_t address = 0;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t permissions = 0;
    std::uint64_t page_size = 0;
    std::uint64_t offset = 0;
    std::uint64_t inode = 0;
    std::uint32_t major = 0;
    std::uint32_t minor = 0;
    std::array<std::uint64_t, 3> names{};
};

constexpr unsigned long procmap_query = _IOWR('f', 17, MappingQuery);
constexpr std::uint64_t mapping_is_readable = 1U << 0U;
constexpr std::uint64_t mapping_is_writable = 1U << 1U;
constexpr std::uint64_t mapping_is_shared = 1U << 3U;
constexpr std::uint64_t covering_or_next = 1U << 4U;

std::uintptr_t address_of(MemoryMap::Memory memory) {
    return reinterpret_cast<std::uintptr_t>(memory.data());
}

}  // namespace

bool can_read(std::uintptr_t address) {
    constexpr std::uintptr_t mask_bytes = 8;
    const std::uintptr_t aligned = address / mask_bytes * mask_bytes;
    const int kept = errno;
    // Linux reads the new signal mask before it finds that the operation is invalid. A null one means none.
    const bool is_readable =
        aligned != 0 && syscall(SYS_rt_sigprocmask, -1, aligned, nullptr, mask_bytes) != 0 && errno == EINVAL;
    errno = kept;
    return is_readable;
}

bool is_allocated(const void* address, const void* on_stack) {
    static thread_local const std::pair<std::uintptr_t, std::size_t> stack = [] {
        void* start = nullptr;
        std::size_t size = 0;
        if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstack(&attributes, &start, &size);
            pthread_attr_destroy(&attributes);
        }
        return std::pair(reinterpret_cast<std::uintptr_t>(start), size);
    }();
    const auto is_on_stack = [](const void* each) {
        return reinterpret_cast<std::uintptr_t>(each) - stack.first < stack.second;
    };
    const auto has_address = [](dl_phdr_info* object, std::size_t, void* wanted) {
        return int(std::ranges::any_of(std::span(object->dlpi_phdr, object->dlpi_phnum), [&](const ElfW(Phdr) & part) {
            return part.p_type == PT_LOAD &&
                   reinterpret_cast<std::uintptr_t>(wanted) - object->dlpi_addr - part.p_vaddr <= part.p_memsz;
        }));
    };
    return is_on_stack(on_stack) && !is_on_stack(address) &&
           dl_iterate_phdr(has_address, const_cast<void*>(address)) == 0;
}

bool try_to_copy(std::span<const std::byte> from, std::byte* to) {
    for (std::size_t done = 0; done < from.size();) {
        const iovec source{const_cast<std::byte*>(&from[done]), from.size() - done};
        const iovec target{to + done, from.size() - done};
        const ssize_t copied = process_vm_readv(gettid(), &target, 1, &source, 1, 0);
        if (copied <= 0) return false;
        done += std::size_t(copied);
    }
    return true;
}

void MemoryMap::read_all() {
    is_complete_ = true;
    mappings_.clear();
    std::ifstream maps(maps_path);
    maps.imbue(std::locale::classic());
    Mapping next;
    char dash = 0;
    std::string device;
    std::string inode;
    while (maps >> std::hex >> next.begin >> dash >> next.end >> next.permissions >> next.offset >> device >> inode) {
        next.is_anonymous = inode == "0" && next.permissions.ends_with('p');
        next.shared_file = next.permissions.ends_with('s') ? device.append(" ").append(inode) : "";
        mappings_.push_back(next);
        maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
}

bool MemoryMap::query(Memory memory) {
    Descriptor maps;
    for (std::uintptr_t at = address_of(memory); at < address_of(memory) + memory.size();) {
        auto next = std::ranges::upper_bound(mappings_, at, {}, &Mapping::end);
        if (next == mappings_.end() || next->begin > at) {
            if (!maps) maps = Descriptor(open(maps_path, O_RDONLY | O_CLOEXEC));
            MappingQuery found{.flags = covering_or_next, .address = at};
            if (ioctl(maps.get(), procmap_query, &found) != 0) return maps && errno == ENOENT;
            const bool is_shared = (found.permissions & mapping_is_shared) != 0;
            const bool is_known = next != mappings_.end() && next->begin == found.begin;
            // Another thread may have changed the mappings since the last query.
            if (!is_known && ((next != mappings_.end() && found.end > next->begin) ||
                              (next != mappings_.begin() && found.begin < std::prev(next)->end)))
                return false;
            if (!is_known) {
                next = mappings_.insert(
                    next, {found.begin, found.end,
                           std::string((found.permissions & mapping_is_readable) != 0 ? "r" : "") +
                               ((found.permissions & mapping_is_writable) != 0 ? "w" : ""),
                           found.offset,
                           is_shared ? fmt::format("{:02x}:{:02x} {}", found.major, found.minor, found.inode) : "",
                           found.inode == 0 && !is_shared});
            }
        }
        at = next->end;
    }
    return true;
}

std::span<const MemoryMap::Mapping> MemoryMap::mappings_of(Memory memory) {
    if (!is_complete_ && !query(memory)) read_all();
    const auto first = std::ranges::upper_bound(mappings_, address_of(memory), {}, &Mapping::end);
    return {first,
            std::ranges::lower_bound(first, mappings_.end(), address_of(memory) + memory.size(), {}, &Mapping::begin)};
}

bool MemoryMap::is_quick() {
    static const bool can_query = MemoryMap().query(std::as_bytes(std::span(&maps_path, 1)));
    return can_query;
}

bool MemoryMap::allows(char permission, Memory memory) {
    std::uintptr_t at = address_of(memory);
    for (const Mapping& mapping : mappings_of(memory)) {
        if (mapping.begin > at || mapping.permissions.find(permission) == std::string::npos) break;
        at = mapping.end;
    }
    return at >= address_of(memory) + memory.size();
}

std::size_t MemoryMap::readable_from(const std::byte* address) {
    const Memory first(address, 1);
    return allows('r', first) ? mappings_of(first).front().end - address_of(first) : 0;
}

bool MemoryMap::is_shared(Memory memory) {
    const std::span<const Mapping> mappings = mappings_of(memory);
    return mappings.empty() ||
           std::ranges::any_of(mappings, [](const Mapping& each) { return !each.shared_file.empty(); });
}

std::optional<MemoryMap::Extent> MemoryMap::anonymous_mappings_of(Memory memory) {
    const std::span<const Mapping> mappings = mappings_of(memory);
    if (mappings.empty() || !std::ranges::all_of(mappings, &Mapping::is_anonymous)) return std::nullopt;
    return Extent{"", mappings.front().begin, mappings.back().end};
}

std::vector<MemoryMap::Extent> MemoryMap::extents_of(Memory memory) {
    std::vector<Extent> extents;
    for (const Mapping& mapping : mappings_of(memory)) {
        const std::uintptr_t shift = mapping.shared_file.empty() ? 0 : mapping.begin - mapping.offset;
        extents.push_back({mapping.shared_file, std::max(mapping.begin, address_of(memory)) - shift,
                           std::min(mapping.end, address_of(memory) + memory.size()) - shift});
    }
    return extents;
}

}  // namespace pdlb::inline support
