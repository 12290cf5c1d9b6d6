#pragma once

#include <map>
#include <memory>

#include "predict/job_work.hpp"
#include "worker/platform/client_data.hpp"
#include "worker/platform/stream.hpp"

namespace pdlb::worker::platform {

/// One session's buffers and images, and the commands that move their data. Each starts as zeros. A call that reaches
/// outside them throws Error.
class SessionMemory {
public:
    struct BoundImage {
        cl::Memory image;
        std::shared_ptr<device::DeviceBuffer> buffer;  ///< That holds its pixels, or else an empty one of its own.
        std::optional<ImageLayout> layout;
    };

    SessionMemory(Stream& stream, predict::JobData& data) : stream_(stream), data_(data) {}

    /// What it takes of the device's memory.
    static std::uint64_t bytes_of(const CreateImage& call);
    std::uint64_t bytes() const { return bytes_; }

    void create(const CreateBuffer& call);
    void create(const CreateImage& call);
    /// False if it has no such object.
    bool release(ObjectId id);

    void transfer(const Transfer& command, ClientData& host);
    void copy(const Copy& command);
    void fill(const Fill& command);
    /// Waits for all commands, and throws what went wrong in the downloads.
    void drain();

    // A launch's arguments.
    std::shared_ptr<device::DeviceBuffer> buffer_for(const Range& range);
    BoundImage image_for(ObjectId id);
    /// A buffer for the worker's own use.
    std::shared_ptr<device::DeviceBuffer> zeroed(std::size_t size);
    /// For after a kernel that had no guards: whether it has written just beside a buffer.
    bool was_overrun() const;

    /// Writes all contents to `file`, and adds the calls that make the objects again from it.
    void save(ClientData& file, std::vector<Call>& calls);

private:
    struct Object {
        std::shared_ptr<device::DeviceBuffer> buffer;
        std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<device::DeviceBuffer>> parts;
        std::optional<CreateImage> description;  // Only of an image.
        cl::Memory image;
        std::uint64_t bytes = 0;
        bool holds_old_data = false;  // It is zeroed at its first use, unless that overwrites it.

        Triple size() const { return description ? description->size : Triple{bytes, 1, 1}; }
        std::uint64_t pixel_bytes() const { return description ? description->pixel_bytes : 1; }
    };

    void add(ObjectId id, std::shared_ptr<Object> object);
    Object& find(ObjectId id);
    Object& use(const Place& place, const Triple& region, bool is_written);
    void clear_old_data(Object& object);
    void transfer_packed(const Object& object, const Place& place, const Triple& region, bool is_write,
                         std::byte* data);

    Stream& stream_;
    predict::JobData& data_;
    std::map<ObjectId, std::shared_ptr<Object>> objects_;
    std::uint64_t bytes_ = 0;
    ClientData* downloads_to_ = nullptr;  // While some have not arrived.
};

}  // namespace pdlb::worker::platform
