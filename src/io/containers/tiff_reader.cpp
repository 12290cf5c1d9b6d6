#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "io/containers/tiff_file.hpp"
#include "io/formats/pixels.hpp"

namespace pdlb::io {
namespace {

/// The numbers after `key`, between commas.
Shape numbers_after(std::string_view text, std::string_view key) {
    Shape numbers;
    const std::size_t start = text.find(key);
    for (text = start == std::string_view::npos ? "" : text.substr(start + key.size()); !text.empty();) {
        text.remove_prefix(std::min(text.find_first_not_of(" [("), text.size()));
        std::size_t number = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (error != std::errc()) break;
        numbers.push_back(number);
        text.remove_prefix(std::size_t(end - text.data()));
        text = text.starts_with(',') ? text.substr(1) : "";
    }
    return numbers;
}

/// A stack's extents: those that count its pages, and those within each.
struct TiffShape {
    Shape pages;
    Shape within;
};

/// What ImageJ or tifffile has put in the first page's description, if that fits the page.
std::optional<TiffShape> declared_shape(std::string_view description, const TiffPage& page) {
    if (description.starts_with("ImageJ=")) {
        TiffShape shape{{}, page.shape()};
        for (const std::string_view key : {"\nframes=", "\nslices=", "\nchannels="}) {
            const Shape number = numbers_after(description, key);
            if (number.size() == 1 && number[0] > 1) shape.pages.push_back(number[0]);
        }
        const Shape images = numbers_after(description, "\nimages=");
        if (images.size() == 1 && images[0] != count_elements(shape.pages)) shape.pages = images;
        return shape;
    }
    const std::string_view key = description.starts_with('{') ? "\"shape\":" : "shape=";
    if (!description.starts_with("shape=") &&
        (!description.starts_with('{') || description.find(key) == std::string_view::npos))
        return std::nullopt;
    TiffShape shape{numbers_after(description, key)};
    if (shape.pages.size() >= max_dimensions - 1) return std::nullopt;
    const Shape stored = page.shape();
    while (!shape.pages.empty() &&
           (count_elements(shape.within) < count_elements(stored) || shape.within.size() < stored.size())) {
        if (count_elements(shape.within) == count_elements(stored) && shape.pages.back() != 1) break;
        shape.within.insert(shape.within.begin(), shape.pages.back());
        shape.pages.pop_back();
    }
    return count_elements(shape.within) == count_elements(stored) ? std::optional(shape) : std::nullopt;
}

/// Whether a page is grey or RGB, with or without alpha, over the whole range of its type.
bool has_plain_pixels(const TiffPage& page) {
    const std::size_t colours = page.photometric == PHOTOMETRIC_RGB ? 3 : 1;
    return (page.photometric == PHOTOMETRIC_RGB || page.photometric == PHOTOMETRIC_MINISBLACK) &&
           (page.bits == 8 || page.bits == 16) && (page.samples == colours || page.samples == colours + 1);
}

/// The type of pixel that the buffer asks a page to be converted to. None if it takes the samples as they are stored.
std::optional<DataType> pixel_type_for(const TiffPage& page, const ArrayHints& hints) {
    const Scalar scalar = page.type().scalar;
    const bool is_picture = has_plain_pixels(page)
                                ? is_sample_type(scalar) && !is_floating(scalar)
                                : scalar == Scalar::u8 && (page.samples == 1 || page.photometric > PHOTOMETRIC_RGB);
    if (hints.follows_depth && !is_picture) {
        throw InputError(
            fmt::format(R"(has {} samples that cannot be converted to grey or RGBA: save it as such with 8 or )"
                        R"(16 bits, or read its numbers with no "type")",
                        page.type().name()));
    }
    std::optional<DataType> pixel;
    if (is_picture && hints.type && hints.type->width <= 4 && (hints.follows_depth || hints.type->scalar == scalar)) {
        const bool has_colours = page.samples > 1 && !page.is_planar && (has_plain_pixels(page) || page.is_subsampled);
        const bool wants_other_channels =
            hints.type->width == 1 ? has_colours && !hints.shape : hints.type->width != page.samples || page.is_planar;
        if (hints.follows_depth || wants_other_channels) pixel = {scalar, hints.type->width};
    }
    return pixel;
}

void divide_by_alpha(std::vector<std::byte>& rgba, std::size_t unit) {
    const std::uint32_t white = unit == 1 ? UINT8_MAX : UINT16_MAX;
    for (std::size_t pixel = 0; pixel < rgba.size(); pixel += 4 * unit) {
        std::uint32_t alpha = 0;
        std::memcpy(&alpha, &rgba[pixel + 3 * unit], unit);
        for (std::size_t at = pixel; alpha != 0 && at < pixel + 3 * unit; at += unit) {
            std::uint32_t sample = 0;
            std::memcpy(&sample, &rgba[at], unit);
            sample = std::min((sample * white + alpha / 2) / alpha, white);
            std::memcpy(&rgba[at], &sample, unit);
        }
    }
}

std::vector<std::byte> plain_pixels_as_rgba(const TiffPage& page, const std::vector<std::byte>& samples) {
    const std::size_t unit = page.bits / 8;
    const std::size_t pixels = std::size_t{page.width} * page.height;
    const std::size_t colours = page.photometric == PHOTOMETRIC_RGB ? 3 : 1;
    std::vector<std::byte> rgba(pixels * 4 * unit, std::byte{0xFF});
    for (std::size_t channel = 0; channel < (page.samples > colours ? 4 : 3); ++channel) {
        const std::size_t sample = channel == 3 ? colours : channel % colours;
        copy_pixels(&samples[sample * unit * (page.is_planar ? pixels : 1)],
                    std::ptrdiff_t(page.is_planar ? unit : page.samples * unit), &rgba[channel * unit],
                    std::ptrdiff_t(4 * unit), unit, pixels);
    }
    if (page.is_premultiplied) divide_by_alpha(rgba, unit);
    return rgba;
}

void narrow_rgba(std::vector<std::byte>& rgba, DataType pixel) {
    const std::size_t unit = size_of(pixel.scalar);
    const std::size_t pixels = rgba.size() / (4 * unit);
    if (pixel.width <= 2) colour_to_grey(pixel.scalar, rgba.data(), pixels, 4, pixel.width);
    for (std::size_t index = 0; pixel.width == 3 && index < pixels; ++index)
        std::memmove(&rgba[index * 3 * unit], &rgba[index * 4 * unit], 3 * unit);
    rgba.resize(pixels * pixel.width * unit);
}

class TiffReader final : public ContainerReader {
public:
    // A map would crash on a file that shrinks. Offsets of strips are loaded only for the pages that are read.
    explicit TiffReader(const std::string& path) : file_(path, O_RDONLY), tiff_(file_.descriptor(), "rmO") {
        const char* text = tiff_.field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
        const std::array<std::string, 2> descriptions{text != nullptr ? text : "", tiff_.last_description(file_)};
        list_pages();
        const TiffPage& first = pages_[0].page;
        const bool are_alike = std::ranges::all_of(pages_, [&](const Listed& other) { return other.page == first; });
        std::optional<TiffShape> declared;
        for (const std::string& description : descriptions) {
            try {
                if (are_alike && !declared) declared = declared_shape(description, first);
            } catch (const InputError&) {
                // A description that makes no sense is only text.
            }
        }
        const std::size_t count = declared ? count_elements(declared->pages) : 0;
        if (pages_.size() == 1 && count > 1) find_unlisted_pages(count);
        if (count == pages_.size() || unlisted_at_ != 0) declared_ = std::move(declared);
    }

