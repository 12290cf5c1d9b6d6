#include "device/opencl/stray_messages.hpp"

#include <fmt/core.h>

#include "kernel/rewrite/partition.hpp"

namespace pdlb::device {
namespace {

std::string_view users_name_of(std::string_view kernel) {
    return kernel.substr(kernel.starts_with(kernel::part_kernel_prefix) ? kernel::part_kernel_prefix.size() : 0);
}

const kernel::GuardedObject& object_of(const kernel::GuardedKernel& code, const kernel::StrayRecord& record) {
    return code.objects.at(record.tag >> kernel::object_tag::object_shift);
}

/// As in "kernel 'k' reads outside argument 'a' at k.cl:3".
std::string describe_access(std::string_view kernel, const kernel::GuardedKernel& code,
                            const kernel::StrayRecord& record, std::string_view where) {
    const kernel::GuardSite& site = code.sites.at(record.site - 1);
    return fmt::format("kernel '{}' {} {} {} at {}", users_name_of(kernel), site.writes ? "writes" : "reads", where,
                       object_of(code, record).description, site.place);
}

std::int64_t divided_down(std::int64_t amount, std::int64_t unit) {
    return amount / unit - (amount % unit < 0 ? 1 : 0);
}

}  // namespace

std::string describe_stray(std::string_view kernel, const kernel::GuardedKernel& code,
                           const kernel::StrayRecord& record, const JobSpec& job) {
    using namespace kernel::object_tag;
    if (record.site - 1 == kernel::ended_loop) {
        return fmt::format(
            "kernel '{}' read out of bounds a million times in one work-item, so a loop that may be "
            "waiting for a value was ended: correct the index that the warning names",
            users_name_of(kernel));
    }
    if (record.tag == 0) return describe_access(kernel, code, record, "through") + ": test the pointer first";
    const std::size_t number = record.tag >> buffer_shift & most_buffers;
    const BufferSpec* buffer = number > 0 ? &job.buffers.at(number - 1) : nullptr;
    if (buffer == nullptr && record.size == 0)
        return describe_access(kernel, code, record, "through") + ", but it is null or empty: test it first";
    const std::size_t element = object_of(code, record).element_bytes;
    auto unit = std::int64_t(element > 0 ? element : std::max<std::size_t>(code.sites.at(record.site - 1).bytes, 1));
    if (record.size > 0 && std::uint64_t(unit) > record.size && element == 0) unit = 1;
    const auto start = std::int64_t(buffer != nullptr ? buffer->bytes_before : 0);
    const std::int64_t end = start + std::int64_t(record.size);
    // A wide access that starts in bounds is given by its first element that is not.
    const bool starts_inside = record.offset >= 0 && std::uint64_t(record.offset) < record.size;
    const auto byte = starts_inside ? end : std::int64_t(std::uint64_t(start) + std::uint64_t(record.offset));
    const std::string access =
        fmt::format("{}, with index {}", describe_access(kernel, code, record, "outside"), divided_down(byte, unit));

    const std::int64_t whole = end + std::int64_t(buffer != nullptr ? buffer->bytes_after : 0);
    if (buffer != nullptr && byte >= 0 && byte < whole) {
        return fmt::format(
            "{}, but this part of the split job holds only indices {} to {} of buffer '{}': check how "
            "the buffer divides, and its halo",
            access, start / unit, (end - 1) / unit, buffer->name);
    }
    return fmt::format("{}, but {} has {} elements: check the index, the launch's range and the size", access,
                       buffer != nullptr && !buffer->name.empty() ? fmt::format("buffer '{}'", buffer->name) : "it",
                       whole / unit);
}

std::string describe_near_read(std::string_view kernel, const kernel::GuardedKernel& code,
                               const kernel::StrayRecord& record) {
    return describe_access(kernel, code, record, record.offset < 0 ? "just before" : "just past") +
           ", and gets 0 there: if it uses that value, correct the index";
}

std::string describe_unguarded(std::string_view kernel, std::string_view reason) {
    return fmt::format("kernel '{}' runs without guards, so an access out of bounds may go unnoticed: {}",
                       users_name_of(kernel), reason);
}

}  // namespace pdlb::device
