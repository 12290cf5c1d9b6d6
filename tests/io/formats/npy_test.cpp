#include "io/formats/npy.hpp"

#include <fcntl.h>

#include <cmath>

#include "common/arrays.hpp"
#include "common/scratch.hpp"
#include "io/formats/array_file.hpp"

namespace pdlb::io {
namespace {

using test::elements_from;
using test::Mentions;
using test::text_of_elements;
using testing::ElementsAre;

std::string npy_file(const std::string& dictionary, const std::string& data, char version = 1) {
    const std::string length = char(dictionary.size() + 1) + std::string(version == 1 ? 1 : 3, '\0');
    return std::string("\x93NUMPY") + version + '\0' + length + dictionary + '\n' + data;
}

std::string npy_dictionary(const std::string& dtype, const std::string& shape, const std::string& fortran = "False") {
    return "{'descr': '" + dtype + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

class ArrayFiles : public testing::Test {
protected:
    ArrayFile open(const std::string& contents, const ArrayHints& hints = {}, const char* name = "a.npy",
                   std::optional<std::uint64_t> offset = std::nullopt) {
        return open_array_file(folder.write(name, contents), hints, {offset});
    }
    std::string refusal(const std::string& contents, const ArrayHints& hints = {}, const char* name = "a.npy") {
        return test::error_from([&] { open(contents, hints, name); });
    }
    std::string written(const char* name, const ArrayLayout& layout, const std::string& memory) {
        File file(folder / name, O_WRONLY | O_CREAT | O_TRUNC);
        array_format_of(name).write(file, std::vector<SavedArray>{{layout, std::as_bytes(std::span(memory))}});
        return folder.read(name);
    }

    test::Scratch folder;
    const std::string six = text_of_elements<std::int16_t>({1, 2, 3, 4, 5, 6});
    const std::string two_by_three = npy_file(npy_dictionary("<i2", "(2, 3)"), six);
};

TEST_F(ArrayFiles, EveryNpyVersionReadsAlike) {
    for (const char version : {'\1', '\2', '\3'}) {
        const ArrayFile array = open(npy_file(npy_dictionary("<i2", "(2, 3)"), six, version));
        EXPECT_EQ(array.layout, (ArrayLayout{{Scalar::i16}, {2, 3}}));
        EXPECT_THAT(elements_from<std::int16_t>(*array.source, 6), ElementsAre(1, 2, 3, 4, 5, 6));
    }
}

TEST_F(ArrayFiles, HeadersFromOtherWritersAreRead) {
    EXPECT_THAT(
        open(npy_file(R"({"shape":(2L,3L),"fortran_order":False,"descr":"i2"})", six), {}, "A.NPY").layout.shape,
        ElementsAre(2, 3));
}

TEST_F(ArrayFiles, FortranOrderIsTurnedIntoCOrder) {
    const auto stored = text_of_elements<std::int16_t>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
    const ArrayFile array = open(npy_file(npy_dictionary("<i2", "(2, 3, 2)", "True"), stored));
    EXPECT_FALSE(array.source->reads_pieces());
    EXPECT_THAT(elements_from<std::int16_t>(*array.source, 12), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST_F(ArrayFiles, BigEndianDataIsSwappedPieceByPiece) {
    std::vector<std::uint32_t> stored(2048);
    for (std::uint32_t index = 0; index < stored.size(); ++index) stored[index] = __builtin_bswap32(index);
    const ArrayFile array = open(npy_file(npy_dictionary(">u4", "(2048,)"), text_of_elements(stored)));
    EXPECT_THAT(elements_from<std::uint32_t>(*array.source, 2, 1024), ElementsAre(1024, 1025));
}

TEST_F(ArrayFiles, BoolsScalarsAndEmptyArraysAreRead) {
    EXPECT_EQ(open(npy_file(npy_dictionary("|b1", "(2,)"), "\1\1")).layout, (ArrayLayout{{Scalar::u8}, {2}}));
    EXPECT_EQ(open(npy_file(npy_dictionary("<f8", "()"), text_of_elements<double>({2.5}))).layout.size(), 1U);
    EXPECT_EQ(open(npy_file(npy_dictionary("<f4", "(0, 3)", "True"), "")).layout.bytes(), 0U);
}

TEST_F(ArrayFiles, WhatOpenCLCannotHoldIsRefusedWithAFix) {
    EXPECT_THAT(refusal(npy_file(npy_dictionary("<c32", "(0,)"), "")), Mentions("a.npy", "c32", "complex128"));
    EXPECT_THAT(refusal(npy_file(npy_dictionary("|O", "(0,)"), "")), Mentions("'O'", "astype"));
    EXPECT_THAT(refusal(npy_file("{'descr': [('x', '<f4')], 'shape': (1,)}", "")), Mentions("structured"));
    EXPECT_THAT(refusal("PK\3\4 and so on"), Mentions(".npz"));
    EXPECT_THAT(refusal("", {}, "arrays.MAT"), Mentions("MATLAB file", "numpy.save"));
}

TEST_F(ArrayFiles, NoShortenedOrSwollenNpyFileIsAccepted) {
    for (std::size_t size = 0; size < two_by_three.size(); ++size) {
        EXPECT_THAT(refusal(two_by_three.substr(0, size)), Mentions("a.npy")) << size;
    }
    EXPECT_THAT(refusal(two_by_three + two_by_three), Mentions("one array in each file"));
    EXPECT_THAT(refusal(npy_file(npy_dictionary("<f4", "(4294967296, 4294967296)"), "")), Mentions("more elements"));
}

TEST_F(ArrayFiles, NothingIsConvertedOrTransposedSilently) {
    EXPECT_THAT(refusal(two_by_three, {DataType{Scalar::f32}}), Mentions("short", "float"));
    EXPECT_THAT(refusal(two_by_three, {{}, Shape{3, 2}}), Mentions("[2, 3]", "[3, 2]"));
    EXPECT_THAT(refusal(two_by_three, {DataType{Scalar::i16, 2}}), Mentions("short2", "last extent"));
    EXPECT_THAT(open(two_by_three, {{}, Shape{6}}).layout.shape, ElementsAre(6));
}

TEST_F(ArrayFiles, VectorsOfThreeArePaddedInMemoryAndPackedInFiles) {
    const ArrayFile array = open(two_by_three, {DataType{Scalar::i16, 3}});
    const auto padded = elements_from<std::int16_t>(*array.source, 8);
    EXPECT_THAT(padded, ElementsAre(1, 2, 3, 0, 4, 5, 6, 0));
    EXPECT_EQ(written("b.npy", array.layout, text_of_elements(padded)), format_npy_header(Scalar::i16, {2, 3}) + six);
    EXPECT_EQ(written("b.csv", array.layout, text_of_elements(padded)), "1,2,3\n4,5,6\n");
}

TEST_F(ArrayFiles, HeadersAreNumPysToTheByte) {
    const auto padded = [](std::string dictionary, std::size_t length) {
        dictionary.resize(length - 1, ' ');
        return npy_file(dictionary, "");
    };
    EXPECT_EQ(format_npy_header(Scalar::f32, {3}), padded(npy_dictionary("<f4", "(3,)"), 118));
    EXPECT_EQ(format_npy_header(Scalar::u8, {}), padded(npy_dictionary("|u1", "()"), 118));
    EXPECT_EQ(format_npy_header(Scalar::f64, Shape(15, 1)),
              padded(npy_dictionary("<f8", "(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)"), 182));
}

TEST_F(ArrayFiles, RawBytesMustFitTheirTypeAndShape) {
    const DataType type{Scalar::i16};
    EXPECT_THAT(elements_from<std::int16_t>(*open(six, {type, Shape{2}}, "a.bin", 4).source, 2), ElementsAre(3, 4));
    EXPECT_THAT(open(six, {type}, "a.dat", 2).layout.shape, ElementsAre(5));
    EXPECT_THAT(refusal(six, {type, Shape{2}}, "a.bin"), Mentions("12 bytes", "offset"));
    EXPECT_THAT(refusal(six + "x", {type}, "a.bin"), Mentions("13 bytes"));
    EXPECT_THAT(refusal(six, {}, "a.bin"), Mentions("\"type\""));
}

TEST_F(ArrayFiles, TextReadsBackAsTheSameBits) {
    const ArrayLayout layout{{Scalar::f32}, {2, 3}};
    const std::vector<float> values{0.1F, -0.0F, 1e-45F, 3.4028235e38F, 16777216.0F, -HUGE_VALF};
    for (const char* name : {"b.csv", "b.tsv", "b.txt"}) {
        const ArrayFile array = open(written(name, layout, text_of_elements(values)), {layout.type}, name);
        EXPECT_EQ(array.layout, layout);
        EXPECT_EQ(text_of_elements(elements_from<float>(*array.source, 6)), text_of_elements(values)) << name;
    }
}

TEST_F(ArrayFiles, AFileThatChangesAfterItWasOpenedIsNotRead) {
    const ArrayFile array = open(two_by_three);
    folder.write("a.npy", npy_file(npy_dictionary("<i2", "(12,)"), six + six));
    EXPECT_THAT(test::error_from([&] { elements_from<std::int16_t>(*array.source, 6); }), Mentions("was changed"));
}

}  // namespace
}  // namespace pdlb::io