    ContainerAnswer describe(const ContainerRequest& request) override {
        const Selection selection = select(request);
        const TiffPage& page = selection.page;
        bool is_compressed = false;
        for (std::size_t index = selection.first; index < selection.first + selection.count && unlisted_at_ == 0;
             ++index) {
            Listed& listed = pages_[index];
            if (listed.page != page) {
                throw InputError(
                    fmt::format(R"(has pages that differ in size or type, such as {} and {}: take one with "slice")",
                                selection.first, index));
            }
            is_compressed = is_compressed || listed.is_compressed;
            if (listed.is_checked) continue;
            go_to(index);
            tiff_.check_page(page, file_.size());
            listed.is_checked = true;
        }
        StoredArray array{"", page.type(), selection.shape, page.type().width == 2, is_compressed ? 1 : 0};
        const bool has_vectors =
            !page.is_planar && page.samples <= 4 && !array.shape.empty() && array.shape.back() == page.samples;
        if (array.is_complex) {
            array.shape.push_back(2);
        } else if (selection.pixel) {
            array.type = *selection.pixel;
        } else if (has_vectors) {
            array.type.width = std::uint8_t(page.samples);
        }
        return {.array = std::move(array), .frames = selection.frames};
    }

    void read(const ContainerRequest& request, const Sink& sink) override {
        const Selection selection = select(request);
        for (std::size_t index = selection.first; index < selection.first + selection.count; ++index) {
            const std::vector<std::byte> bytes = decode(index, selection.page, selection.pixel);
            const std::size_t part = bytes.size() / selection.within.total;
            sink(std::span(bytes).subspan(selection.within.first * part, selection.within.count * part));
        }
    }

private:
    struct Listed {
        toff_t offset = 0;
        TiffPage page;
        bool is_compressed = false;
        bool is_checked = false;
    };

    struct Selection {
        std::size_t first = 0;  ///< Of the pages.
        std::size_t count = 1;
        Frames within;  ///< Of each page.
        TiffPage page;
        std::optional<DataType> pixel;
        Shape shape;
        std::size_t frames = 1;
    };

