// A generated kernel must give the same bytes however it is run. The reference is the driver's own reading of the
// source, with no analysis.

#include <fmt/core.h>

#include <numeric>
#include <random>

#include "common/scratch.hpp"
#include "runtime/local_executor.hpp"

namespace pdlb::test {
namespace {

constexpr std::size_t items = 1024;

struct GeneratedKernel {
    std::string text;
    Launch launch;
    bool has_struct = false;
};

class KernelGenerator {
public:
    explicit KernelGenerator(unsigned seed) : random_(seed), seed_(seed) {}

    GeneratedKernel generate() {
        const bool is_made_by_macro = seed_ % 4 == 3;
        const bool has_rows = pick(2) == 0;
        GeneratedKernel kernel{.launch = {"k"}, .has_struct = !is_made_by_macro && seed_ % 2 == 0};
        kernel.launch.global = has_rows ? Extent{{32, items / 32, 1}, 2} : Extent{{items, 1, 1}, 1};
        if (pick(2) == 0) kernel.launch.local = has_rows ? Extent{{16, 4, 1}, 2} : Extent{{64, 1, 1}, 1};

        kernel.text = fmt::format(
            "typedef struct {{ char tag; int scale; short more[3]; }} Options;\n"
            "#if {}\ntypedef ulong word;\n#define MIX(v) ((v) * 31 + 7)\n"
            "#elif {}\ntypedef uint word;\n#define MIX(v) ((v) * 17 + 3)\n"
            "#else\ntypedef ushort word;\n#define MIX(v) ((v) * 5 + 1)\n#endif\n",
            condition(), condition());
        const std::string head =
            fmt::format("kernel void k(global const int* {} in, global int* out, local int* room, {})",
                        pick(2) == 0 ? "const restrict" : "", kernel.has_struct ? "Options options" : "int scale");
        kernel.text += is_made_by_macro ? fmt::format("#define BEGIN {} {{\nBEGIN\n", head) : head + "\n{\n";
        kernel.text += fmt::format(
            "size_t i = {} + get_global_id(1) * get_global_size(0);\n"
            "size_t at = get_local_id(0) + get_local_id(1) * get_local_size(0);\n"
            "size_t last = get_local_size(0) * get_local_size(1) - 1;\n"
            "word v = in[i] * {};\n",
            pick(2) == 0 ? "get_global_id(0)" : "get_group_id(0) * get_local_size(0) + get_local_id(0)",
            kernel.has_struct ? "options.scale + options.tag + options.more[2]" : "scale");
        for (unsigned step = 0; step < 4; ++step) {
            kernel.text += fmt::format("#if {}\n{}\n#else\n{}\n#endif\n", condition(),
                                       statement(step, !is_made_by_macro), statement(step, !is_made_by_macro));
        }
        kernel.text += "out[i] = v % 1000003;\n}\n";
        return kernel;
    }

private:
    std::size_t pick(std::size_t count) { return random_() % count; }

    std::string condition() {
        constexpr std::array tests{"defined(cl_khr_fp16)",        "defined(cl_khr_fp64)",
                                   "defined(cl_intel_subgroups)", "__OPENCL_C_VERSION__ >= 200",
                                   "__OPENCL_VERSION__ < 300",    "POCL_DEVICE_ADDRESS_BITS == 64",
                                   "defined __NV_CL_C_VERSION",   "defined(__SPIR__)"};
        return fmt::format("{}({})", pick(2) == 0 ? "!" : "", tests.at(pick(tests.size())));
    }

    std::string statement(unsigned step, bool may_declare_arrays) {
        constexpr std::array terms{"get_group_id(0)",    "get_group_id(1)",      "get_num_groups(0)",
                                   "get_num_groups(1)",  "get_num_groups(2)",    "get_global_size(1)",
                                   "get_global_size(2)", "get_global_offset(0)", "get_global_offset(1)",
                                   "get_work_dim()",     "get_global_id(2)",     "__OPENCL_C_VERSION__"};
        const auto exchange = [](const std::string& array) {
            return fmt::format(
                "{0}[at] = v % 9973; barrier(CLK_LOCAL_MEM_FENCE); v = MIX(v) + {0}[last - at]; "
                "barrier(CLK_LOCAL_MEM_FENCE);",
                array);
        };
        const std::size_t kind = pick(5);
        if (kind == 0 && may_declare_arrays)
            return fmt::format("local int own{0}[256]; {1}", step, exchange(fmt::format("own{}", step)));
        if (kind == 1) return exchange("room");
        return fmt::format("v = MIX(v) + {} + 3 * {};", terms.at(pick(terms.size())), terms.at(pick(terms.size())));
    }

    std::mt19937 random_;
    unsigned seed_;
};

class Differential : public testing::TestWithParam<unsigned> {
protected:
    Differential() { std::iota(input_.begin(), input_.end(), 1); }

