#include "frontend/api/job_draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "frontend/api/boundary.hpp"
#include "frontend/api/struct_types.hpp"

namespace pdlb::api {
namespace {

constexpr std::size_t max_vector_width = 16;
constexpr std::size_t max_loop_depth = 256;
constexpr std::uint64_t first_kept_address = std::uint64_t{1} << 63U;

std::int64_t next_serial() {
    static std::atomic<std::int64_t> serials = 0;
    return ++serials;
}

Argument value_argument(const pdlb_arg& arg) {
    const std::span bytes =
        need_array(static_cast<const std::byte*>(arg.as.pointer), bytes_of(arg.type, arg.count), "a value");
    const std::optional<DataType> type = data_type_of(arg.type);
    if (!type) return BytesArgument{{bytes.begin(), bytes.end()}, arg.count == 1 ? layout_of(arg.type) : nullptr};
    if (arg.count == 0 || arg.count > max_vector_width)
        throw InputError(fmt::format("a vector cannot have {} components: pass an array as a buffer", arg.count));
    NumberArgument number{{}, DataType{type->scalar, std::uint8_t(arg.count)}, true};
    for (std::size_t at = 0; at < bytes.size(); at += type->size())
        number.values.push_back(decode_scalar(type->scalar, &bytes[at]));
    return number;
}

SamplerArgument sampler_argument(std::int64_t flags) {
    using enum SamplerArgument::Address;
    constexpr std::array addresses{clamp_to_edge, clamp, none, repeat, mirrored_repeat};
    const auto address = std::size_t(flags & ~std::int64_t{PDLB_SAMPLER_LINEAR | PDLB_SAMPLER_NORMALIZED});
    if (address >= addresses.size()) throw InputError(fmt::format("a sampler cannot have the flags {}", flags));
    const SamplerArgument sampler{(flags & PDLB_SAMPLER_NORMALIZED) != 0, addresses[address],
                                  (flags & PDLB_SAMPLER_LINEAR) != 0};
    if (sampler.address >= repeat && !sampler.normalized)
        throw InputError("OpenCL repeats only coordinates from 0 to 1: make the sampler normalized");
    return sampler;
}

}  // namespace

JobDraft::JobDraft() : serial_(next_serial()) {}

BufferIndex JobDraft::add_buffer(pdlb_type type, std::size_t bytes, Contents contents) {
    std::vector<BufferSpec>& buffers = submission.job.buffers;
    buffers.push_back({"#" + std::to_string(buffers.size() + 1), data_type_of(type), bytes, std::move(contents)});
    buffers.back().layout = layout_of(type);
    return buffers.size() - 1;
}

// A scratch argument holds its buffer's index as its count, and its job's serial.
pdlb_arg JobDraft::add_scratch(pdlb_type type, std::size_t count) {
    return {PDLB_ARG_SCRATCH, type, add_buffer(type, bytes_of(type, count), Filled{}), {.integer = serial_}};
}

pdlb_arg JobDraft::add_strided(const pdlb_arg& memory, const pdlb_strides& strides) {
    if (!is_memory(memory)) throw InputError("only the caller's memory can be strided: in, out or inout");
    StridedArray array(memory.as.pointer, bytes_of(memory.type, memory.count), strides);
    if (memory.kind != PDLB_ARG_IN && array.repeats_items())
        throw InputError("items of the array lie at one address, so it cannot be written: pass a copy");
    if (!packed) own(packed = std::make_shared<PackedArrays>());
    return {memory.kind, memory.type, memory.count, {packed->add(std::move(array)).packed.get()}};
}

void JobDraft::declare_image(const pdlb_arg& arg, ImageLayout layout) {
    const BufferIndex index = buffer_for(arg);
    const BufferSpec given = as_given(index, arg);
    if (!given.type) throw InputError("an image holds numbers, not structs or bytes: give its channels as scalars");
    const std::size_t numbers = given.bytes / given.type->size();
    const std::size_t pixels = layout.height == 0 ? 0 : count_bytes(layout.width, layout.height);
    const std::size_t channels = pixels > 0 && numbers % pixels == 0 ? numbers / pixels : 0;
    if (channels != 1 && channels != 2 && channels != 4) {
        throw InputError(fmt::format("{} numbers are no image of {} by {} pixels: each pixel has 1, 2 or 4 channels",
                                     numbers, layout.width, layout.height));
    }
    const DataType pixel{given.type->scalar, std::uint8_t(channels)};
    const bool is_other = given.image && (given.image->width != layout.width || given.image->integer != layout.integer);
    if (is_other || pixel_types_.emplace(index, pixel).first->second != pixel)
        throw InputError("a job can take a buffer as only one kind of image: copy it to another");
    buffer(index).image = layout;
}

BufferIndex JobDraft::buffer_for(const pdlb_arg& arg) {
    if (is_memory(arg)) return buffer_for_memory(arg);
    if (arg.kind == PDLB_ARG_SHARED)
        return buffer_for_shared(need(static_cast<const pdlb_shared*>(arg.as.pointer), "shared data")->state);
    if (arg.kind != PDLB_ARG_SCRATCH) throw InputError("only memory, scratch and shared data are buffers");
    if (arg.as.integer != serial_ || arg.count >= submission.job.buffers.size())
        throw InputError("this scratch buffer is another job's: pass it on with keep");
    return arg.count;
}

BufferIndex JobDraft::target_for(const pdlb_arg& arg) {
    const BufferIndex index = buffer_for(arg);
    if (arg.kind == PDLB_ARG_SHARED && static_cast<const pdlb_shared*>(arg.as.pointer)->state->is_kept)
        update_kept(index);
    return index;
}

BufferSpec JobDraft::as_given(BufferIndex index, const pdlb_arg& arg) {
    BufferSpec spec = buffer(index);
    if (!is_memory(arg)) return spec;
    spec.type = data_type_of(arg.type);
    spec.layout = layout_of(arg.type);
    return spec;
}

// The job works on a copy, which replaces the kept contents only if it succeeds.
void JobDraft::update_kept(BufferIndex index) {
    BufferSpec& spec = buffer(index);
    if (spec.publish) return;
    spec.publish = std::get<std::shared_ptr<SharedData>>(spec.contents);
    spec.readonly = false;
}

std::shared_ptr<SharedState> JobDraft::keep(BufferIndex scratch) {
    BufferSpec& spec = buffer(scratch);
    if (spec.publish) {
        return *std::ranges::find(kept, spec.publish, [](const auto& state) {
            return std::get<std::shared_ptr<SharedData>>(state->buffer.contents);
        });
    }
    spec.publish = std::make_shared<SharedData>();
    const std::uint64_t address = first_kept_address + std::uint64_t(next_serial());
    return kept.emplace_back(std::make_shared<SharedState>(SharedState{{.name = "kept",
                                                                        .type = spec.type,
                                                                        .bytes = spec.bytes,
                                                                        .contents = spec.publish,
                                                                        .readonly = true,
                                                                        .layout = spec.layout},
                                                                       true,
                                                                       {address, address + 1}}));
}

Argument JobDraft::argument_for(const pdlb_arg& arg) {
    if (arg.kind < PDLB_ARG_IN || arg.kind > PDLB_ARG_SAMPLER)
        throw InputError(fmt::format("{} is not a kind of argument: make each with a pdlb_arg_ function", arg.kind));
    switch (arg.kind) {
        case PDLB_ARG_INTEGER:
            return NumberArgument{{Number(arg.as.integer)}};
        case PDLB_ARG_REAL:
            return NumberArgument{{arg.as.real}};
        case PDLB_ARG_VALUE:
            return value_argument(arg);
        case PDLB_ARG_LOCAL:
            return LocalArgument{bytes_of(arg.type, arg.count), layout_of(arg.type)};
        case PDLB_ARG_NULL:
            return NullArgument{};
        case PDLB_ARG_SAMPLER:
            return sampler_argument(arg.as.integer);
        default:
            if (!is_memory(arg)) return BufferArgument{buffer_for(arg)};
            return BufferArgument{buffer_for(arg), data_type_of(arg.type), layout_of(arg.type)};
    }
}

BufferIndex JobDraft::buffer_for_memory(const pdlb_arg& memory) {
    const std::size_t size = bytes_of(memory.type, memory.count);
    const bool is_written = memory.kind != PDLB_ARG_IN;
    // Only `out` and `inout`, which take writable memory, lead to a write.
    std::byte* const start =
        need_array(static_cast<std::byte*>(const_cast<void*>(memory.as.pointer)), size, "memory").data();
    std::vector<BufferSpec>& buffers = submission.job.buffers;
    std::optional<BufferIndex> same;
    for (BufferIndex index = 0; index < buffers.size(); ++index) {
        const auto* other = std::get_if<Borrowed>(&buffers[index].contents);
        if (other == nullptr) continue;
        const std::less<> before;
        if (other->data == start && buffers[index].bytes == size) {
            same = index;
        } else if (before(start, other->data + buffers[index].bytes) && before(other->data, start + size) &&
                   (is_written || other->output)) {
            throw InputError(
                "two ranges of one job overlap without being the same, and one is written: pass the "
                "whole range both times, with an offset for the kernel");
        }
    }
    const BufferIndex index = same ? *same : add_buffer(memory.type, size, Borrowed{start});
    // The job's first step on the memory says whether it builds on what an earlier job was to write there.
    const AddressRange range = range_of({start, size});
    auto access = std::ranges::find(accesses, range, &Access::range);
    if (access == accesses.end() && size > 0) access = accesses.insert(access, {range, memory.kind != PDLB_ARG_OUT});
    if (size > 0 && is_written) access->writes = true;

    BufferSpec& spec = buffers[index];
    auto& borrowed = std::get<Borrowed>(spec.contents);
    // Even after an `out`: that step may write only a part, or stand in a loop that makes no pass.
    borrowed.input = borrowed.input || memory.kind != PDLB_ARG_OUT;
    borrowed.output = borrowed.output || is_written;
    spec.readonly = !borrowed.output;
    if (spec.type != data_type_of(memory.type)) spec.type.reset();
    if (same && spec.layout != layout_of(memory.type)) spec.layout = nullptr;
    return index;
}

BufferIndex JobDraft::buffer_for_shared(const std::shared_ptr<SharedState>& shared) {
    using Data = std::shared_ptr<SharedData>;
    std::vector<BufferSpec>& buffers = submission.job.buffers;
    if (const auto use = std::ranges::find(shared_used, shared, &SharedUse::state); use != shared_used.end())
        return use->buffer;
    if (std::ranges::count(kept, shared) > 0) {
        const Data& data = std::get<Data>(shared->buffer.contents);
        return BufferIndex(std::ranges::find(buffers, data, &BufferSpec::publish) - buffers.begin());
    }
    shared_used.push_back({shared, buffers.size()});
    buffers.push_back(shared->buffer);
    return buffers.size() - 1;
}

void JobDraft::add_launch(Launch launch) {
    for (SharedUse& use : shared_used) {
        for (std::size_t position = 0; use.state->is_kept && position < launch.arguments.size(); ++position) {
            const auto* argument = std::get_if<BufferArgument>(&launch.arguments[position]);
            if (argument != nullptr && argument->buffer == use.buffer) use.parameters.emplace(launch.kernel, position);
        }
    }
    add_step(std::move(launch));
}

void JobDraft::own(std::shared_ptr<void> object) {
    if (!owned) owned = std::make_shared<std::vector<std::shared_ptr<void>>>();
    owned->push_back(std::move(object));
}

void JobDraft::begin_loop(std::function<HostStep(Steps pass)> make_loop) {
    if (blocks_.size() > max_loop_depth)
        throw InputError(fmt::format("loops are nested deeper than the limit of {}", max_loop_depth));
    blocks_.push_back({{}, std::move(make_loop)});
}

void JobDraft::end_loop() {
    if (blocks_.size() == 1) throw InputError("no loop has begun that could end here");
    Block loop = std::move(blocks_.back());
    blocks_.pop_back();
    add_step(loop.make_loop(std::move(loop.steps)));
}

/// No other job knows of a packed copy, so the job is ordered by the array that it stands for.
void JobDraft::order_by_strided_arrays() {
    for (Access& access : accesses) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        PackedArrays::Copy* const copy = packed->find(reinterpret_cast<const void*>(access.range.begin));
        if (copy == nullptr) continue;
        copy->is_written = access.writes;
        access.range = copy->array.hull();
        access.has_gaps = access.range.end - access.range.begin != copy->array.bytes();
    }
}