    /// Thumbnails and masks are no pages.
    void list_pages() {
        std::vector<Listed> reduced;
        for (;;) {
            const bool is_page =
                (tiff_.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0;
            (is_page ? pages_ : reduced)
                .push_back({TIFFCurrentDirOffset(tiff_.get()), tiff_.page(),
                            tiff_.field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE});
            if (TIFFLastDirectory(tiff_.get()) != 0) break;
            if (TIFFReadDirectory(tiff_.get()) != 0) continue;
            throw InputError(
                fmt::format("is cut short or damaged: its list of pages breaks off after {}", pages_.size()));
        }
        if (pages_.empty()) pages_ = std::move(reduced);
    }

    /// Past 4 GiB, ImageJ lists only the first page, and puts the others' samples right after it.
    void find_unlisted_pages(std::size_t count) {
        const TiffPage& page = pages_[0].page;
        go_to(0);
        tiff_.check_page(page, file_.size());
        if (pages_[0].is_compressed || TIFFIsTiled(tiff_.get()) != 0 || page.bits % 8 != 0 || page.is_subsampled)
            return;
        const std::uint64_t start = TIFFGetStrileOffset(tiff_.get(), 0);
        const std::uint64_t room = (file_.size() - start) / page.bytes();
        if (room < 2) return;  // It was taken out of a stack, and has kept the description.
        if (room < count) throw InputError(fmt::format("is cut short: it holds {} of its {} pages", room, count));
        unlisted_at_ = start;
    }

    void go_to(std::size_t index) {
        if (current_ == index) return;
        current_ = SIZE_MAX;
        tiff_.check(TIFFSetSubDirectory(tiff_.get(), pages_[index].offset) != 0);
        tiff_.check(tiff_.page() == pages_[index].page);
        current_ = index;
    }

    Selection select(const ContainerRequest& request) const {
        Shape leading = declared_ ? declared_->pages : pages_.size() > 1 ? Shape{pages_.size()} : Shape{};
        Selection selection{.page = pages_[0].page};
        // One page is a stack of one, unless it is a stack of planes or a list.
        const bool has_own_frames = leading.empty() && !pixel_type_for(selection.page, request.hints) &&
                                    (selection.page.is_planar || (declared_ && declared_->within.size() == 1));
        if (leading.empty() && request.slice && !has_own_frames) leading = {1};
        if (!leading.empty()) {
            const Frames frames = select_frames(leading, request.slice);
            const std::size_t pages_in_frame = count_elements(leading) / frames.total;
            selection = {.first = frames.first * pages_in_frame,
                         .count = frames.count * pages_in_frame,
                         .shape = frames.shape,
                         .frames = frames.total};
            selection.page = pages_[unlisted_at_ != 0 ? 0 : selection.first].page;
        }
        const TiffPage& page = selection.page;
        selection.pixel = pixel_type_for(page, request.hints);
        Shape within = declared_ ? declared_->within : page.shape();
        if (selection.pixel) within = ArrayLayout{*selection.pixel, {page.height, page.width}}.scalar_shape();
        if (has_own_frames) {
            selection.within = select_frames(within, request.slice);
            selection.frames = selection.within.total;
            within = selection.within.shape;
        }
        selection.shape.insert(selection.shape.end(), within.begin(), within.end());
        return selection;
    }

    std::vector<std::byte> decode(std::size_t index, const TiffPage& page, std::optional<DataType> pixel) {
        if (page.is_subsampled && !pixel) pixel = {Scalar::u8, 3};
        const bool needs_colours = pixel && !has_plain_pixels(page);
        std::vector<std::byte> bytes;
        if (unlisted_at_ != 0) {
            if (needs_colours) throw InputError("is a stack whose colours cannot be converted: read it as uchar");
            bytes.resize(page.bytes());
            file_.read_at(unlisted_at_ + index * bytes.size(), bytes);
            if (TIFFIsByteSwapped(tiff_.get()) != 0) reverse_bytes(size_of(page.type().scalar), bytes);
        } else {
            go_to(index);
            bytes = needs_colours ? tiff_.decode_colours(page) : tiff_.decode(page);
        }
        if (!pixel) return bytes;
        if (!needs_colours) bytes = plain_pixels_as_rgba(page, bytes);
        narrow_rgba(bytes, *pixel);
        return bytes;
    }

    File file_;
    TiffFile tiff_;
    std::vector<Listed> pages_;
    std::size_t current_ = SIZE_MAX;
    std::optional<TiffShape> declared_;
    std::uint64_t unlisted_at_ = 0;
};

}  // namespace

std::unique_ptr<ContainerReader> open_tiff(const std::string& path, const std::string& /*dataset*/) {
    return std::make_unique<TiffReader>(path);
}

}  // namespace pdlb::io
