#include "kernel/rewrite/partition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "kernel/rewrite/work_group.hpp"
#include "kernel/rewrite/wrapper.hpp"
#include "pdlb/error.hpp"

namespace pdlb::kernel {
namespace {

constexpr std::size_t max_parts = 4096;
constexpr std::size_t strictest_alignment = 128;
/// With no local size given, parts are multiples of this, so that a device can still choose a good one.
constexpr std::size_t usual_group = 256;

std::size_t divide_up(std::size_t amount, std::size_t unit) {
    return amount / unit + (amount % unit != 0 ? 1 : 0);
}

}  // namespace

Partition::Partition(const JobSpec& job, const JobProfile& profile, std::span<const KernelSignature* const> kernels) {
    if (profile.launches != 1 || profile.steps != 1 + profile.waits) {
        throw InputError("only a job whose steps are one launch can split: make each launch a job of its own");
    }
    launch_ = profile.kernels.front().samples.front();
    dimension_ = job.split->dimension.value_or(launch_.global.dimensions - 1);
    if (dimension_ >= launch_.global.dimensions) {
        throw InputError(fmt::format("it splits along dimension {}, but its launch has only dimensions 0 to {}",
                                     dimension_, launch_.global.dimensions - 1));
    }
    if (dimension_ < launch_.offset.dimensions && launch_.offset.sizes.at(dimension_) != 0) {
        throw InputError("a launch cannot have an offset in the dimension that splits: add it in the kernel");
    }

    for (const BufferSpec& spec : job.buffers) buffers_.push_back({spec.bytes});
    for (const auto& [index, share_bytes, halo] : job.split->buffers) {
        if (share_bytes == 0)
            throw InputError(fmt::format("buffer '{}' divides into empty shares", job.buffers[index].name));
        buffers_[index].share_bytes = share_bytes;
        buffers_[index].halo = std::min(halo, extent());
    }
    const auto is_wrappable = [](const KernelSignature* kernel) { return kernel != nullptr && can_wrap(*kernel); };
    if (kernels.empty() || profile.waits > 0 || !std::ranges::all_of(kernels, is_wrappable)) return;
    if (!fix_work_group(kernels)) return;
    std::size_t alignment = 1;
    for (const KernelSignature* kernel : kernels) {
        alignment = std::max(alignment, kernel->alignment);
        for (const auto& [position, index] : profile.kernels.front().bindings) {
            const Parameter& parameter = kernel->parameters.at(position);
            buffers_[index].written |= parameter.may_write;
            if (parameter.kind == Parameter::Kind::image && divides(index))
                throw InputError(
                    fmt::format("buffer '{}' is bound as an image, which cannot divide", job.buffers[index].name));
        }
    }

    const std::size_t wanted_group = dimension_ == 0 ? usual_group : 1;
    granule_ = extent() >= 16 * wanted_group ? wanted_group : 1;
    if (launch_.local.dimensions > 0) granule_ = launch_.local.sizes.at(dimension_);
    for (BufferIndex index = 0; index < buffers_.size(); ++index) {
        const Buffer& buffer = buffers_[index];
        check_buffer(job.buffers[index], buffer);
        // A slice starts an allocation, so it must be as aligned in its buffer as the kernel assumes.
        if (buffer.written) granule_ = std::lcm(granule_, alignment / std::gcd(alignment, buffer.share_bytes));
    }
    most_parts_ = std::min(divide_up(extent(), granule_), max_parts);
}

/// Gives all parts the work-groups that the whole would have. False if the devices disagree on those.
bool Partition::fix_work_group(std::span<const KernelSignature* const> kernels) {
    Extent common;
    for (const KernelSignature* kernel : kernels) {
        const Extent local = fixed_work_group(launch_, *kernel);
        if (local.dimensions == 0) continue;
        if ((common.dimensions > 0 && local != common) || extent() % local.sizes.at(dimension_) != 0) return false;
        common = local;
    }
    launch_.local = common;
    return true;
}

void Partition::check_buffer(const BufferSpec& spec, const Buffer& buffer) const {
    const auto refuse = [&](std::string_view why) { throw InputError(fmt::format("buffer '{}' {}", spec.name, why)); };
    if (buffer.written && buffer.share_bytes == 0) refuse("is written by the kernel, so it must divide with the split");
    if (buffer.written && buffer.halo > 0) refuse("is written by the kernel, so it can have no halo: write to another");
    if (buffer.share_bytes == 0) return;
    // A range may be padded to whole work-groups.
    const std::size_t shares = divide_up(buffer.bytes, buffer.share_bytes);
    const std::size_t padding = std::max(usual_group, launch_.local.sizes.at(dimension_));
    if (shares > extent() + buffer.halo || shares + padding <= extent()) {
        refuse(
            fmt::format("divides into {} shares, but dimension {} of the launch has {} indices: check the dimension, "
                        "and how much of the buffer each index takes",
                        shares, dimension_, extent()));
    }
}

Interval Partition::part(std::size_t index, std::size_t count) const {
    const std::size_t granules = divide_up(extent(), granule_);
    const auto start_of = [&](std::size_t number) {
        return std::min(extent(), (granules / count * number + granules % count * number / count) * granule_);
    };
    return {start_of(index), start_of(index + 1)};
}

Interval Partition::slice(BufferIndex index, Interval part) const {
    const Buffer& buffer = buffers_[index];
    if (!divides(index)) return {0, buffer.bytes};
    const std::size_t shares = divide_up(buffer.bytes, buffer.share_bytes);
    const auto byte_of = [&](std::size_t share) { return share >= shares ? buffer.bytes : share * buffer.share_bytes; };
    const std::size_t begin = byte_of(part.begin - std::min(part.begin, buffer.halo));
    return {buffer.written ? begin : begin / strictest_alignment * strictest_alignment,
            byte_of(part.end + buffer.halo)};
}

std::pair<std::size_t, std::size_t> Partition::bytes_of_part(std::size_t count) const {
    const std::size_t indices = divide_up(divide_up(extent(), granule_), count) * granule_;
    double all = 0;  // Real, since the sizes may be absurd.
    double largest = 0;
    for (const Buffer& buffer : buffers_) {
        const double sliced = double(indices + 2 * buffer.halo) * double(buffer.share_bytes) + strictest_alignment;
        const double bytes = buffer.share_bytes > 0 ? std::min(sliced, double(buffer.bytes)) : double(buffer.bytes);
        all += bytes;
        largest = std::max(largest, bytes);
    }
    return {std::size_t(std::min(all, 0x1p63)), std::size_t(std::min(largest, 0x1p63))};
}

std::optional<BufferIndex> Partition::divided_argument(std::size_t position) const {
    const auto* argument = std::get_if<BufferArgument>(&launch_.arguments[position]);
    return argument != nullptr && divides(argument->buffer) ? std::optional(argument->buffer) : std::nullopt;
}

std::shared_ptr<const ProgramSource> Partition::program_of_parts(const ProgramSource& whole,
                                                                 const KernelSignature& kernel) const {
    Wrapper wrapper{std::string(part_kernel_prefix) + kernel.name};
    const auto replace = [&](std::string_view function, const std::string& value) {
        if (kernel.work_item_functions && std::ranges::count(*kernel.work_item_functions, function) > 0)
            wrapper.preamble += replace_builtin(function, dimension_, value);
    };
    replace("get_group_id", "get_global_id(d) / get_local_size(d)");
    replace("get_num_groups", fmt::format("{}UL / get_local_size(d)", extent()));
    replace("get_global_size", fmt::format("{}UL", extent()));
    replace("get_global_offset", "0");

    std::vector<std::string> starts;
    for (std::size_t position = 0; position < kernel.parameters.size(); ++position) {
        const Parameter::Kind kind = kernel.parameters[position].kind;
        std::string name = wrapper_name_of(kernel, position);
        wrapper.parameters.push_back(wrapper_declaration_of(kernel, position));
        if (kind == Parameter::Kind::global || kind == Parameter::Kind::constant) {
            const std::string start = divided_argument(position) ? fmt::format("pdlb_start_{}", position) : "0";
            if (divided_argument(position)) starts.push_back("ulong " + start);
            name = fmt::format("({0} void*)(({0} char*){1} - {2})",
                               kind == Parameter::Kind::global ? "__global" : "__constant", name, start);
        }
        wrapper.arguments.push_back(kind == Parameter::Kind::local ? "(__local void*)" + name : name);
    }
    wrapper.parameters.insert(wrapper.parameters.end(), starts.begin(), starts.end());
    return wrap_kernel(whole, kernel, wrapper);
}

Launch Partition::launch_of(Interval part) const {
    Launch launch = launch_;
    launch.kernel = std::string(part_kernel_prefix) + launch.kernel;
    launch.global.sizes.at(dimension_) = part.size();
    for (std::size_t axis = launch.offset.dimensions; axis < 3; ++axis) launch.offset.sizes.at(axis) = 0;
    launch.offset.dimensions = launch.global.dimensions;
    launch.offset.sizes.at(dimension_) = part.begin;
    for (std::size_t position = 0; position < launch_.arguments.size(); ++position) {
        if (const auto buffer = divided_argument(position))
            launch.arguments.emplace_back(NumberArgument{{Number(slice(*buffer, part).begin)}, DataType{Scalar::u64}});
    }
    return launch;
}

}  // namespace pdlb::kernel
