#include "frontend/offload/memory_map.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <limits>

namespace pdlb::offload {
namespace {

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

std::span<const MemoryMap::Mapping> MemoryMap::mappings_of(Memory memory) {
    if (mappings_.empty()) {
        std::ifstream maps("/proc/thread-self/maps");  // That of the process is empty once its main thread has ended.
        maps.imbue(std::locale::classic());
        Mapping next;
        char dash = 0;
        std::string device;
        std::string inode;
        while (maps >> std::hex >> next.begin >> dash >> next.end >> next.permissions >> next.offset >> device >>
               inode) {
            next.is_anonymous = inode == "0" && next.permissions.ends_with('p');
            next.shared_file = next.permissions.ends_with('s') ? device.append(" ").append(inode) : "";
            mappings_.push_back(next);
            maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
        }
    }
    const auto first = std::ranges::upper_bound(mappings_, address_of(memory), {}, &Mapping::end);
    return {first,
            std::ranges::lower_bound(first, mappings_.end(), address_of(memory) + memory.size(), {}, &Mapping::begin)};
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

}  // namespace pdlb::offload
