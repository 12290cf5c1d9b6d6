#include "worker/client_memory.hpp"

#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "pdlb/error.hpp"

namespace pdlb::worker {
namespace {

class ClientSource final : public Source {
public:
    ClientSource(const ClientMemory& memory, const std::byte* address) : memory_(memory), address_(address) {}

    void read(std::size_t offset, std::span<std::byte> out) const override { memory_.read(address_ + offset, out); }
    bool try_read_whole(std::size_t offset, std::span<std::byte> out) const override {
        return memory_.try_client_copy(CopyRequest::Way::from_client, address_ + offset, out);
    }

private:
    const ClientMemory& memory_;
    const std::byte* address_;
};

void transfer(const auto& directly, const auto& by_file, pid_t client, int file, const std::byte* address,
              std::span<const std::byte> bytes) {
    for (std::size_t done = 0; done < bytes.size();) {
        const iovec here{const_cast<std::byte*>(&bytes[done]), bytes.size() - done};
        const iovec there{const_cast<std::byte*>(address + done), here.iov_len};
        ssize_t count = directly(client, &here, 1, &there, 1, 0);
        if (count <= 0)
            count = by_file(file, here.iov_base, here.iov_len, off_t(reinterpret_cast<std::uintptr_t>(there.iov_base)));
        if (count <= 0) {
            throw Error(
                fmt::format("the worker process cannot reach the job's memory ({}): keep its arrays alive until it "
                            "ends, or turn the pool's option `isolated` off",
                            std::generic_category().message(count < 0 ? errno : EIO)));
        }
        done += std::size_t(count);
    }
}

}  // namespace

void ClientMemory::read(const std::byte* address, std::span<std::byte> out) const {
    transfer(process_vm_readv, pread, client_, file_.get(), address, out);
}

void ClientMemory::write(Address address, std::span<const std::byte> bytes) const {
    transfer(process_vm_writev, pwrite, client_, file_.get(), address, bytes);
}

std::shared_ptr<const Source> ClientMemory::source_at(const std::byte* address) const {
    return std::make_shared<ClientSource>(*this, address);
}

Borrowed LentBuffer::contents() {
    Borrowed borrowed = lent_.memory;
    borrowed.data = lent_.first;
    borrowed.foreign = this;
    return borrowed;
}

std::byte* LentBuffer::destination_for(std::span<std::byte> place, bool is_overwritten) {
    const auto offset = std::size_t(place.data() - lent_.first);
    if (is_overwritten || lent_.memory.is_unstaged) return lent_.memory.data + offset;
    const std::lock_guard lock(mutex_);
    staged_.push_back({index_, offset, place.size()});
    return lent_.staging + offset;
}

void LentBuffer::write(std::byte* address, std::span<const std::byte> bytes) noexcept {
    try {
        memory_.write(address, bytes);
    } catch (...) {
        const std::lock_guard lock(mutex_);
        error_ = std::current_exception();
    }
}

void LentBuffer::report(std::vector<StagedRange>& staged) const {
    if (error_) std::rethrow_exception(error_);
    staged.insert(staged.end(), staged_.begin(), staged_.end());
}

}  // namespace pdlb::worker
