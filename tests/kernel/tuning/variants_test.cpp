// Runs every form of a kernel that tuning may choose on a real device, and compares its buffers with those of the
// kernel as written. PDLB_TEST_DEVICE names the device, as "gpu" does. PDLB_TEST_SEEDS is how many kernels are
// generated, and PDLB_TEST_FIRST_SEED the seed of the first.

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>
#include <random>

#include "common/scratch.hpp"
#include "device/opencl/cl.hpp"
#include "device/opencl/discovery.hpp"
#include "kernel/analysis/alternating_loops.hpp"
#include "kernel/tuning/kernel_generator.hpp"
#include "kernel/tuning/program_variants.hpp"
#include "kernel/tuning/search_space.hpp"

namespace pdlb::kernel {
namespace {

using namespace test;

/// The bits of the five buffers.
using Buffers = std::array<std::vector<std::uint32_t>, 5>;
constexpr std::size_t float_buffers = 3;
/// `width`, `height`, `passes` and `none`, which follow the buffers.
constexpr std::array integers{45, 11, 5, 0};

std::string setting(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : otherwise;
}

Buffers random_buffers(std::mt19937& random) {
    Buffers buffers;
    for (std::size_t position = 0; position < buffers.size(); ++position) {
        buffers.at(position).resize(range_x * range_y * outputs);
        for (std::uint32_t& bits : buffers.at(position)) {
            bits = std::uint32_t(random());
            // A float gets either sign, and a size from 0.5 to 2.
            if (position < float_buffers) bits = (bits & 0x80FFFFFFU) | 0x3F000000U;
        }
    }
    return buffers;
}

/// Empty if there is none. The sign and the payload of a NaN do not count.
std::string first_difference(const Buffers& expected, const Buffers& found) {
    const auto is_nan = [](std::uint32_t bits) { return std::isnan(std::bit_cast<float>(bits)); };
    for (std::size_t position = 0; position < expected.size(); ++position) {
        for (std::size_t index = 0; index < expected.at(position).size(); ++index) {
            const std::uint32_t one = expected.at(position)[index];
            const std::uint32_t other = found.at(position)[index];
            if (one != other && !(position < float_buffers && is_nan(one) && is_nan(other)))
                return fmt::format("buffer {} has {:#x} at {}, not {:#x}", position, other, index, one);
        }
    }
    return "";
}

std::pair<Extent, Extent> sizes_of(const Variant& variant) {
    return sizes_for(variant, {"k", {{range_x, range_y, 1}, 2}, {{16, 2, 1}, 2}}).value();
}

/// Keeps the names of one text apart from those of the others in a program, which saves compiles.
std::string with_own_names(const std::string& text, std::size_t number) {
    std::string before;
    std::string after;
    for (const char* name :
         {"k", "pdlb_tuned_k", "pdlb_together", "pdlb_alone", "Pair", "scramble", "fetch", "bump", "bump_global"}) {
        before += fmt::format("#define {0} {0}_{1}\n", name, number);
        after += fmt::format("#undef {}\n", name);
    }
    return before + text + "\n" + after;
}

class Variants : public testing::Test {
protected:
    struct Form {
        std::string change;
        Variant variant;
        bool is_allowed = true;
        std::size_t text = 0;  ///< Its number in the program. The kernel as written is the first.
    };

    /// Compares each form of the kernel that is allowed. On a GPU, it also counts the refused ones that do differ.
    void check(const std::string& body, std::uint32_t seed) {
        SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, body));
        const auto source = assemble_program({.parts = {{"k.cl", program_with(body)}}});
        const auto analysis = Analyzer(Home{}).analyze(std::array{source.get()}).front();
        ASSERT_TRUE(analysis->is_proof) << analysis->error;
        const KernelAnalysis& kernel = *analysis->find("k");
        const ProgramVariants variants(source, analysis, {}, device_.info, Home{});
        Constants constants;
        for (const std::size_t position : kernel.tuning.specializable) {
            if (const int value = integers.at(position - Buffers().size()); value != 0)
                constants.emplace_back(position, value);
        }

