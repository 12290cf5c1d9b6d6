// Structs, wide integers and null pointers. These tests hold for any driver, and for one device or more.

#include <cstddef>

#include "frontend/api/fixture.hpp"

namespace pdlb::test {
namespace {

using testing::Each;
using testing::ElementsAre;

const Program& argument_kernels() {
    static const Program program = Program::from_source(R"(
        typedef struct { uchar kind; float weight; } Item;
        kernel void weigh(global float* out, global const Item* items) { out[0] = items[1].weight; }
        kernel void weigh_one(global float* out, Item item) { out[0] = item.weight; }
        kernel void depth(global float* out, global const float3* points) { out[0] = points[1].z; }
        kernel void wide(global ulong* out, ulong one, ulong2 two) { out[0] = one; out[1] = two.x; out[2] = two.y; }
        kernel void optional(global float* out, global const float* given, constant float* table) {
            out[0] = (given ? given[0] : -1) + (table ? table[0] : -10);
        })");
    return program;
}

struct Item {
    std::uint8_t kind;
    float weight;
};

struct [[gnu::packed]] PackedItem {
    std::uint8_t kind;
    float weight;
};

class Arguments : public testing::Test {
protected:
    std::string error_of(const char* kernel, const Argument& argument) {
        return pool_.submit(std::move(Job(argument_kernels()).launch(kernel, {1}, out(result_), argument)))
            .wait()
            .error;
    }

    const ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", "cpu1"};
    Pool pool_;
    std::vector<float> result_{0};
};

TEST_F(Arguments, AStructMustHaveTheKernelsSize) {
    const std::vector<Item> items{{1, 2}, {3, 4}};
    EXPECT_EQ(error_of("weigh", in(items)), "");
    EXPECT_EQ(result_[0], 4);
    const std::vector<std::array<Item, 2>> pairs{{{{1, 2}, {3, 5}}}};
    EXPECT_EQ(error_of("weigh", in(pairs)), "");
    EXPECT_EQ(result_[0], 5);

    const std::vector<PackedItem> packed(8);  // As many bytes as five of the kernel's.
    const auto both_layouts = Mentions("8 bytes {uchar kind at 0, float weight at 4}", "has 5 bytes");
    EXPECT_THAT(error_of("weigh", in(packed)), both_layouts);
    EXPECT_THAT(error_of("weigh", shared(packed)), both_layouts);
    EXPECT_THAT(error_of("weigh_one", packed[0]), both_layouts);
    EXPECT_THAT(error_of("weigh", in(std::as_bytes(std::span(packed).first(4)))), Mentions("8 bytes", "20 bytes"));
    const std::vector<double> doubles(2);
    EXPECT_THAT(error_of("weigh", in(doubles)), Mentions("float weight at 4", "holds double"));
}

TEST_F(Arguments, RowsAndComplexNumbersHaveTheirNumbersType) {
    const std::vector<std::array<int, 4>> integers(2);
    EXPECT_THAT(error_of("depth", in(integers)), Mentions("float3", "int"));
    const std::vector<std::complex<double>> wide(2);
    EXPECT_THAT(error_of("depth", in(wide)), Mentions("float3", "double"));
    const double rows[2][2] = {};  // NOLINT(modernize-avoid-c-arrays)
    EXPECT_THAT(error_of("depth", in(rows)), Mentions("float3", "double"));
}

TEST_F(Arguments, PackedTriplesAreNotVectorsOfThree) {
    const std::vector<std::array<float, 3>> triples(4);
    EXPECT_THAT(error_of("depth", in(triples)), Mentions("float3 has 16 bytes", "12 bytes"));
    const std::vector<std::array<float, 4>> padded(2, {1, 2, 3});
    EXPECT_EQ(error_of("depth", in(padded)), "");
    EXPECT_EQ(result_[0], 3);
}

TEST_F(Arguments, CMayDescribeAStructsFields) {
    const auto error_with = [&](pdlb_type weight) {
        const std::array<pdlb_field, 2> fields{
            {{"kind", offsetof(Item, kind), PDLB_UCHAR, 1}, {"weight", offsetof(Item, weight), weight, 1}}};
        pdlb_type type = PDLB_BYTES;
        detail::check(pdlb_struct_type(sizeof(Item), fields.data(), fields.size(), &type));
        const std::array<Item, 2> items{{{1, 2}, {3, 4}}};
        return error_of("weigh", Memory{pdlb_arg_in(type, items.data(), items.size())});
    };
    EXPECT_EQ(error_with(PDLB_FLOAT), "");
    EXPECT_EQ(result_[0], 4);
    EXPECT_THAT(error_with(PDLB_INT), Mentions("float weight at 4", "int weight at 4"));
    EXPECT_THAT(error_from([&] { error_with(PDLB_DOUBLE); }), Mentions("'weight'", "beyond"));
}

TEST_F(Arguments, IntegersAreExact) {
    constexpr std::uint64_t odd = 0xF000'0000'0000'0001;
    std::vector<std::uint64_t> seen(3);
    std::vector<std::uint64_t> filled(4);
    Job job(argument_kernels());
    job.launch("wide", {1}, out(seen), static_cast<long double>(odd), std::array<std::uint64_t, 2>{odd + 2, 1});
    pool_.submit(std::move(job.fill(out(filled), odd))).get();
    EXPECT_THAT(seen, ElementsAre(odd, odd + 2, 1));
    EXPECT_THAT(filled, Each(odd));
}

TEST_F(Arguments, APointerMayBeNull) {
    const std::vector<float> given{5};
    for (const DeviceDescription& device : pool_.devices()) {
        std::vector<std::vector<float>> results(60, {0});
        std::vector<Job> jobs;  // Enough for their launches to be fused.
        for (std::size_t job = 0; job < results.size(); ++job) {
            const Argument first = job % 2 == 0 ? Argument(nullptr) : Argument(in(given));
            jobs.emplace_back(argument_kernels())
                .device(device.id)
                .launch("optional", {1}, out(results[job]), first, nullptr);
        }
        for (const JobHandle& handle : pool_.submit(std::move(jobs))) handle.get();
        for (std::size_t job = 0; job < results.size(); ++job) EXPECT_EQ(results[job][0], job % 2 == 0 ? -11 : -5);
    }
    EXPECT_THAT(error_of("weigh_one", nullptr), Mentions("given a null pointer"));
    EXPECT_THAT(error_from([] { Job().fill(nullptr, 0); }), Mentions("are buffers"));
}

}  // namespace
}  // namespace pdlb::test
