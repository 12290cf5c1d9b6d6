#include <fcntl.h>

#include "common/scratch.hpp"
#include "io/formats/array_file.hpp"

namespace pdlb::io {
namespace {

using namespace std::string_literals;
using test::error_from;
using test::Mentions;

const ArrayHints floats{DataType{Scalar::f32}};

TEST(KnownFormats, AreRefusedByTheirNames) {
    const test::Scratch folder;
    for (const char* name :
         {"a.GIF", "a.dng", "a.nc", "a.fits", "a.parquet", "a.pkl", "a.csv.gz", "a.webp", "a.czi", "a.shp"}) {
        EXPECT_THAT(error_from([&] { open_array_file(folder.write(name, "1234"), floats, {0}); }),
                    Mentions(name, "cannot read"));
        EXPECT_THAT(error_from([&] { array_format_of(name); }), Mentions(name, "not supported", ".npy"));
    }
    for (const char* name : {"a.bin", "a.raw", "a.f32", "a.ti", "a.", "a"}) EXPECT_TRUE(array_format_of(name).is_raw());
}

TEST(KnownFormats, AreRefusedByTheirContentsUnlessAnOffsetIsGiven) {
    const test::Scratch folder;
    for (const auto& [start, name] : {std::pair{"MM\0*"s, "TIFF"},
                                      {"\x89HDF\r\n\x1A\n"s, "HDF5"},
                                      {"PK\3\4"s, "ZIP"},
                                      {"\x93NUMPY"s, "name it .npy"},
                                      {"P5\n4 4\n255\n"s, "Netpbm"},
                                      {std::string(128, '\0') + "DICM", "DICOM"}}) {
        const std::string contents = start + std::string(256 - start.size(), '\0');
        for (const char* file : {"a.dat", "a.csv", "a.png"}) {
            const std::string error = error_from([&] { open_array_file(folder.write(file, contents), floats); });
            EXPECT_THAT(error, Mentions(file, file == "a.png"s ? "neither" : name));
        }
        EXPECT_EQ(open_array_file(folder / "a.dat", floats, {0}).layout.size(), 64U);
    }
}

TEST(KnownFormats, NumbersAsTextAreNoRawBytesExceptAsLetters) {
    const test::Scratch folder;
    const auto path = folder.write("a.dat", "# t x\n0 1.5\n1 2.5e3\n");
    EXPECT_THAT(error_from([&] { open_array_file(path, floats); }), Mentions("table of numbers", "name it .txt"));
    EXPECT_EQ(open_array_file(path, {DataType{Scalar::u8}}).layout.size(), 20U);
}

TEST(NumberFiles, FloatsThatLookLikeColumnNumbersReadBack) {
    const test::Scratch folder;
    const std::vector<float> values{0, 1, 0.5, 7};
    File file(folder / "a.csv", O_WRONLY | O_CREAT);
    array_format_of("a.csv").write(
        file, std::vector<SavedArray>{{{{Scalar::f32}, {2, 2}}, std::as_bytes(std::span(values))}});
    EXPECT_EQ(folder.read("a.csv"), "0.0,1\n0.5,7\n");
    EXPECT_EQ(open_array_file(folder / "a.csv", floats).layout.shape, (Shape{2, 2}));
}

}  // namespace
}  // namespace pdlb::io
