#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace pdlb::inline support {

/// Of up to eight bytes that are aligned to their size. It takes one system call, and keeps errno.
bool can_read(std::uintptr_t address);

/// False if some of it cannot be read, where a plain copy would end the process.
bool try_to_copy(std::span<const std::byte> from, std::byte* to);

/// Whether the address lies outside all static variables, and outside the stack of this thread, on which `on_stack` is.
bool is_allocated(const void* address, const void* on_stack);

/// The process's mappings, each as it is when it is first asked for.
class MemoryMap {
public:
    using Memory = std::span<const std::byte>;

    /// Bytes that are the same wherever they are mapped.
    struct Extent {
        std::string file;  ///< Its device and inode. Empty for private memory, whose positions are its addresses.
        std::uintptr_t begin = 0;
        std::uintptr_t end = 0;
    };

    /// Whether Linux tells of single mappings, as it does from 6.11. Otherwise each MemoryMap reads them all.
    static bool is_quick();

    /// `permission` is 'r' or 'w'.
    bool allows(char permission, Memory memory);
    /// The bytes from there to the end of its mapping. Zero if it cannot be read.
    std::size_t readable_from(const std::byte* address);
    /// Whether another process may have any of it.
    bool is_shared(Memory memory);
    std::vector<Extent> extents_of(Memory memory);
    /// From the start of its first mapping to the end of its last. None if any is shared or of a file.
    std::optional<Extent> anonymous_mappings_of(Memory memory);

private:
    struct Mapping {
        std::uintptr_t begin = 0;
        std::uintptr_t end = 0;
        std::string permissions;
        std::uintptr_t offset = 0;
        std::string shared_file;
        bool is_anonymous = false;
    };

    std::span<const Mapping> mappings_of(Memory memory);
    /// Asks for just those of this memory, which is far quicker than to read all. False if Linux cannot tell.
    bool query(Memory memory);
    void read_all();

    std::vector<Mapping> mappings_;  // By address.
    bool is_complete_ = false;
};

}  // namespace pdlb::inline support
