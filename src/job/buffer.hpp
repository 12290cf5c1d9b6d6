#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "job/data_type.hpp"

namespace pdlb::inline job {

/// Makes a buffer's first contents, when its job is about to run. Errors are thrown, and fail that job.
class Source {
public:
    virtual ~Source() = default;

    /// Writes the bytes from `offset` on into `out`. Called from several threads at once, and again if the job moves.
    /// Pieces begin at multiples of 4,096 bytes.
    virtual void read(std::size_t offset, std::span<std::byte> out) const = 0;
    /// Does all that `read` does and returns true, if it has a quicker way than pieces on this process's threads.
    virtual bool try_read_whole(std::size_t /*offset*/, std::span<std::byte> /*out*/) const { return false; }
    /// False if `read` must be given the whole buffer at once. Pieces go to a GPU with no copy on the host.
    virtual bool reads_pieces() const { return true; }
    /// Roughly the seconds that one core takes to decode the contents. If there are any, that is done off the lane.
    virtual double decoding_s() const { return 0; }
    /// Decodes the contents now, and holds them for the next `read`. That call reports any error.
    virtual void decode_ahead(std::size_t /*size*/) const {}
    /// Where the contents lie in this process's memory. Null if they must be made.
    virtual const std::byte* address() const { return nullptr; }
};

class MemorySource final : public Source {
public:
    /// `owner` is kept for as long as the bytes may be read.
    explicit MemorySource(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr)
        : bytes_(bytes), owner_(std::move(owner)) {}

    void read(std::size_t offset, std::span<std::byte> out) const override {
        if (!out.empty()) std::memcpy(out.data(), &bytes_[offset], out.size());
    }
    const std::byte* address() const override { return bytes_.data(); }

private:
    std::span<const std::byte> bytes_;
    std::shared_ptr<const void> owner_;
};

/// Contents that several jobs use: a read-only input, or one job's result that others start from, and that a later job
/// may publish anew while no other uses it. A pool keeps one copy on each device that needs it, until this object is
/// destroyed.
class SharedData {
public:
    /// With no source, the contents come from the job that names this in `BufferSpec::publish`.
    explicit SharedData(std::shared_ptr<const Source> source = nullptr) : source_(std::move(source)) {}
    ~SharedData() {
        for (const auto& release : releases_) release();
    }

    const std::shared_ptr<const Source>& source() const { return source_; }
    void on_release(std::function<void()> release) {
        const std::lock_guard lock(mutex_);
        releases_.push_back(std::move(release));
    }

private:
    std::shared_ptr<const Source> source_;
    std::mutex mutex_;
    std::vector<std::function<void()>> releases_;
};

/// One element, repeated: 1 to 128 bytes, a power of two.
struct Filled {
    std::vector<std::byte> pattern{std::byte{0}};
};

/// A buffer in another process's memory. Its addresses mean nothing in this one.
class ForeignMemory {
public:
    virtual ~ForeignMemory() = default;

    virtual std::shared_ptr<const Source> source_at(const std::byte* address) const = 0;
    /// Where the results for `place` are to be written. If the job may read what was there, they go to staging memory,
    /// so that it can run again if this process dies.
    virtual std::byte* destination_for(std::span<std::byte> place, bool is_overwritten) = 0;
    /// From any thread. An error fails the job when it ends.
    virtual void write(std::byte* address, std::span<const std::byte> bytes) noexcept = 0;
    /// As `Source::try_read_whole`.
    virtual bool try_write_whole(std::byte* /*address*/, std::span<const std::byte> /*bytes*/) { return false; }
};

/// The caller's memory, valid until the job ends. What the steps leave unwritten keeps its contents.
struct Borrowed {
    std::byte* data = nullptr;
    bool input = false;   ///< The steps are expected to read it. If not, the pool tries to prove an upload needless.
    bool output = false;  ///< It receives the final contents. Otherwise it is never written.
    bool is_overwritten = false;       ///< Its owner has proven that all of it is written before any is read.
    ForeignMemory* foreign = nullptr;  ///< Null if the caller is this process.
    /// A worker writes results straight to it, since the job is never run again from its first contents.
    bool is_unstaged = false;

    std::shared_ptr<const Source> source(std::size_t size) const {
        return foreign != nullptr ? foreign->source_at(data) : std::make_shared<MemorySource>(std::span(data, size));
    }
};

using Contents = std::variant<Filled, Borrowed, std::shared_ptr<const Source>, std::shared_ptr<SharedData>>;

/// How a buffer is bound where a kernel takes an image2d_t. Each element is a pixel.
struct ImageLayout {
    std::size_t width = 0;
    std::size_t height = 0;
    bool integer = false;  ///< Channels of 8 or 16 bits are read as they are, and not as fractions.
};

struct BufferSpec {
    std::string name;
    std::optional<DataType> type;  ///< None for structs and raw bytes.
    std::size_t bytes = 0;
    Contents contents;
    bool readonly = false;                ///< No step writes it, so shared contents are used in place and not copied.
    bool delivered = false;               ///< Its final contents go to `JobSpec::deliver`.
    std::shared_ptr<SharedData> publish;  ///< Receives its final contents, for the jobs that follow.
    std::optional<ImageLayout> image;     ///< None unless it has two extents.
    /// Where its final contents are put for delivery, unless they are in host memory already. Null for anywhere.
    std::byte* room_for_delivery = nullptr;
    const StructLayout* layout = nullptr;  ///< Of its elements, if they are structs of a known layout.
    /// Of a part's slice: how much of the whole job's buffer lies before it, and after it.
    std::size_t bytes_before = 0;
    std::size_t bytes_after = 0;

    /// What makes its first contents, shared or not; null if nothing does.
    std::shared_ptr<const Source> source() const {
        if (const auto* own = std::get_if<std::shared_ptr<const Source>>(&contents)) return *own;
        const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&contents);
        return shared != nullptr && *shared ? (*shared)->source() : nullptr;
    }
};

}  // namespace pdlb::inline job
