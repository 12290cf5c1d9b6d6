#include "worker/platform/session_memory.hpp"

#include <algorithm>
#include <cstring>

#include "device/opencl/commands.hpp"

namespace pdlb::worker::platform {
namespace {

constexpr std::size_t max_parts_of_buffer = 64;
constexpr std::size_t colour_bytes = 16;

using Sizes = std::array<std::size_t, 3>;

void require(bool is_sound) {
    if (!is_sound) throw Error("a call does not suit the buffers and images that it names");
}

void check_status(cl_int status, const char* function) {
    if (status != CL_SUCCESS) throw cl::Error(status, function);
}

Sizes sizes_of(const Triple& triple) {
    return {triple[0], triple[1], triple[2]};
}

bool is_linear(const Triple& region) {
    return region[1] == 1 && region[2] == 1;
}

/// Drivers check a rectangle's origin by row and slice, so a layout's start is given in those terms.
Sizes origin_of(const Layout& layout) {
    require(layout.row_pitch > 0 && layout.slice_pitch > 0);
    const std::uint64_t in_slice = layout.start % layout.slice_pitch;
    return {in_slice % layout.row_pitch, in_slice / layout.row_pitch, layout.start / layout.slice_pitch};
}

cl_image_desc description_of(const CreateImage& call) {
    cl_image_desc description{.image_type = cl_mem_object_type(call.type), .image_width = call.size[0]};
    const auto [width, height, depth] = call.size;
    switch (call.type) {
        case CL_MEM_OBJECT_IMAGE1D_ARRAY:
            description.image_array_size = height;
            require(depth == 1);
            break;
        case CL_MEM_OBJECT_IMAGE2D_ARRAY:
        case CL_MEM_OBJECT_IMAGE3D:
            (call.type == CL_MEM_OBJECT_IMAGE3D ? description.image_depth : description.image_array_size) = depth;
            description.image_height = height;
            break;
        case CL_MEM_OBJECT_IMAGE2D:
            description.image_height = height;
            require(depth == 1);
            break;
        default:
            require(is_linear(call.size));
    }
    return description;
}

}  // namespace

std::uint64_t SessionMemory::bytes_of(const CreateImage& call) {
    return call.buffer.buffer != 0 ? 0 : call.size[0] * call.size[1] * call.size[2] * call.pixel_bytes;
}

void SessionMemory::add(ObjectId id, std::shared_ptr<Object> object) {
    const std::uint64_t bytes = object->bytes;
    require(id != 0 && objects_.emplace(id, std::move(object)).second);
    bytes_ += bytes;
    data_.buffers += 1;
    data_.memory = std::max(data_.memory, double(bytes_));
}

void SessionMemory::create(const CreateBuffer& call) {
    device::DeviceContext& context = stream_.context();
    auto buffer = context.is_pocl_cpu ? context.memory.adopt(std::make_unique<device::HostBlock>(call.size))
                                      : context.memory.allocate(call.size);
    add(call.id, std::make_shared<Object>(
                     Object{.buffer = std::move(buffer), .bytes = call.size, .holds_old_data = !context.is_pocl_cpu}));
}

void SessionMemory::create(const CreateImage& call) {
    device::DeviceContext& context = stream_.context();
    const bool is_view = call.buffer.buffer != 0;
    require(is_view == (call.type == CL_MEM_OBJECT_IMAGE1D_BUFFER));
    require(!is_view || call.size[0] * call.pixel_bytes <= call.buffer.size);
    Object object{.buffer = is_view ? buffer_for(call.buffer) : context.memory.allocate(0),
                  .description = call,
                  .bytes = bytes_of(call),
                  .holds_old_data = !is_view};
    cl_image_desc description = description_of(call);
    if (is_view) description.buffer = object.buffer->handle()();
    const cl_image_format format{cl_channel_order(call.order), cl_channel_type(call.channel_type)};
    const cl_mem_flags access = call.access & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    cl_int status = CL_SUCCESS;
    object.image = cl::Memory(clCreateImage(context.context(), access, &format, &description, nullptr, &status), false);
    check_status(status, "clCreateImage");
    std::size_t pixel_bytes = 0;
    check_status(clGetImageInfo(object.image(), CL_IMAGE_ELEMENT_SIZE, sizeof pixel_bytes, &pixel_bytes, nullptr),
                 "clGetImageInfo");
    if (pixel_bytes != call.pixel_bytes) throw cl::Error(CL_IMAGE_FORMAT_NOT_SUPPORTED, "clCreateImage");
    add(call.id, std::make_shared<Object>(std::move(object)));
}

bool SessionMemory::release(ObjectId id) {
    auto object = objects_.extract(id);
    if (!object) return false;
    bytes_ -= object.mapped()->bytes;
    stream_.keep(std::move(object.mapped()));
    return true;
}

SessionMemory::Object& SessionMemory::find(ObjectId id) {
    const auto found = objects_.find(id);
    require(found != objects_.end());
    return *found->second;
}

/// Checks a region, and gives its object, which then has no data of another session's outside what `is_written`.
SessionMemory::Object& SessionMemory::use(const Place& place, const Triple& region, bool is_written) {
    Object& object = find(place.memory);
    const Triple size = object.size();
    if (object.description) {
        for (std::size_t axis = 0; axis < 3; ++axis)
            require(region.at(axis) <= size.at(axis) && place.origin.at(axis) <= size.at(axis) - region.at(axis));
    } else {
        require(place.layout.end_of(region).value_or(UINT64_MAX) <= object.bytes);
    }
    if (is_written && region == size) object.holds_old_data = false;
    clear_old_data(object);
    return object;
}

void SessionMemory::clear_old_data(Object& object) {
    if (!std::exchange(object.holds_old_data, false)) return;
    if (!object.description) return stream_.transfers().fill(*object.buffer, 0, object.bytes, Filled().pattern);
    const device::HostBlock zeros(object.bytes);
    transfer_packed(object, {}, object.size(), true, zeros.bytes().data());
}

/// Between the device and this process, whose rows have no gaps. It waits for the transfer.
void SessionMemory::transfer_packed(const Object& object, const Place& place, const Triple& region, bool is_write,
                                    std::byte* data) {
    const cl::CommandQueue& queue = stream_.queue();
    const Sizes sizes = sizes_of(region);
    if (object.description) {
        const Sizes origin = sizes_of(place.origin);
        const auto enqueue = [&](auto function) {
            return function(queue(), object.image(), CL_TRUE, origin.data(), sizes.data(), 0, 0, data, 0, nullptr,
                            nullptr);
        };
        return is_write ? check_status(enqueue(clEnqueueWriteImage), "clEnqueueWriteImage")
                        : check_status(enqueue(clEnqueueReadImage), "clEnqueueReadImage");
    }
    const cl::Buffer& buffer = object.buffer->handle();
    const auto [start, row_pitch, slice_pitch] = place.layout;
    if (is_linear(region) && is_write) {
        queue.enqueueWriteBuffer(buffer, CL_TRUE, start, region[0], data);
    } else if (is_linear(region)) {
        queue.enqueueReadBuffer(buffer, CL_TRUE, start, region[0], data);
    } else if (is_write) {
        queue.enqueueWriteBufferRect(buffer, CL_TRUE, origin_of(place.layout), {}, sizes, row_pitch, slice_pitch, 0, 0,
                                     data);
    } else {
        queue.enqueueReadBufferRect(buffer, CL_TRUE, origin_of(place.layout), {}, sizes, row_pitch, slice_pitch, 0, 0,
                                    data);
    }
}

void SessionMemory::drain() {
    stream_.drain();
    if (downloads_to_ != nullptr) std::exchange(downloads_to_, nullptr)->check_writes();
}

void SessionMemory::transfer(const Transfer& command, ClientData& host) {
    const Object& object = use(command.place, command.region, command.is_write);
    const Triple region{command.region[0] * object.pixel_bytes(), command.region[1], command.region[2]};
    const std::size_t size = region[0] * region[1] * region[2];
    const bool is_inline = !command.bytes.empty();
    const bool is_plain = !object.description && is_linear(region);
    require(!is_inline || (is_plain && command.is_write && command.bytes.size() == size));
    require(is_inline || command.host.end_of(region));
    (command.is_write ? data_.borrowed_in : data_.borrowed_out) += double(size);
    data_.borrowed_copied += double(size);

    device::DeviceContext& context = stream_.context();
    const std::size_t offset = command.place.layout.start;
    std::byte* const address = as_address(command.host.start);
    const auto source =
        is_inline ? std::make_shared<MemorySource>(std::as_bytes(std::span(command.bytes))) : host.source_at(address);
    if (is_plain && !context.info.shares_host_memory) {
        // An earlier download may bring the very data that this is to send.
        if (command.is_write && !is_inline && downloads_to_ != nullptr) drain();
        if (command.is_write) return stream_.transfers().upload(*source, size, *object.buffer, offset);
        downloads_to_ = &host;
        return stream_.transfers().download(*object.buffer, offset, {address, size}, &host);
    }
    drain();
    if (is_plain && context.is_pocl_cpu) {  // PoCL keeps no other copy than the host's.
        const std::span bytes(object.buffer->host() + offset, size);
        command.is_write ? context.copy_pool.read(*source, 0, bytes) : context.copy_pool.write(host, address, bytes);
        return host.check_writes();
    }
    const device::HostBlock packed(size, device::HostBlock::Start::to_be_overwritten);
    if (is_inline) source->read(0, packed.bytes());
    if (command.is_write && !is_inline) host.read_rows(command.host, region, packed.bytes());
    transfer_packed(object, command.place, command.region, command.is_write, packed.bytes().data());
    if (!command.is_write) host.write_rows(command.host, region, packed.bytes());
}

void SessionMemory::copy(const Copy& command) {
    const bool from_image = find(command.from.memory).description.has_value();
    const bool to_image = find(command.to.memory).description.has_value();
    const std::uint64_t pixel_bytes = find(from_image ? command.from.memory : command.to.memory).pixel_bytes();
    const auto [width, height, depth] = command.region;
    const Triple packed{width * height * depth * pixel_bytes, 1, 1};
    const Object& from = use(command.from, to_image && !from_image ? packed : command.region, false);
    const Object& to = use(command.to, from_image && !to_image ? packed : command.region, true);
    data_.filled += double(packed[0]);

    const cl::CommandQueue& queue = stream_.queue();
    const Sizes region = sizes_of(command.region);
    const Sizes from_origin = sizes_of(command.from.origin);
    const Sizes to_origin = sizes_of(command.to.origin);
    const Layout& source = command.from.layout;
    const Layout& target = command.to.layout;
    if (from_image && to_image) {
        check_status(clEnqueueCopyImage(queue(), from.image(), to.image(), from_origin.data(), to_origin.data(),
                                        region.data(), 0, nullptr, nullptr),
                     "clEnqueueCopyImage");
    } else if (from_image) {
        check_status(clEnqueueCopyImageToBuffer(queue(), from.image(), to.buffer->handle()(), from_origin.data(),
                                                region.data(), target.start, 0, nullptr, nullptr),
                     "clEnqueueCopyImageToBuffer");
    } else if (to_image) {
        check_status(clEnqueueCopyBufferToImage(queue(), from.buffer->handle()(), to.image(), source.start,
                                                to_origin.data(), region.data(), 0, nullptr, nullptr),
                     "clEnqueueCopyBufferToImage");
    } else if (is_linear(command.region)) {
        queue.enqueueCopyBuffer(from.buffer->handle(), to.buffer->handle(), source.start, target.start, width);
    } else if (&from != &to) {
        queue.enqueueCopyBufferRect(from.buffer->handle(), to.buffer->handle(), origin_of(source), origin_of(target),
                                    region, source.row_pitch, source.slice_pitch, target.row_pitch, target.slice_pitch);
    } else {  // Within one buffer a driver wants equal pitches, which two sub-buffers need not have.
        const std::shared_ptr<device::DeviceBuffer> between = stream_.context().memory.allocate(packed[0]);
        stream_.keep(between);
        queue.enqueueCopyBufferRect(from.buffer->handle(), between->handle(), origin_of(source), {}, region,
                                    source.row_pitch, source.slice_pitch, 0, 0);
        queue.enqueueCopyBufferRect(between->handle(), to.buffer->handle(), {}, origin_of(target), region, 0, 0,
                                    target.row_pitch, target.slice_pitch);
    }
}

void SessionMemory::fill(const Fill& command) {
    const Object& object = use(command.place, command.region, true);
    data_.filled += double(command.region[0] * command.region[1] * command.region[2] * object.pixel_bytes());
    const cl::CommandQueue& queue = stream_.queue();
    if (!object.description) {
        require(is_linear(command.region));
        return device::enqueue_fill(queue, object.buffer->handle(), command.place.layout.start, command.region[0],
                                    std::as_bytes(std::span(command.pattern)));
    }
    require(command.pattern.size() == colour_bytes);
    cl_uint4 colour{};
    std::memcpy(&colour, command.pattern.data(), sizeof colour);
    check_status(clEnqueueFillImage(queue(), object.image(), &colour, sizes_of(command.place.origin).data(),
                                    sizes_of(command.region).data(), 0, nullptr, nullptr),
                 "clEnqueueFillImage");
}

std::shared_ptr<device::DeviceBuffer> SessionMemory::buffer_for(const Range& range) {
    require(!find(range.buffer).description);
    Object& object = use({range.buffer, {range.offset}}, {range.size, 1, 1}, false);
    if (range.size == object.bytes) return object.buffer;
    const std::pair key(range.offset, range.size);
    if (const auto known = object.parts.find(key); known != object.parts.end()) return known->second;
    if (object.parts.size() == max_parts_of_buffer) {
        for (auto& [other, part] : std::exchange(object.parts, {})) stream_.keep(std::move(part));
    }
    return object.parts[key] = stream_.context().memory.part_of(object.buffer, range.offset, range.size);
}

SessionMemory::BoundImage SessionMemory::image_for(ObjectId id) {
    Object& object = find(id);
    require(object.description.has_value());
    clear_old_data(object);
    const CreateImage& made = *object.description;
    const bool is_flat = made.type == CL_MEM_OBJECT_IMAGE2D;
    return {object.image, object.buffer,
            is_flat ? std::optional(ImageLayout{made.size[0], made.size[1]}) : std::nullopt};
}

std::shared_ptr<device::DeviceBuffer> SessionMemory::zeroed(std::size_t size) {
    std::shared_ptr<device::DeviceBuffer> buffer = stream_.context().memory.allocate(size);
    stream_.transfers().fill(*buffer, 0, size, Filled().pattern);
    return buffer;
}

bool SessionMemory::was_overrun() const {
    return std::ranges::any_of(objects_, [](const auto& entry) { return entry.second->buffer->was_overrun(); });
}

void SessionMemory::save(ClientData& file, std::vector<Call>& calls) {
    const predict::JobData own = data_;
    std::uint64_t end = 4096;                    // Offsets in the file stand for addresses, which must not be null.
    for (const auto& [id, object] : objects_) {  // An image comes after its buffer, since ids rise.
        calls.push_back(object->description ? Call(*object->description) : CreateBuffer{id, object->bytes});
        if (object->holds_old_data || object->bytes == 0) continue;
        const Triple size = object->size();
        Transfer contents{.place = {id},
                          .region = size,
                          .host = Layout::packed(end, {size[0] * object->pixel_bytes(), size[1], size[2]})};
        transfer(contents, file);
        contents.is_write = true;
        calls.emplace_back(Command{contents});
        end += object->bytes;
    }
    drain();
    data_ = own;
}

}  // namespace pdlb::worker::platform
