#include "io/jobfile/buffer_opener.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/formats/random.hpp"
#include "io/jobfile/fingerprint.hpp"
#include "job/sources.hpp"

namespace pdlb::io {
namespace {

ArrayHints hints_of(const BufferDefinition& buffer, const Instance& instance) {
    ArrayHints hints;
    if (buffer.type) hints = parse_type(buffer.type->expand(instance), buffer.type->place());
    if (buffer.shape) {
        hints.shape.emplace();
        for (const Expression& extent : *buffer.shape) hints.shape->push_back(extent.count(instance));
    }
    return hints;
}

ArrayLayout layout_from_product(const ArrayLayout& made, ArrayHints hints, const std::string& reference) {
    if (!hints.type) hints.type = made.type;
    if (!hints.shape && hints.type == made.type) return made;
    ArrayLayout layout = fit_layout(made.type.scalar, made.scalar_shape(), hints, "'" + reference + "'");
    if (layout.bytes() == made.bytes()) return layout;
    throw InputError(fmt::format("'{}' is {} and cannot be read as {}, since a vector of three takes the room of four",
                                 reference, made.type.name(), layout.type.name()));
}

std::int64_t slice_position(const Expression& position, const Instance& instance) {
    const Number number = position.evaluate(instance);
    if (number != std::floor(number)) {
        position.place().fail(fmt::format("this is {}, where a whole number is needed: round it with floor or ceil",
                                          format_number(number)));
    }
    return std::int64_t(std::clamp<Number>(number, -INT64_MAX, INT64_MAX));
}

ArrayPart part_of(const FileContents& file, const Instance& instance) {
    ArrayPart part{count_of(file.offset, instance), dataset_of(file, instance)};
    if (!file.slice) return part;
    part.slice = {.from = slice_position(file.slice->from, instance), .is_index = file.slice->is_index};
    if (file.slice->to) part.slice->to = slice_position(*file.slice->to, instance);
    return part;
}

/// A TIFF is read as its stored numbers, or as a picture if the buffer's type asks for one.
bool may_be_read_as_picture(const std::filesystem::path& path) {
    const ArrayFormat& format = format_named_by(path);
    return format.has(ArrayFormat::typed) && format.has(ArrayFormat::image);
}

/// It adds nothing for a whole file, whose digest stored journals hold.
void hash_part(Hasher& hasher, const ArrayPart& part) {
    if (!part.dataset.empty()) hasher.add("dataset").add(part.dataset);
    if (part.slice) hasher.add("slice").add(part.slice->text());
}

}  // namespace

std::string dataset_of(const FileContents& file, const Instance& instance) {
    if (!file.dataset) return "";
    const bool is_for_save = file.is_saved && !format_named_by(file.path.expand(instance)).has(ArrayFormat::datasets);
    return is_for_save ? "" : file.dataset->expand(instance);
}

void hash_layout(Hasher& hasher, const ArrayLayout& layout) {
    hasher.add(std::uint64_t(layout.type.scalar)).add(layout.type.width).add(layout.shape.size());
    hasher.append(std::as_bytes(std::span(layout.shape)));
}

template <class Held>
template <class Make>
std::shared_ptr<Held> BufferOpener::WeakTable<Held>::get(const Digest& digest, const Make& make) {
    if (held.size() >= sweep_at) {
        std::erase_if(held, [](const auto& entry) { return entry.second.expired(); });
        sweep_at = 2 * held.size() + 64;
    }
    std::weak_ptr<Held>& slot = held[digest];
    std::shared_ptr<Held> object = slot.lock();
    if (!object) slot = object = make();
    return object;
}

std::pair<ArrayFile, Digest> BufferOpener::open(const FileContents& file, const ArrayPart& part,
                                                const ArrayHints& hints, const Instance& instance) {
    const std::filesystem::path path = file.path.expand_as_input(instance);
    return file.path.place().blame([&] {
        const FileStamp stamp = FileStamp::of(path);
        Hasher hasher;
        hasher.add(path.native()).append(std::as_bytes(std::span(&stamp, 1))).add(part.offset ? *part.offset + 1 : 0);
        hash_part(hasher, part);
        hasher.add(hints.type ? hints.type->name() : "").add(hints.shape ? format_shape(*hints.shape) : "");
        const Digest key = hasher.add(hints.follows_depth ? 1 : 0).digest();
        const auto open_file = [&] {
            ArrayFile array = open_array_file(path, hints, part);
            auto& profile = array.picture.profile;
            if (profile && last_profile_ && *profile == *last_profile_) profile = last_profile_;
            if (profile) last_profile_ = profile;
            return array;
        };
        ArrayFile& array = files_.get(key, open_file);
        const auto has_changed = [](const StampedFile& linked) { return stamp_of(linked.path) != linked.stamp; };
        if (std::ranges::any_of(array.linked, has_changed)) array = open_file();
        for (const StampedFile& linked : array.linked) hasher.append(std::as_bytes(std::span(&linked.stamp, 1)));
        return std::pair{array, hasher.digest()};
    });
}

ArrayFile BufferOpener::open(const FileContents& file, const ArrayHints& hints, const Instance& instance) {
    return open(file, part_of(file, instance), hints, instance).first;
}

BufferOpener::KnownSource BufferOpener::open_as_input(const FileContents& file, const ArrayHints& hints,
                                                      const Instance& instance, Provenance& provenance) {
    const ArrayPart part = part_of(file, instance);
    const auto [array, digest] = open(file, part, hints, instance);
    hash_part(provenance.cache_key.add(file.path.expand(instance)).add(part.offset.value_or(0)), part);
    if (hints.follows_depth && may_be_read_as_picture(file.path.expand(instance))) provenance.cache_key.add("picture");
    const bool may_be_part = part.offset || part.slice || !part.dataset.empty();
    const auto add_input = [&, bytes = array.layout.bytes()](std::string path, const FileStamp& stamp) {
        provenance.inputs.push_back({std::move(path), stamp, may_be_part && bytes < stamp.size / 2});
    };
    add_input(file.path.expand_as_input(instance).string(), array.stamp);
    for (const StampedFile& linked : array.linked) add_input(linked.path, linked.stamp);
    return {array.source, digest};
}

BufferOpener::KnownSource BufferOpener::listed(const ListedValues& values, const ArrayLayout& layout,
                                               const Instance& instance) {
    std::vector<std::byte> bytes(layout.bytes());
    for (std::size_t position = 0; position < values.scalars.size(); ++position) {
        const Expression& value = values.scalars[position];
        value.place().blame(
            [&] { encode_scalar(value.evaluate(instance), layout.type.scalar, &bytes[layout.offset_of(position)]); });
    }
    const Digest digest = digest_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    return {lists_.get(digest, [&] { return bytes_source(std::move(bytes)); }), digest};
}

ArrayLayout BufferOpener::layout(const BufferDefinition& buffer, const Instance& instance,
                                 std::span<const Product> upstream) {
    const ArrayHints hints = hints_of(buffer, instance);
    if (const auto* file = std::get_if<FileContents>(&buffer.contents)) return open(*file, hints, instance).layout;
    return buffer.place.blame([&] {
        if (const auto* values = std::get_if<ListedValues>(&buffer.contents)) {
            return fit_layout(hints.type->scalar, values->shape, hints, "\"values\"");
        }
        if (const auto* from = std::get_if<FromContents>(&buffer.contents)) {
            if (from->number >= upstream.size()) {
                throw InputError(
                    fmt::format("a name, a path, a sweep or a timeout cannot depend on the shape of '{}', "
                                "which comes from another job: use a parameter in both jobs",
                                buffer.name));
            }
            return layout_from_product(upstream[from->number].layout, hints, from->reference.expand(instance));
        }
        count_elements(*hints.shape);
        return ArrayLayout{*hints.type, *hints.shape};
    });
}

std::size_t BufferOpener::frames(const BufferDefinition& buffer, const Instance& instance) {
    const auto* file = std::get_if<FileContents>(&buffer.contents);
    if (file == nullptr || !format_named_by(file->path.expand(instance)).has(ArrayFormat::typed)) {
        throw InputError(fmt::format(
            "'{0}' is not from an HDF5, TIFF, .npy or .npz file, so it has no frames: use {0}.dim0", buffer.name));
    }
    ArrayHints hints;
    if (buffer.type && may_be_read_as_picture(file->path.expand(instance)))
        hints = parse_type(buffer.type->expand(instance), buffer.type->place());
    return open(*file, {{}, dataset_of(*file, instance), Slice{.is_index = true}}, hints, instance).first.frames;
}

Instance::Finder BufferOpener::finder(std::span<const Product> upstream) {
    return {[this, upstream](const BufferDefinition& buffer, const Instance& instance) {
                return layout(buffer, instance, upstream);
            },
            [this](const BufferDefinition& buffer, const Instance& instance) { return frames(buffer, instance); }};
}

Contents BufferOpener::contents(std::size_t index, const Instance& instance, std::span<const Product> upstream,
                                Provenance& provenance) {
    const BufferDefinition& buffer = instance.definition().buffers[index];
    const ArrayLayout& layout = instance.layout(index);
    provenance.cache_key.add(buffer.contents.index());
    if (const auto* fill = std::get_if<FillContents>(&buffer.contents)) {
        Filled filled{encode_element(fill->value, layout.type, instance)};
        provenance.cache_key.append(filled.pattern);
        return filled;
    }
    if (const auto* from = std::get_if<FromContents>(&buffer.contents)) {
        provenance.cache_key.add(upstream[from->number].cache_key).add(upstream[from->number].buffer);
        return upstream[from->number].data;
    }

    KnownSource known;
    if (const auto* file = std::get_if<FileContents>(&buffer.contents)) {
        known = open_as_input(*file, hints_of(buffer, instance), instance, provenance);
    } else if (const auto* values = std::get_if<ListedValues>(&buffer.contents)) {
        known = listed(*values, layout, instance);
        provenance.cache_key.add(known.digest);
    } else {
        const auto& random = std::get<RandomContents>(buffer.contents);
        const std::uint64_t seed = random.seed.count(instance);
        const Number min = random.min.evaluate(instance);
        const auto max = random.max ? std::optional(random.max->evaluate(instance)) : std::nullopt;
        known.source = random.min.place().blame([&] { return random_source(layout.type.scalar, seed, min, max); });
        known.digest = digest_of(fmt::format("random {} {} {} {} {}", int(layout.type.scalar), layout.bytes(), seed,
                                             format_number(min), max ? format_number(*max) : ""));
        provenance.cache_key.add(known.digest);
    }
    if (!buffer.readonly) return known.source;
    return readonly_.get(known.digest, [&] { return std::make_shared<SharedData>(known.source); });
}

PictureTraits BufferOpener::picture_traits(std::size_t buffer, const Instance& instance,
                                           std::span<const Product> upstream) {
    const std::vector<BufferDefinition>& buffers = instance.definition().buffers;
    const auto traits_of = [&](const BufferDefinition& input) -> std::optional<PictureTraits> {
        if (const auto* from = std::get_if<FromContents>(&input.contents)) {
            const PictureTraits& traits = upstream[from->number].picture;
            return traits.has_16_bits || traits.profile ? std::optional(traits) : std::nullopt;
        }
        const auto* file = std::get_if<FileContents>(&input.contents);
        if (file == nullptr || !format_named_by(file->path.expand(instance)).picture) return std::nullopt;
        return open(*file, hints_of(input, instance), instance).picture;
    };
    if (auto own = traits_of(buffers[buffer])) return std::move(*own);
    PictureTraits merged;
    for (const BufferDefinition& input : buffers) {
        const PictureTraits traits = traits_of(input).value_or(PictureTraits{});
        merged.has_16_bits = merged.has_16_bits || traits.has_16_bits;
        if (traits.profile && (!merged.profile || (merged.profile->icc.empty() && !traits.profile->icc.empty()))) {
            merged.profile = traits.profile;
        }
    }
    return merged;
}

bool BufferOpener::reads_complex(const Instance& instance, std::span<const Product> upstream) {
    return std::ranges::any_of(instance.definition().buffers, [&](const BufferDefinition& input) {
        if (const auto* from = std::get_if<FromContents>(&input.contents)) return upstream[from->number].is_complex;
        const auto* file = std::get_if<FileContents>(&input.contents);
        return file != nullptr && open(*file, hints_of(input, instance), instance).is_complex;
    });
}

Expectation BufferOpener::expectation(std::size_t buffer, const Instance& instance, Provenance& provenance) {
    const ExpectDefinition& expect = *instance.definition().buffers[buffer].expect;
    const ArrayLayout& result = instance.layout(buffer);
    Expectation expectation{result, nullptr, expect.rtol.evaluate(instance), expect.atol.evaluate(instance)};
    if (!(expectation.rtol >= 0 && expectation.atol >= 0)) expect.rtol.place().fail("a tolerance cannot be below zero");
    provenance.cache_key.add(format_number(expectation.rtol)).add(format_number(expectation.atol));

    const ArrayHints same{result.type, result.shape};
    if (const auto* values = std::get_if<ListedValues>(&expect.expected)) {
        values->place.blame([&] { fit_layout(result.type.scalar, values->shape, same, "what is expected"); });
        const KnownSource known = listed(*values, result, instance);
        provenance.cache_key.add(known.digest);
        expectation.source = known.source;
        return expectation;
    }
    // A file that stores its type may hold another one: references are often worked out in double precision.
    const auto& file = std::get<FileContents>(expect.expected);
    file.path.place().blame([&] {
        if (!format_named_by(file.path.expand(instance)).has(ArrayFormat::typed)) return;
        expectation.layout.type.scalar = open(file, {}, instance).layout.type.scalar;
    });
    expectation.source = open_as_input(file, {expectation.layout.type, result.shape}, instance, provenance).source;
    return expectation;
}

}  // namespace pdlb::io