        std::mt19937 random(seed);
        std::string text = with_own_names(source->text, 0);
        std::vector<Form> forms;
        for (Form form : forms_of(kernel, random)) {
            if (!form.is_allowed && device_.info.kind != DeviceKind::gpu) continue;
            if (form.variant.code != KernelCode{}) {
                const auto changed =
                    variants.source_of(kernel.signature, form.variant.code, constants, ProgramVariants::Effort::any);
                if (!changed) continue;
                form.text = forms.size() + 1;
                text += with_own_names(changed->text, form.text);
            }
            forms.push_back(form);
        }
        const cl::Program program(context_, text);
        try {
            program.build("-w");
        } catch (const cl::BuildError& error) {
            FAIL() << error.getBuildLog().front().second;
        }

        const Buffers inputs = random_buffers(random);
        const Buffers expected = run(program, "k_0", {}, inputs);
        for (const Form& form : forms) {
            const std::string name = form.text == 0 ? "k" : ProgramVariants::name_of(kernel.signature);
            const std::string difference =
                first_difference(expected, run(program, fmt::format("{}_{}", name, form.text), form.variant, inputs));
            ++counts_[form.change + (form.is_allowed      ? ""
                                     : difference.empty() ? ", refused but equal"
                                                          : ", refused and different")];
            EXPECT_TRUE(!form.is_allowed || difference.empty()) << fmt::format(
                "{}: {}", fmt::join(describe(form.variant, constants, kernel.signature, 2), "; "), difference);
        }
    }

    bool is_nvidia() const { return device_.info.platform.starts_with("NVIDIA"); }

    void TearDown() override {
        for (const auto& [change, count] : counts_) fmt::print("{}: {}: {}\n", device_.info.name, change, count);
    }

    const device::FoundDevice device_ =
        device::select_devices(device::discover_devices(), {setting("PDLB_TEST_DEVICE", "cpu")}).front();
    const cl::Context context_{cl::Device(device_.handle)};
    std::map<std::string, unsigned> counts_;  // Of the forms that ran, by their change.

private:
    std::vector<Form> forms_of(const KernelAnalysis& kernel, std::mt19937& random) const {
        const Freedom freedom = freedom_of(kernel, device_.info);
        const auto one_of = [&](std::vector<unsigned> choices) { return choices[random() % choices.size()]; };
        const auto coarsened = [&](unsigned axis, unsigned factor) {
            const KernelCode code{true, freedom.specializes && random() % 2 == 0, axis, factor};
            return Form{"coarsened", {code, {one_of({1, 2, 6}), 1, 1}}, freedom.coarsens};
        };
        return {{"restrict", {{.restricts = true}}, freedom.restricts},
                {"constants",
                 {{.restricts = freedom.restricts && random() % 2 == 0, .specializes = true}},
                 freedom.specializes},
                coarsened(0, one_of({2, 4, 8})),
                coarsened(1, one_of({2, 3, 4})),
                {"unrolled",
                 {{.restricts = true, .unrolls = true}},
                 freedom.restricts && !kernel.tuning.short_loops.empty()},
                {"work-group", {{}, {one_of({1, 3, 48}), one_of({1, 3, 4}), 1}}, freedom.regroups}};
    }

    Buffers run(const cl::Program& program, const std::string& name, const Variant& variant, Buffers buffers) const {
        cl::Kernel kernel(program, name.c_str());
        std::vector<cl::Buffer> memory;
        cl_uint position = 0;
        for (std::vector<std::uint32_t>& bits : buffers)
            kernel.setArg(position++, memory.emplace_back(queue_, bits.begin(), bits.end(), false));
        for (const int value : integers) kernel.setArg(position++, value);
        kernel.setArg(position, 0.7F);
        const auto [global, local] = sizes_of(variant);
        queue_.enqueueNDRangeKernel(kernel, {}, {global.sizes[0], global.sizes[1]}, {local.sizes[0], local.sizes[1]});
        for (std::size_t each = 0; each < buffers.size(); ++each)
            cl::copy(queue_, memory[each], buffers.at(each).begin(), buffers.at(each).end());
        return buffers;
    }

