#include "worker/platform/client_data.hpp"

#include <fmt/core.h>
#include <poll.h>

namespace pdlb::worker::platform {
namespace {

/// A process that ends loses its memory a moment before its sockets.
constexpr int exit_wait_ms = 500;

class DataSource final : public Source {
public:
    DataSource(const ClientData& data, std::uint64_t address) : data_(data), address_(address) {}

    void read(std::size_t offset, std::span<std::byte> out) const override { data_.read(address_ + offset, out); }

private:
    const ClientData& data_;
    std::uint64_t address_;
};

/// Calls `visit(address, offset, size)` for each run of a region's rows that has no gap.
void for_each_run(const Layout& layout, const Triple& region, const auto& visit) {
    const bool rows_touch = region[1] == 1 || layout.row_pitch == region[0];
    const std::uint64_t slice_bytes = region[0] * region[1];
    if (rows_touch && (region[2] == 1 || layout.slice_pitch == slice_bytes))
        return visit(layout.start, 0, slice_bytes * region[2]);
    const std::uint64_t size = rows_touch ? slice_bytes : region[0];
    for (std::uint64_t slice = 0; slice < region[2]; ++slice) {
        for (std::uint64_t row = 0; row * size < slice_bytes; ++row)
            visit(layout.start + slice * layout.slice_pitch + row * layout.row_pitch, slice * slice_bytes + row * size,
                  size);
    }
}

}  // namespace

void ClientData::check_connection(int wait_ms) const {
    pollfd connection{socket_, POLLRDHUP, 0};
    if (socket_ >= 0 && poll(&connection, 1, wait_ms) > 0) throw ClientGone();
}

void ClientData::reach(std::uint64_t address, std::size_t size, const std::function<void()>& copy) const {
    check_connection();
    try {
        copy();
    } catch (const Error&) {
        if (socket_ < 0) throw Error("its memory cannot be set aside in a file: make room in the temporary folder");
        check_connection(exit_wait_ms);
        throw Error(fmt::format(
            "a transfer cannot reach {} bytes at {:#x} in the program's memory: check its pointer and its size, and "
            "that the memory lasts until the transfer has ended",
            size, address));
    }
}

void ClientData::read(std::uint64_t address, std::span<std::byte> out) const {
    reach(address, out.size(), [&] { memory_.read(as_address(address), out); });
}

void ClientData::write(std::byte* address, std::span<const std::byte> bytes) noexcept {
    try {
        reach(reinterpret_cast<std::uintptr_t>(address), bytes.size(), [&] { memory_.write(address, bytes); });
    } catch (...) {
        const std::lock_guard lock(mutex_);
        error_ = std::current_exception();
    }
}

void ClientData::check_writes() {
    const std::lock_guard lock(mutex_);
    if (error_) std::rethrow_exception(error_);
}

void ClientData::read_rows(const Layout& layout, const Triple& region, std::span<std::byte> packed) const {
    for_each_run(layout, region, [&](std::uint64_t address, std::size_t offset, std::size_t size) {
        read(address, packed.subspan(offset, size));
    });
}

void ClientData::write_rows(const Layout& layout, const Triple& region, std::span<const std::byte> packed) {
    for_each_run(layout, region, [&](std::uint64_t address, std::size_t offset, std::size_t size) {
        write(as_address(address), packed.subspan(offset, size));
        check_writes();
    });
}

std::shared_ptr<const Source> ClientData::source_at(const std::byte* address) const {
    return std::make_shared<DataSource>(*this, reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace pdlb::worker::platform
