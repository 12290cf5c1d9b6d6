#include "io/formats/picture.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include "common/scratch.hpp"
#include "io/formats/array_file.hpp"

// clang-format off
#include <jpeglib.h>
// clang-format on

namespace pdlb::io {
namespace {

using namespace test;
using namespace std::string_literals;
using Levels = std::vector<int>;

/// 3 by 2 squares of 16 pixels, each of one colour, which JPEG keeps almost exactly.
std::string squares_jpeg(J_COLOR_SPACE space, const Levels& squares,
                         const std::function<void(jpeg_compress_struct&)>& adjust = {}) {
    jpeg_error_mgr errors{};
    jpeg_compress_struct codec{};
    codec.err = jpeg_std_error(&errors);
    jpeg_create_compress(&codec);
    unsigned char* bytes = nullptr;
    unsigned long size = 0;
    jpeg_mem_dest(&codec, &bytes, &size);
    const std::size_t channels = squares.size() / 6;
    codec.image_width = 48;
    codec.image_height = 32;
    codec.input_components = int(channels);
    codec.in_color_space = space;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, 100, TRUE);
    if (adjust) adjust(codec);
    jpeg_start_compress(&codec, TRUE);
    for (std::size_t y = 0; y < 32; ++y) {
        std::vector<JSAMPLE> row(48 * channels);
        for (std::size_t at = 0; at < row.size(); ++at) {
            row[at] = JSAMPLE(squares[(y / 16 * 3 + at / channels / 16) * channels + at % channels]);
        }
        JSAMPROW start = row.data();
        jpeg_write_scanlines(&codec, &start, 1);
    }
    jpeg_finish_compress(&codec);
    jpeg_destroy_compress(&codec);
    std::string file(bytes, bytes + size);
    std::free(bytes);
    return file;
}

std::string with_segment(std::string jpeg, char marker, const std::string& data) {
    const std::size_t size = data.size() + 2;
    return jpeg.insert(2, std::string{'\xFF', marker, char(size >> 8U), char(size)} + data);
}

struct Decoded {
    ArrayLayout layout;
    std::vector<std::byte> bytes;