    /// On the last device, which has a GPU's data path if any has.
    static runtime::LocalExecutor executor_with(std::optional<std::size_t> memory_bytes = std::nullopt) {
        return runtime::LocalExecutor({.devices = {runtime::LocalExecutor::list_devices().back().id},
                                       .memory_bytes = memory_bytes,
                                       .learn = false,
                                       .keep_history = false,
                                       .warn = [](const std::string&) {}});
    }

    runtime::Submission job_for(std::vector<int>& output, int scale) {
        struct Options {
            char tag;
            int scale;
            std::array<short, 3> more;
        };
        const Options options{5, scale, {0, 0, 11}};
        const auto bytes = std::as_bytes(std::span(&options, 1));
        Launch launch = kernel_.launch;
        launch.arguments = {BufferArgument{0}, BufferArgument{1}, LocalArgument{256 * sizeof(int)},
                            kernel_.has_struct ? Argument(BytesArgument{{bytes.begin(), bytes.end()}})
                                               : NumberArgument{{Number(scale)}}};
        output.assign(items, -1);
        const auto buffer = [](const char* name, std::vector<int>& numbers, bool is_output) {
            return BufferSpec{name, DataType{Scalar::i32}, items * sizeof(int),
                              Borrowed{reinterpret_cast<std::byte*>(numbers.data()), !is_output, is_output},
                              !is_output};
        };
        return {{.program = program_,
                 .buffers = {buffer("in", input_, false), buffer("out", output, true)},
                 .steps = {launch}}};
    }

    std::vector<int> run_alone(runtime::LocalExecutor& executor, int scale) {
        std::vector<int> output;
        EXPECT_EQ(executor.submit({job_for(output, scale)}).front()->wait().error, "");
        return output;
    }

    std::vector<int> run_in_parts(runtime::LocalExecutor& executor, std::vector<std::string> forced_devices) {
        std::vector<int> output;
        runtime::Submission submission = job_for(output, 1);
        const std::size_t share = (kernel_.launch.global.dimensions == 2 ? 32 : 1) * sizeof(int);
        submission.job.split = std::make_shared<Split>(Split{{}, {{0, share}, {1, share}}, std::move(forced_devices)});
        const auto handle = executor.submit({submission}).front();
        EXPECT_EQ(handle->wait().error, "");
        EXPECT_GT(handle->wait().parts.size(), 1);
        return output;
    }

    /// No job waits for the wrapper's program, so the waves go on until it is built.
    void expect_fused_jobs_give(runtime::LocalExecutor& executor, const std::vector<std::vector<int>>& by_scale) {
        std::vector<std::vector<int>> outputs(300);
        for (int wave = 0; wave < 5000; ++wave) {
            std::vector<runtime::Submission> jobs;
            jobs.reserve(outputs.size());
            for (auto& output : outputs) jobs.push_back(job_for(output, int(jobs.size() % by_scale.size())));
            bool has_fused = false;
            for (const auto& handle : executor.submit(std::move(jobs)))
                has_fused = handle->wait().timing.fused || has_fused;
            for (std::size_t job = 0; job < outputs.size(); ++job)
                ASSERT_EQ(outputs[job], by_scale[job % by_scale.size()]) << "job " << job;
            if (has_fused) return;
        }
        FAIL() << "the launches were never merged";
    }

    const test::ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", runtime::LocalExecutor::list_devices().back().id};
    const GeneratedKernel kernel_ = KernelGenerator(GetParam()).generate();
    const std::shared_ptr<const ProgramSource> program_ = assemble_program({.parts = {{"k.cl", kernel_.text}}});
    std::vector<int> input_ = std::vector<int>(items);
};

TEST_P(Differential, AKernelGivesTheSameBytesAloneFusedSplitAndWithinAMemoryLimit) {
    SCOPED_TRACE(kernel_.text);
    std::vector<std::vector<int>> by_scale;
    {
        const test::Scratch empty;
        const test::ScopedVariable no_cache("PDLB_HOME", empty.path());
        const test::ScopedVariable no_analysis("PDLB_FEATURES", empty / "missing");
        runtime::LocalExecutor executor = executor_with();
        for (const int scale : {0, 1, 2}) by_scale.push_back(run_alone(executor, scale));
    }
    ASSERT_THAT(by_scale[1], testing::Not(testing::Contains(-1)));
    ASSERT_NE(by_scale[1], by_scale[2]);

    runtime::LocalExecutor executor = executor_with();
    EXPECT_EQ(run_alone(executor, 1), by_scale[1]);
    EXPECT_EQ(run_in_parts(executor, {"gpu", "gpu"}), by_scale[1]);
    if (!kernel_.has_struct || executor.devices().front().platform != "rusticl")
        expect_fused_jobs_give(executor, by_scale);
    runtime::LocalExecutor limited = executor_with(items * sizeof(int) * 3 / 2);
    EXPECT_EQ(run_in_parts(limited, {}), by_scale[1]);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Differential, testing::Range(0U, 8U));

}  // namespace
}  // namespace pdlb::test