    const cl::CommandQueue queue_{context_, cl::Device(device_.handle)};
};

TEST(ProgramVariants, AreMarkedOnlyIfALoopMayWriteToTwoArraysByTurns) {
    for (const auto& [pass, is_marked] : {std::pair{"if (n % 2) a[i] = b[i] + 1; else b[i] = a[i] + 1;", true},
                                          std::pair{"a[i] += n; if (n % 2) b[i] += a[i];", false}}) {
        const std::string text = fmt::format(
            "kernel void k(global int* a, global int* b, int n) {{ int i = get_global_id(0); while (n--) {{ {} }} }}",
            pass);
        const auto source = assemble_program({.parts = {{"k.cl", text}}});
        const auto analysis = Analyzer(Home{}).analyze(std::array{source.get()}).front();
        const ProgramVariants variants(with_text(*source, analysis->text.value_or(text)), analysis, {}, {}, Home{});
        for (const unsigned factor : {1U, 4U}) {
            const auto form = variants.source_of(analysis->find("k")->signature, {.restricts = true, .factor = factor},
                                                 {}, ProgramVariants::Effort::any);
            ASSERT_NE(form, nullptr) << pass;
            EXPECT_EQ(form->text.find(alternating_loops_mark) != std::string::npos, is_marked) << form->text;
        }
    }
}

TEST(Freedom, FollowsWhatIsKnownOfEachCompiler) {
    const std::array<DeviceInfo, 3> devices{{{.kind = DeviceKind::gpu, .platform = "NVIDIA CUDA"},
                                             {.platform = std::string(pocl_platform)},
                                             {.kind = DeviceKind::gpu, .platform = "Another"}}};
    constexpr Freedom all{true, true, true, true};
    constexpr Freedom regroups{.regroups = true};
    constexpr Freedom specializes{.specializes = true};
    constexpr Freedom recompiles{.restricts = true, .specializes = true};
    const std::vector<std::pair<std::string, std::array<Freedom, 3>>> cases{
        {"counts[me] = keys[width];", {all, all, all}},
        {"out[me] = in[width] + scale;", {all, all, regroups}},
        {"sums[me] *= scale; sums[me] += in[width];", {regroups, all, regroups}},
        {"out[me] = sin(in[width]);", {all, {}, regroups}},
        {"out[me] = scale / (width + 1);", {regroups, {}, regroups}},
        {"counts[me] = get_local_id(0) + width;", {recompiles, {}, recompiles}},
        {"barrier(CLK_GLOBAL_MEM_FENCE); counts[me] = keys[width];", {specializes, {}, specializes}},
        {"atomic_inc(counts + width);", {}}};
    for (const auto& [body, expected] : cases) {
        const auto source = assemble_program({.parts = {{"k.cl", program_with(body)}}});
        const auto analysis = Analyzer(Home{}).analyze(std::array{source.get()}).front();
        for (std::size_t each = 0; each < devices.size(); ++each)
            EXPECT_EQ(freedom_of(analysis->kernels.at(0), devices.at(each)), expected.at(each))
                << body << " on " << devices.at(each).platform;
    }
}

TEST_F(Variants, OfGeneratedKernelsKeepEveryBit) {
    const auto first = std::uint32_t(std::stoul(setting("PDLB_TEST_FIRST_SEED", "0")));
    const auto seeds = std::uint32_t(std::stoul(setting("PDLB_TEST_SEEDS", "9")));
    for (std::uint32_t seed = first; seed < first + seeds; ++seed) check(generate_body(seed), seed);
    EXPECT_GE(counts_["restrict"], seeds / 3);
    EXPECT_GE(counts_["constants"], seeds / 3);
    EXPECT_GE(counts_["coarsened"], seeds / 2);
}

