#pragma once

#include <mutex>

#include "worker/client_memory.hpp"
#include "worker/platform/calls.hpp"

namespace pdlb::worker::platform {

/// Thrown where a session finds that its program has ended.
struct ClientGone {};

/// The memory that a program's transfers name. It is touched only while the program is connected, since the id of a
/// process that has ended may become another's. Safe from any thread.
class ClientData final : public ForeignMemory {
public:
    ClientData(pid_t process, Descriptor memory, int socket) : memory_(process, std::move(memory)), socket_(socket) {}
    /// A file, in which addresses are offsets.
    explicit ClientData(Descriptor file) : ClientData(0, std::move(file), -1) {}

    // These throw ClientGone, or Error for a wrong address.

    void check_connection(int wait_ms = 0) const;
    void read(std::uint64_t address, std::span<std::byte> out) const;
    void read_rows(const Layout& layout, const Triple& region, std::span<std::byte> packed) const;
    void write_rows(const Layout& layout, const Triple& region, std::span<const std::byte> packed);
    /// Throws what `write` could not.
    void check_writes();

    std::shared_ptr<const Source> source_at(const std::byte* address) const override;
    std::byte* destination_for(std::span<std::byte> place, bool /*is_overwritten*/) override { return place.data(); }
    void write(std::byte* address, std::span<const std::byte> bytes) noexcept override;

private:
    void reach(std::uint64_t address, std::size_t size, const std::function<void()>& copy) const;

    ClientMemory memory_;
    int socket_;
    std::mutex mutex_;
    std::exception_ptr error_;
};

inline std::byte* as_address(std::uint64_t address) {
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr): it is another process's.
}

}  // namespace pdlb::worker::platform
