#include <fmt/core.h>

#include <random>

#include "analyzed.hpp"
#include "kernel/analysis/bounds_prover.hpp"
#include "kernel/analysis/program_guards.hpp"

namespace pdlb::test {
namespace {

std::string with_head(const std::string& body) {
    return "typedef struct { char tag; int count; } Sizes;\n"
           "int at(int x, int y, int width) { return y * width + x; }\n"
           "kernel void k(global float* a, global const int* index, int n, Sizes sizes) {\n"
           "int id = get_global_id(0); int lid = get_local_id(0);\n" +
           body + "\n}";
}

/// For 128 work-items in groups of 32, where `n` and `sizes.count` are 100.
std::vector<kernel::SiteId> unproven(const kernel::BoundsModel& model, const KernelSignature& signature,
                                     std::size_t elements) {
    const JobSpec job{.buffers = {{.bytes = 4 * elements}, {.bytes = 512}}};
    const std::array sizes{-1, 100};
    const auto bytes = std::as_bytes(std::span(sizes));
    const Launch launch{
        "k",
        extent({128}),
        extent({32}),
        {},
        {BufferArgument{0}, BufferArgument{1}, NumberArgument{{100}}, BytesArgument{{bytes.begin(), bytes.end()}}}};
    kernel::BoundsProver prover(model);
    const std::span<const kernel::SiteId> sites = prover.unproven_sites({launch, launch.local, signature, job});
    return {sites.begin(), sites.end()};
}

bool is_proven(const kernel::KernelAnalysis& kernel, std::size_t elements) {
    return kernel.bounds && unproven(*kernel.bounds, kernel.signature, elements).empty();
}

TEST(Bounds, AreProvenForTheSmallestBufferThatIsEnoughAndForNoSmallerOne) {
    const std::vector<std::pair<std::string, std::size_t>> cases{
        {"a[id] = 1;", 128},
        {"if (id < n) a[id] = 1;", 100},
        {"if (id >= n || lid < 0) return; a[id] = 1;", 100},
        {"if (id < sizes.count) a[id] = 1;", 100},
        {"int i = at(id, 2, n); if (id < n) a[i] = 1;", 300},
        {"bool inside = id > 0 && id < n - 1; if (inside) a[id] = a[id - 1] + a[id + 1];", 100},
        {"if (id + 3 < n) a[id] = 1;", 97},
        {"for (int s = 0; s < n; s += 32) if (s + lid < n) a[2 * n + s + lid] = 1;", 300},
        {"int row = id / n; a[row * 1000 + (id - row * n)] = 1;", 1100},
        {"a[id - id % 10 + 9] = 1;", 130},
        {"int gap = n - 92; a[2 * id - (id & (gap - 1)) + gap] = 1;", 256},
        {"a[get_global_id(0) - lid + 31] = 1;", 128},
        {"if (id != 0 && id != 127) a[id - 1] = a[id + 1];", 128},
        {"a[id > 0 ? id - 1 : 0] = 1;", 127},
        {"a[clamp(id - 2, 0, n - 1)] = a[min(id, 5)];", 100},
        {"a[get_group_id(0) * get_local_size(0) + lid] = 1;", 128},
        {"for (int i = id; i < n; i += get_global_size(0)) for (int j = i; j >= 0; --j) a[mad24(i, n, j)] = 1;", 10000},
        {"for (uint s = 16; s > 0; s >>= 1) if (lid < s) a[lid] += a[lid + s];", 32},
        {"for (int i = 0; i < n; i += 2) { *a = 1; a += 2 * n; ++a; }", 9850},
        {"int k = 500; for (uint i = n; i > 0; --i, k -= 5) a[k + lid] = 1;", 532},
        {"int i = 0; do { a[i] = 1; } while (++i < n);", 100},
        {"int side = 0; for (int i = 0; i < n; ++i) { a[side] = 1; side = 1 - side; }", 2},
        {"int ring = 0; for (int i = 0; i < n; ++i) { a[ring] = 1; ring = (ring + 1) % 7; }", 7},
        {"int i = index[id]; if (i >= 0 && i < n) a[i] = 1;", 100},
        {"a[(uint)index[id] % n] = a[index[id] & 15];", 100},
        {"a[id ^ 64] = 1;", 128},
        {"vstore3(vload3(id, a), id, a);", 384},
        {"((global float4*)a)[id].x = 1;", 512},
        {"atomic_inc((global int*)a + id);", 128},
        {"local float t[8]; async_work_group_strided_copy(t, a, 8, n, 0);", 701},
        {"float p[100]; for (int i = 0; i < n; ++i) p[i] = i; a[0] = p[lid];", 1},
        {"if (n > 100) a[1000] = 1; a[0] = 1;", 1}};
    for (const auto& [body, elements] : cases) {
        const kernel::KernelAnalysis kernel = analyzed(with_head(body));
        EXPECT_TRUE(is_proven(kernel, elements)) << body;
        EXPECT_FALSE(is_proven(kernel, elements - 1)) << body;
    }
}

TEST(Bounds, AreNotProvenForALaunchThatMayStray) {
    for (const char* body : {"a[index[id]] = 1;",
                             "if (index[id] < n) a[index[id]] = 1;",
                             "int i = index[id]; if (i < n) a[i] = 1;",
                             "a[index[id] % n] = 1;",
                             "a[id - 1] = 1;",
                             "a[(uint)id - 1] = 1;",
                             "a[(char)(id + 1)] = 1;",
                             "a[(id << 30) >> 30] = 1;",
                             "a[abs(index[id]) / -5] = 1;",
                             "if (id > 0 || n > 5) a[id - 1] = 1;",
                             "int i = id; if (i < n) { i -= lid + 1; a[i] = 1; }",
                             "for (uint i = n; i >= 0; --i) a[i] = 1;",
                             "for (int i = 0; index[lid]; ++i) a[i] = 1;",
                             "int i = 0; while (i < n) ++i; a[n - 1 - i] = 1;",
                             "int x = a[0] > 0 ? 0 : -5, y = a[1] > 0 ? 0 : -5; if (x == 0) a[y] = 1;",
                             "sizes.count = index[0]; int* p = &sizes.count; a[p[lid / 64]] = 1;",
                             "a[sizes.tag] = 1;",
                             "float p[4]; struct { float* data; } view = {p}; view.data[4] = 1; a[0] = p[0];",
                             "float p[4]; Sizes own = {0, 4}; p[own.count] = 1; a[0] = p[0];",
                             "a[id - 2 * (id % 10)] = 1;",
                             "a[id - id / 7 * 8] = 1;",
                             "a[id - (lid & 7) - 1] = 1;",
                             "a[get_global_id(1) - lid] = 1;",
                             "for (int i = 0; i < n; ++i) { *a = 1; a += index[id]; }",
                             "for (uchar i = 0; i < 300; ++i) *a++ = 1;",
                             "for (int i = 0; i < n; i += index[id] > 0) *a++ = 1;",
                             "for (int i = 0; i != 5; i += 2) *a++ = 1;",
                             "*(global float*)((size_t)a + 4) = 1;",
                             "float p[99]; for (int i = 0; i < n; ++i) p[i] = i; a[0] = p[lid];",
                             "float p[4]; p[4] = 1; a[0] = p[0];",
                             "local float t[31]; t[lid] = 1; a[0] = t[0];",
                             "sincos(1.0f, a - 1);"}) {
        EXPECT_FALSE(is_proven(analyzed(with_head(body)), 1'000'000)) << body;
    }
}

TEST(Bounds, AProofDoesNotDependOnTheLaunchesBeforeIt) {
    const kernel::KernelAnalysis kernel = analyzed(
        "kernel void k(global float* a, int n) { for (int i = n; i < n + 3; ++i) a[get_global_id(0) + i] = 1; }");
    kernel::BoundsProver prover(kernel.bounds.value());
    std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
    int n = 0;
    for (int step = 0; step < 5000; ++step) {
        n = step % 500 == 0 ? -5 : n + int(random() % 4) - 1;
        const JobSpec job{.buffers = {{.bytes = std::size_t(step / 1000 % 2 == 0 ? 800 : 1200)}}};
        const Launch launch{
            "k", extent({std::size_t(8 + step / 300)}), {}, {}, {BufferArgument{0}, NumberArgument{{Number(n)}}}};
        const bool fits = n >= 0 && 4 * (launch.global.sizes[0] + std::size_t(n) + 2) <= job.buffers[0].bytes;
        ASSERT_EQ(prover.unproven_sites({launch, {}, kernel.signature, job}).empty(), fits) << step;
    }
}

TEST(Bounds, OnlyTheUnprovenAccessesOfAKernelAreChecked) {
    const auto source = assemble_program({.parts = {{"k.cl", with_head("float x = a[id];\n"
                                                                       "x += a[index[id]];\n"
                                                                       "int i = id; while (i >= n) i -= 7;\n"
                                                                       "a[i] = x;")}}});
    const auto analysis = kernel::Analyzer(Home{}).analyze(std::array{source.get()}).front();
    kernel::ProgramGuards guards(source, analysis, true, {}, Home{});
    const kernel::GuardedKernel& guarded = guards.guarded("k");
    ASSERT_EQ(guarded.sites.size(), 4);
    ASSERT_TRUE(guarded.bounds);
    const auto places = [&](std::size_t elements) {
        std::vector<std::string> all;
        for (const kernel::SiteId site : unproven(guarded.bounds.value(), analysis->kernels[0].signature, elements))
            all.push_back(guarded.sites[site].place);
        return all;
    };
    EXPECT_THAT(places(128), testing::ElementsAre("k.cl:6"));
    // The loop ends early in a work-item that has strayed, so its condition does not bound `i`.
    EXPECT_THAT(places(127), testing::ElementsAre("k.cl:5", "k.cl:6", "k.cl:8"));

    const auto count_checks = [&](kernel::SiteId site) {
        const std::vector<bool> checks = guards.variant_for("k", std::array{site}).checks;
        return std::count(checks.begin(), checks.end(), true);
    };
    EXPECT_THAT((std::array{count_checks(1), count_checks(1), count_checks(0), count_checks(3)}),
                testing::ElementsAre(1, 1, 2, 4));
}

}  // namespace
}  // namespace pdlb::test
