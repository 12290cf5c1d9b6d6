#pragma once

#include <mutex>

#include "support/files.hpp"
#include "worker/protocol.hpp"
#include "worker/shared_staging.hpp"

namespace pdlb::worker {

/// A client's memory, as its worker reaches it: by process_vm_readv, or where Yama or a container refuses that, by the
/// client's /proc/self/mem, which is slower. Safe from any thread.
class ClientMemory {
public:
    /// With a `client` of zero, addresses are offsets in `file`.
    ClientMemory(pid_t client, Descriptor file, SharedStaging* staging = nullptr)
        : client_(client), file_(std::move(file)), staging_(staging) {}

    /// These throw Error.
    void read(const std::byte* address, std::span<std::byte> out) const;
    void write(Address address, std::span<const std::byte> bytes) const;
    /// As `SharedStaging::copy`.
    bool try_client_copy(CopyRequest::Way way, const std::byte* address, std::span<const std::byte> staged) const {
        return staging_ != nullptr && staging_->copy(way, address, staged);
    }

    /// It must not be read once this object has gone.
    std::shared_ptr<const Source> source_at(const std::byte* address) const;

private:
    pid_t client_;
    Descriptor file_;
    SharedStaging* staging_;
};

/// One buffer that a client has lent for a job.
class LentBuffer final : public ForeignMemory {
public:
    LentBuffer(const ClientMemory& memory, BufferIndex index, const BufferRequest::Lent& lent)
        : memory_(memory), index_(index), lent_(lent) {}

    Borrowed contents();
    /// Once the job has run: throws Error if a write has failed, and else adds what the client must copy.
    void report(std::vector<StagedRange>& staged) const;

    std::shared_ptr<const Source> source_at(const std::byte* address) const override {
        return memory_.source_at(address);
    }
    std::byte* destination_for(std::span<std::byte> place, bool is_overwritten) override;
    void write(std::byte* address, std::span<const std::byte> bytes) noexcept override;
    bool try_write_whole(std::byte* address, std::span<const std::byte> bytes) override {
        return memory_.try_client_copy(CopyRequest::Way::to_client, address, bytes);
    }

private:
    const ClientMemory& memory_;
    const BufferIndex index_;
    const BufferRequest::Lent lent_;
    std::mutex mutex_;
    std::vector<StagedRange> staged_;
    std::exception_ptr error_;
};

}  // namespace pdlb::worker