/// An image's elements are its pixels. Buffers that are swapped with it take that type too, since a swap needs one
/// type.
void JobDraft::apply_pixel_types() {
    for (std::size_t known = 0; std::exchange(known, pixel_types_.size()) != pixel_types_.size();) {
        for (const auto& [first, second] : swaps_) {
            if (buffer(first).type != buffer(second).type) continue;
            if (pixel_types_.contains(first)) pixel_types_.emplace(second, pixel_types_.at(first));
            if (pixel_types_.contains(second)) pixel_types_.emplace(first, pixel_types_.at(second));
        }
    }
    for (const auto& [index, pixel] : pixel_types_) buffer(index).type = pixel;
}

bool JobDraft::is_slow_to_submit() const {
    return packed || std::ranges::any_of(shared_used, [](const SharedUse& use) { return !use.parameters.empty(); });
}

void JobDraft::seal(runtime::Executor& executor) {
    if (error) std::rethrow_exception(error);
    if (blocks_.size() > 1) throw InputError(fmt::format("job '{}' has a loop with no end", submission.job.name));
    submission.job.steps = std::move(blocks_.front().steps);
    if (packed) order_by_strided_arrays();
    apply_pixel_types();
    for (const SharedUse& use : shared_used) {
        if (use.state->owner) own(use.state->owner);
    }
    submission.owned = owned;
    const ProgramSource* program = submission.job.program.get();
    for (const SharedUse& use : shared_used) {
        for (const auto& [kernel, position] : use.parameters) {
            if (program != nullptr && executor.may_write(submission.job.program, kernel, position))
                update_kept(use.buffer);
        }
        const AddressRange& range = use.state->range;
        // Later parts would load what earlier ones have already written there.
        const auto changes_it = [&](const Access& access) {
            return access.writes && access.range.begin < range.end && range.begin < access.range.end;
        };
        if (std::ranges::any_of(accesses, changes_it)) submission.job.split = nullptr;
        if (range.begin < range.end) accesses.push_back({range, true, buffer(use.buffer).publish != nullptr});
    }
}

}  // namespace pdlb::api