TEST_F(Variants, OfAwkwardDeclarationsAndBranchesKeepEveryBit) {
    check(R"(if (in[me] - fabs(in[me])) return;
             uint* own = (private uint[]){1, 2};
             own[1] += keys[me];
             if (own[1] & 1) ((global float4*)out)[me] = (float4)(scale);
             uint step = passes;
             { uint mine = me + step, step = 3; counts[me] = mine * step + own[1]; })",
          0);
    EXPECT_EQ(counts_["coarsened"], 2);
}

TEST_F(Variants, TheFirstFormAddsNoWarning) {
    const auto source = assemble_program({.parts = {{"k.cl", R"(
        kernel void k(global int* a, global int* b, local int* c) { for (int j = 0; j < 9; ++j) a[j] += b[j]; })"}}});
    const ProgramVariants variants(source, Analyzer(Home{}).analyze(std::array{source.get()}).front(), {},
                                   {.kind = DeviceKind::gpu}, Home{});
    EXPECT_THAT(variants.first()->text, Mentions("restrict"));
    EXPECT_NO_THROW(cl::Program(context_, variants.first()->text).build("-Werror"));
}

TEST_F(Variants, OfNestedSumsKeepEveryBit) {
    check(R"(for (int i = 0; i < passes; ++i) {
                 sums[me] += in[i];
                 for (int j = 0; j < i; ++j) { sums[me] += in[j] * in[me]; counts[me] += keys[j]; }
                 out[me * 8 + i] = sums[me];
             }
             for (int i = 0; i < none; ++i) counts[me + 100000000] += 1;)",
          0);
    EXPECT_EQ(counts_["unrolled"], 1);
    EXPECT_EQ(counts_["coarsened"], 2);
}

// Each has a product that is the same for all work-items, which a coarsened kernel computes once.
TEST_F(Variants, OfBuiltInFunctionsKeepEveryBit) {
    check(R"(const float3 shared = (float3)(scale, in[0], in[1]), own = (float3)(scale, in[x], in[me]);
             out[me * 8] = mad(scale, in[0], in[me]);
             out[me * 8 + 1] = mix(in[me], in[0], scale);
             out[me * 8 + 2] = dot(shared, own);
             out[me * 8 + 3] = cross(shared, own).y;
             out[me * 8 + 4] = length(own);
             out[me * 8 + 5] = hypot(scale, in[me]);
             out[me * 8 + 6] = pow(scale, in[me]);
             out[me * 8 + 7] = smoothstep(-scale, scale, in[me]);)",
          0);
    EXPECT_EQ(counts_["coarsened"], is_nvidia() ? 2 : 0);
}

TEST_F(Variants, OfTheLargerOfTwoZerosKeepEveryBit) {
    check(R"(for (int i = 0; i < 2; ++i) {
                 out[me * 8 + i] = fmax(in[me + i] * 0.0f, in[me + 1 - i] * 0.0f);
                 out[me * 8 + i + 2] = min(in[me + i] * 0.0f, in[me + 1 - i] * 0.0f);
             }
             for (int i = 0; i < width; ++i) sums[me] = fmin(in[me + i] * 0.0f, sums[me] * 0.0f);)",
          0);
    EXPECT_EQ(counts_["coarsened"], 2);
}

TEST_F(Variants, OfConversionsOutsideTheRangeOfTheirTypesKeepEveryBit) {
    check("((global uchar*)counts)[me] = in[me] * 1000;", 0);
    EXPECT_EQ(counts_["coarsened"], 0);
    check("for (int i = 0; i < passes; ++i) { keys[me] = in[me + i] * 3e9f; counts[me] += keys[me]; }", 0);
    EXPECT_EQ(counts_["coarsened"], is_nvidia() ? 2 : 0);
}

}  // namespace
}  // namespace pdlb::kernel
