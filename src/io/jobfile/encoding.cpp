#include "io/jobfile/encoding.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace pdlb::io {
namespace {

void take_setting(const std::optional<Expression>& given, const Instance& instance, int& setting, int least, int most) {
    if (!given) return;
    const std::uint64_t value = given->count(instance);
    if (std::cmp_less(value, least) || std::cmp_greater(value, most)) {
        given->place().fail(fmt::format("this must be from {} to {}, not {}", least, most, value));
    }
    setting = int(value);
}

PictureEncoding picture_encoding_of(BufferIndex index, const Instance& instance, const PictureTraits& read) {
    const BufferDefinition& buffer = instance.definition().buffers[index];
    const bool is_scaled = is_floating(instance.layout(index).type.scalar);
    PictureEncoding encoding{.bits = is_scaled && read.has_16_bits ? 16 : 0, .profile = read.profile};
    if (const auto& given = buffer.encode.max ? buffer.encode.max : buffer.encode.min) {
        const SampleRange& range =
            encoding.range.emplace(SampleRange{buffer.encode.min ? double(buffer.encode.min->evaluate(instance)) : 0,
                                               buffer.encode.max ? double(buffer.encode.max->evaluate(instance)) : 1});
        if (!is_scaled) given->place().fail(R"("min" and "max" are for floating pixels: take them out)");
        if (!(range.min < range.max) || !std::isfinite(range.max - range.min))
            given->place().fail(R"("min" must be below "max", and both finite)");
    }
    take_setting(buffer.encode.quality, instance, encoding.quality, 1, 100);
    take_setting(buffer.encode.compression, instance, encoding.compression, 0, 9);
    take_setting(buffer.encode.bits, instance, encoding.bits, 8, 16);
    if (encoding.bits % 8 != 0) buffer.encode.bits->place().fail("a picture's samples have 8 or 16 bits");
    return encoding;
}

}  // namespace

std::string saved_dataset(const BufferDefinition& buffer, const Instance& instance) {
    const std::string given = buffer.dataset ? buffer.dataset->expand(instance) : "";
    const std::string name =
        std::filesystem::path(given.empty() ? buffer.name : given).lexically_normal().relative_path();
    if (name.empty() || name == "." || name.ends_with('/') || name.starts_with("../") || name == "..")
        buffer.dataset->place().fail(
            fmt::format(R"("{}" cannot name a dataset: write one such as "/entry/data")", given));
    return name;
}

bool holds_complex(BufferIndex index, const Instance& instance, BufferOpener& opener,
                   std::span<const Product> upstream) {
    const BufferDefinition& buffer = instance.definition().buffers[index];
    const DataType type = instance.layout(index).type;
    const bool can_be = type.width == 2 && (type.scalar == Scalar::f32 || type.scalar == Scalar::f64);
    if (buffer.encode.complex.value_or(false) && !can_be) {
        buffer.place.fail(
            fmt::format("buffer '{}' is {}, and complex numbers are float2 or double2", buffer.name, type.name()));
    }
    return can_be && (buffer.encode.complex ? *buffer.encode.complex : opener.reads_complex(instance, upstream));
}

Encoding encoding_of(const ArrayFormat& format, BufferIndex index, const Instance& instance, BufferOpener& opener,
                     std::span<const Product> upstream) {
    const BufferDefinition& buffer = instance.definition().buffers[index];
    const auto* file = std::get_if<FileContents>(&buffer.contents);
    Encoding encoding;
    if (format.has(ArrayFormat::datasets)) {
        encoding.dataset = saved_dataset(buffer, instance);
    } else if (buffer.dataset && (file == nullptr || dataset_of(*file, instance).empty())) {
        buffer.dataset->place().fail(R"("dataset" is for HDF5 and .npz files: take it out)");
    }
    if (format.has(ArrayFormat::typed)) encoding.is_complex = holds_complex(index, instance, opener, upstream);
    if (format.has(ArrayFormat::compresses))
        take_setting(buffer.encode.compression, instance, encoding.compression, 0, 9);
    if (format.picture)
        encoding.picture = picture_encoding_of(index, instance, opener.picture_traits(index, instance, upstream));
    return encoding;
}

void hash_encoding(Hasher& hasher, const ArrayFormat& format, const Encoding& encoding) {
    if (!encoding.dataset.empty()) hasher.add("saved as").add(encoding.dataset);
    if (encoding.compression != 0) hasher.add("compression").add(std::uint64_t(encoding.compression));
    if (encoding.is_complex) hasher.add("complex");
    if (!format.picture) return;
    const PictureEncoding& picture = encoding.picture;
    hasher.add(fmt::format("{} {} {}", picture.quality, picture.compression, picture.bits));
    if (picture.range) hasher.add(fmt::format("{} to {}", picture.range->min, picture.range->max));
    if (!picture.profile) return;
    hasher.add(picture.profile->icc);
    for (const auto& [name, data] : picture.profile->png_chunks) hasher.add(name).add(data);
}

double encoding_s(const ArrayFormat& format, const ArrayLayout& layout, const Encoding& encoding) {
    if (format.picture) return picture_encoding_s(*format.picture, layout, encoding.picture);
    return encoding.compression == 0 ? 0 : 30e-9 * double(layout.bytes());
}

}  // namespace pdlb::io