    /// The samples in the middle of each square.
    Levels squares() const {
        Levels levels;
        for (std::size_t y = 8; y < layout.shape[0]; y += 16) {
            for (std::size_t x = 8; x < layout.shape[1]; x += 16) {
                for (std::size_t channel = 0; channel < layout.type.width; ++channel) {
                    levels.push_back(int(bytes[(y * layout.shape[1] + x) * layout.type.size() + channel]));
                }
            }
        }
        return levels;
    }
};

Decoded decoded(const std::string& file, std::uint8_t channels = 1) {
    const Scratch folder;
    const ArrayFile array = open_array_file(folder.write("photo.JPEG", file), {DataType{Scalar::u8, channels}});
    Decoded picture{array.layout, std::vector<std::byte>(array.layout.bytes())};
    array.source->read(0, picture.bytes);
    return picture;
}

MATCHER(IsNearly, "") {
    return std::abs(std::get<0>(arg) - std::get<1>(arg)) <= 2;
}

const Levels greys{10, 20, 30, 40, 50, 60};
const Levels colours{255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255, 0, 0, 0, 200, 100, 50};

TEST(Jpeg, BaselineProgressiveAndRgbFilesGiveTheirColoursOrTheirGrey) {
    const auto as_rgb = [](jpeg_compress_struct& codec) { jpeg_set_colorspace(&codec, JCS_RGB); };
    const auto progressive = [](jpeg_compress_struct& codec) { jpeg_simple_progression(&codec); };
    for (const std::string& file : {squares_jpeg(JCS_RGB, colours), squares_jpeg(JCS_RGB, colours, progressive),
                                    squares_jpeg(JCS_RGB, colours, as_rgb)}) {
        EXPECT_THAT(decoded(file, 3).squares(), testing::Pointwise(IsNearly(), colours));
        EXPECT_THAT(decoded(file).squares(), testing::Pointwise(IsNearly(), Levels{76, 150, 29, 255, 0, 124}));
    }
    EXPECT_THAT(decoded(squares_jpeg(JCS_GRAYSCALE, greys), 2).squares(),
                testing::ElementsAre(10, 255, 20, 255, 30, 255, 40, 255, 50, 255, 60, 255));
}

TEST(Jpeg, DecodingAheadChangesNeitherPixelsNorErrors) {
    const Scratch folder;
    const std::string file = squares_jpeg(JCS_GRAYSCALE, greys);
    std::vector<std::byte> bytes(decoded(file).bytes.size());
    const auto ahead = [&](const std::string& contents) {
        auto source = open_array_file(folder.write("a.jpg", contents), {DataType{Scalar::u8}}).source;
        source->decode_ahead(bytes.size());
        return source;
    };
    auto source = ahead(file);
    for (int reads = 0; reads < 2; ++reads) {
        std::ranges::fill(bytes, std::byte{0});
        source->read(0, bytes);
        EXPECT_EQ(bytes, decoded(file).bytes);
    }
    source = ahead(file.substr(0, file.size() - 12));
    EXPECT_THAT(error_from([&] { source->read(0, bytes); }), Mentions("cannot be read as JPEG"));
    source = ahead(file);
    folder.write("a.jpg", file + "more");
    EXPECT_THAT(error_from([&] { source->read(0, bytes); }), Mentions("was changed"));
}

TEST(Jpeg, InksBecomeColours) {
    const Levels inverted{255, 0,   0,   255, 0,  255, 0,  255, 0,   0,   255, 255,
                          255, 255, 255, 255, 99, 99,  99, 0,   255, 128, 64,  200};
    const auto as_ycck = [](jpeg_compress_struct& codec) { jpeg_set_colorspace(&codec, JCS_YCCK); };
    for (const std::string& file : {squares_jpeg(JCS_CMYK, inverted), squares_jpeg(JCS_CMYK, inverted, as_ycck)}) {
        EXPECT_THAT(decoded(file, 3).squares(), testing::Pointwise(IsNearly(), colours));
    }
}

TEST(Jpeg, EveryOrientationIsTurnedUprightInEitherByteOrderAndAfterMuchElse) {
    const std::vector<Levels> upright{{10, 20, 30, 40, 50, 60}, {30, 20, 10, 60, 50, 40}, {60, 50, 40, 30, 20, 10},
                                      {40, 50, 60, 10, 20, 30}, {10, 40, 20, 50, 30, 60}, {40, 10, 50, 20, 60, 30},
                                      {60, 30, 50, 20, 40, 10}, {30, 60, 20, 50, 10, 40}};
    for (char value = 1; value <= 8; ++value) {
        for (const std::string& tiff : {"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + value + "\0\0\0"s,
                                        "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + value + "\0\0"s}) {
            const std::string file = with_segment(squares_jpeg(JCS_GRAYSCALE, greys), '\xE1', "Exif\0\0"s + tiff);
            const Decoded picture = decoded(with_segment(file, '\xE1', std::string(65000, 'x')));
            EXPECT_EQ(picture.layout.shape, (value > 4 ? Shape{48, 32} : Shape{32, 48}));
            EXPECT_EQ(picture.squares(), upright.at(value - 1)) << int(value);
        }
    }
    EXPECT_EQ(orientation_in("II*\0\xFF\xFF\xFF\xFF"s), Orientation{});
}

TEST(Jpeg, HarmlessFaultsPassAndMissingPixelsDoNot) {
    const std::string whole = squares_jpeg(JCS_GRAYSCALE, greys);
    const std::string unended = whole.substr(0, whole.size() - 2);
    for (const std::string& file :
         {unended, whole + "a video", unended + std::string(100, '\0') + "\xFF\xD9",
          unended + std::string(100, 'x') + "\xFF\xD9", unended + "padpadpadpadpadpadpadpad\xFF\xD9"}) {
        EXPECT_EQ(decoded(file).squares(), greys);
    }
    const std::string scans =
        squares_jpeg(JCS_GRAYSCALE, greys, [](jpeg_compress_struct& codec) { jpeg_simple_progression(&codec); });
    for (const std::string& file :
         {whole.substr(0, 100), whole.substr(0, whole.size() - 12),
          unended + "these bytes have no pattern at all\xFF\xD9", scans.substr(0, scans.rfind("\xFF\xDA"))}) {
        EXPECT_THAT(error_from([&] { decoded(file); }), Mentions("photo.JPEG cannot be read as JPEG"));
    }
}

TEST(Images, WhatIsSavedReadsBackAndNoDamageToItIsWorseThanAnError) {
    for (const std::uint8_t channels : {1, 2, 3, 4}) {
        const Decoded picture = decoded(squares_jpeg(JCS_RGB, colours), channels);
        const std::string png = encode_picture(PictureFormat::png, picture.layout, picture.bytes, {});
        EXPECT_EQ(decoded(png, channels).bytes, picture.bytes);
        const std::string jpeg = encode_picture(PictureFormat::jpeg, picture.layout, picture.bytes, {.quality = 100});
        EXPECT_THAT(decoded(jpeg, channels).squares(), testing::Pointwise(IsNearly(), picture.squares()));
        for (std::size_t at = 0; at + 16 < png.size(); at += 13) {
            std::string damaged = png;
            damaged[at] = char(~damaged[at]);
            EXPECT_THAT(error_from([&] { decoded(damaged, channels); }), Mentions("photo.JPEG")) << at;
        }
    }
}

TEST(Images, AProfileGoesOnlyWithItsOwnKindOfSamples) {
    const auto profile_for = [](const char* space) {
        return std::make_shared<ColourProfile>(ColourProfile{std::string(16, 'h') + space + std::string(70000, 't')});
    };
    const Decoded coloured = decoded(squares_jpeg(JCS_RGB, colours), 4);
    const Decoded grey = decoded(squares_jpeg(JCS_GRAYSCALE, greys), 4);
    for (const auto format : {PictureFormat::png, PictureFormat::jpeg}) {
        const auto saved = [&](const Decoded& picture, const char* space) {
            return encode_picture(format, picture.layout, picture.bytes,
                                  {.quality = 100, .profile = profile_for(space)});
        };
        EXPECT_EQ(*parse_picture_header(saved(coloured, "RGB ")).traits.profile, *profile_for("RGB "));
        EXPECT_EQ(parse_picture_header(saved(coloured, "CMYK")).traits.profile, nullptr);
        EXPECT_EQ(parse_picture_header(saved(coloured, "GRAY")).traits.profile, nullptr);
        EXPECT_EQ(*parse_picture_header(saved(grey, "GRAY")).traits.profile, *profile_for("GRAY"));
        EXPECT_EQ(decoded(saved(grey, "GRAY"), 4).bytes, grey.bytes);
    }
}

TEST(Images, WhatAFileCannotHoldIsRefused) {
    const auto refusal = [](const std::vector<float>& values, PictureFormat format, std::uint8_t channels) {
        const ArrayLayout layout{{Scalar::f32, channels}, {1, values.size() / channels}};
        try {
            encode_picture(format, layout, std::as_bytes(std::span(values)), {});
        } catch (const InputError& error) {
            return std::string(error.what());
        }
        return ""s;
    };
    EXPECT_THAT(refusal({-1, -0.2F, 0, 0.2F, 0.5F, 1}, PictureFormat::png, 1), Mentions("from -1 to 1"));
    EXPECT_THAT(refusal({0, 0.5F, 1, 0.2F, 3, 12}, PictureFormat::png, 1), Mentions("from 0 to 12"));
    EXPECT_THAT(refusal({0, 0, 0, INFINITY}, PictureFormat::png, 1), Mentions("to inf"));
    EXPECT_THAT(refusal({0, 0, 0, NAN}, PictureFormat::png, 1), Mentions("NaN"));
    EXPECT_EQ(refusal({-0.1F, 0, 1, 1.3F}, PictureFormat::png, 1), "");
    EXPECT_THAT(refusal({1, 1, 1, 0.5F}, PictureFormat::jpeg, 4), Mentions("transparency"));
    EXPECT_THAT(refusal({1, 1, 1, 0}, PictureFormat::jpeg, 2), Mentions("transparency"));
    EXPECT_EQ(refusal({1, 0, 1, 0}, PictureFormat::jpeg, 2), "");
}

TEST(Images, APngIsTurnedByExifAfterItsPixelsAndRefusedIfItIsAnimated) {
    const Decoded picture = decoded(squares_jpeg(JCS_GRAYSCALE, greys), 4);
    const std::string png = encode_picture(PictureFormat::png, picture.layout, picture.bytes, {.compression = 0});
    const std::string exif = "\0\0\0\32eXIfII\52\0\10\0\0\0\1\0\22\1\3\0\1\0\0\0\6\0\0\0\0\0\0\0\267H\21\51"s;
    EXPECT_EQ(decoded(std::string(png).insert(png.size() - 12, exif)).squares(), (Levels{40, 10, 50, 20, 60, 30}));
    const std::string two_frames = "\0\0\0\10acTL\0\0\0\2\0\0\0\0\363\215\223p"s;
    EXPECT_THAT(error_from([&] { decoded(std::string(png).insert(33, two_frames)); }), Mentions("animated"));
}

TEST(Images, OneThatGrowsWhileItsJobWaitsIsNotDecoded) {
    const Scratch folder;
    const std::vector<std::byte> pixel(1);
    const auto path = folder.write("a.png", encode_picture(PictureFormat::png, {{Scalar::u8}, {1, 1}}, pixel, {}));
    const ArrayFile array = open_array_file(path, {});
    folder.write("a.png", squares_jpeg(JCS_GRAYSCALE, greys));
    std::vector<std::byte> room(array.layout.bytes());
    EXPECT_THAT(error_from([&] { array.source->read(0, room); }), Mentions("was changed"));
}

}  // namespace
}  // namespace pdlb::io
