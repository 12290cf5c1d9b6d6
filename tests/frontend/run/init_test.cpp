#include <gmock/gmock.h>

#include <cstring>

#include "frontend/run/run_folder.hpp"

namespace pdlb::test {
namespace {

class Starting : public RunFolder {
protected:
    /// What --init prints for these kernels.
    RunResult print(const std::string& code, Arguments arguments = {}) {
        folder.write("src/k.cl", code);
        arguments.insert(arguments.end(), {"--init", "src/k.cl"});
        job_file = "-";
        return run(arguments);
    }

    RunResult run_text(const std::string& text) {
        folder.write(job_file = "jobs.json", text);
        return run();
    }

    static nlohmann::json parse(const std::string& text) { return nlohmann::json::parse(text, nullptr, true, true); }

    static std::string line_with(const std::string& text, const std::string& part) {
        const std::size_t at = text.find(part);
        return at == std::string::npos ? "" : text.substr(at, text.find('\n', at) - at);
    }

    template <class T>
    T last_of(const std::string& file) {
        const std::string bytes = folder.read(file);
        T value{};
        std::memcpy(&value, &bytes.at(bytes.size() - sizeof value), sizeof value);
        return value;
    }
};

TEST_F(Starting, EveryKindOfArgumentRunsAsItIs) {
    folder.write("my {kernels}.cl", R"(
        typedef struct { char tag; struct { float plus; long times; } line; short count; } Settings;
        typedef struct { float mass; int kind; } Body;
        kernel void bodies(global const Body* all, Settings s, global long* out, int2 size, float n) {
            if (get_global_id(0) < s.count) out[get_global_id(0)] = all[get_global_id(0)].kind + s.tag + 10 * s.line.plus +
                                                                    100 * s.line.times + 1000 * size.y * n;
        }
        __attribute__((reqd_work_group_size(6, 2, 1)))
        kernel void tiles(read_only image2d_t from, sampler_t near, local float2* tile, global uchar* to) {
            tile[get_local_id(1) * 7 + get_local_id(0)] = read_imagef(from, near, (int2)(0, 0)).xy;
            barrier(CLK_LOCAL_MEM_FENCE);
            to[get_global_id(1) * get_global_size(0) + get_global_id(0)] = tile[12].x < 2 ? 7 : 0;
        }
        kernel void volume(read_only image3d_t from) {})");
    job_file = "work/jobs.json";
    ASSERT_EQ(run({"--init", "my {kernels}.cl"}).status, 0);
    const std::string text = folder.read(job_file);
    const auto jobs = parse(text)["jobs"];
    EXPECT_THAT(text, Mentions("Left out: kernel 'volume' takes an image3d_t"));
    EXPECT_THAT(line_with(text, R"("all":)"), Mentions("// guess", "float mass at 0, int kind at 4"));
    EXPECT_EQ(jobs[0]["params"]["s_count"], "n_");
    EXPECT_EQ(jobs[1]["global"].dump(), R"x(["roundup(n, 6)","n"])x");
    EXPECT_EQ(jobs[1]["args"][2].dump(), R"({"local":"13 * 8"})");
    const RunResult result = run();
    EXPECT_EQ(result.all_but("done"), "");
    EXPECT_THAT(result.err, testing::Not(Mentions("outside")));
    EXPECT_EQ(last_of<std::int64_t>("work/results/bodies-out.npy"), 111 + 1000 * 1024);
    EXPECT_THAT(run({"--init", "k.cl"}).err, Mentions("exists already"));
}

TEST_F(Starting, ShapesFollowTheIndicesAndGrowWithTheProblem) {
    const RunResult printed = print(R"(
        kernel void k(global const float* wide, global const float* halo, global const float* square, constant float* taps,
                      global const int* where, global const float* table, global float* sums, int limit) {
            local float part[32];
            const int i = get_global_id(0);
            float sum = wide[3 * i + 2] + halo[i + 2] + taps[4] + table[where[i]];
            for (int j = 0; j < limit; ++j) sum += square[i * limit + j];
            part[get_local_id(0)] = sum;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) sums[get_group_id(0)] = part[31];
        })");
    const auto job = parse(printed.out)["jobs"][0];
    for (const auto& [name, shape] : std::map<std::string, std::string>{{"wide", R"(["3 * n"])"},
                                                                        {"halo", R"(["n + 2"])"},
                                                                        {"square", R"(["n","n"])"},
                                                                        {"taps", "[5]"},
                                                                        {"table", R"(["n"])"},
                                                                        {"sums", R"x(["ceil(n / 32)"])x"}})
        EXPECT_EQ(job["buffers"][name]["shape"].dump(), shape) << name;
    EXPECT_EQ(job["local"].dump(), "[32]");
    EXPECT_THAT(line_with(printed.out, R"("table":)"), Mentions("guess", "the shape"));
    EXPECT_THAT(line_with(printed.out, R"("wide":)"), testing::Not(Mentions("the shape")));
}

TEST_F(Starting, ANumberIsChosenToKeepIndicesInBoundsOrElseTheDoubtIsMarked) {
    const RunResult printed = print(R"(
        kernel void back(global float* a, int k) { a[get_global_id(0) + k - 2] = 1; }
        kernel void before(global float* a) { a[(int)get_global_id(0) - 1] = 1; }
        kernel void waits(volatile global int* a) { while (a[0] == 0) {} }
        kernel void enlarges(write_only image2d_t to) { write_imagef(to, (int2)(2 * get_global_id(0) + 1, get_global_id(1)), 1); })");
    const auto jobs = parse(printed.out)["jobs"];
    EXPECT_EQ(jobs[0]["params"]["k"], 2);
    EXPECT_FALSE(jobs[0].contains("timeout"));
    EXPECT_THAT(line_with(printed.out, "results/before-a.npy"), Mentions("may reach before its start"));
    EXPECT_TRUE(jobs[2].contains("timeout"));
    EXPECT_EQ(jobs[3]["buffers"]["to"]["shape"].dump(), R"(["2 * n","2 * n"])");
}

TEST_F(Starting, MacrosAndHeadersThatTheSourceLacksAreGuessed) {
    folder.write("include/common.h", "#define TWO 2\n");
    const RunResult printed = print(R"(#include "common.h"
        #ifndef TILE
        #error "define TILE"
        #endif
        #if PRECISION == 64
        typedef double real;
        #elif PRECISION == 32
        typedef float real;
        #endif
        kernel void k(global const PIXEL* in, global real* out) {
            real copies[TILE];
            for (int i = 0; i < TILE; ++i) copies[i] = in[get_global_id(0)].w * 0 + TWO * SCALE;
            out[get_global_id(0)] = copies[TILE - 1];
        })");
    ASSERT_EQ(printed.status, 0) << printed.err;
    EXPECT_EQ(parse(printed.out)["params"].dump(),
              R"({"PIXEL":{"text":"float4"},"PRECISION":32,"SCALE":16,"TILE":16})");
    EXPECT_THAT(line_with(printed.out, R"("TILE":)"), Mentions("// guess", "#error at src/k.cl:3"));
    EXPECT_THAT(line_with(printed.out, R"("SCALE":)"), Mentions("// guess", "src/k.cl:12"));
    EXPECT_THAT(line_with(printed.out, "guess: src/k.cl:1 "), Mentions("includes common.h"));
    EXPECT_EQ(run_text(printed.out).all_but("done"), "");
    EXPECT_EQ(last_of<float>("results/k-out.npy"), 32);
}

TEST_F(Starting, TheUsersOwnMacrosAndFoldersAreNoGuesses) {
    folder.write("a/h.h", "#define OPERATE OP\n");
    folder.write("b/h.h", "#error wrong header\n");
    const std::string code = "#include \"h.h\"\nkernel void k(global T* a) { a[0] = OPERATE(a[0], factor); }";
    EXPECT_THAT(print(code).err, Mentions("'h.h' file not found", "-I DIR"));
    const RunResult printed = print(code, {"-I", "a", "-DT=short", "-D", "OP=mul24", "-D", "factor=010"});
    ASSERT_EQ(printed.status, 0) << printed.err;
    EXPECT_EQ(line_with(printed.out, R"("factor":)"), R"("factor": {"text": "010"})");
    EXPECT_EQ(parse(printed.out)["jobs"][0]["buffers"]["a"]["type"], "short");
    EXPECT_THAT(print(code, {"-D", "a b=1"}).err, Mentions("-D a b=1", "TILE=16"));
    EXPECT_THAT(print(code, {"-I", "nowhere"}).err, Mentions("no such folder"));
    EXPECT_THAT(run({"-D", "T=int"}).err, Mentions("--init"));
}

TEST_F(Starting, ACommentOrRepeatedUseMarksAMacro) {
    const RunResult printed = print("// #define tile 24\nkernel void k(global int* a) { a[tile] = a[span] + span; }");
    EXPECT_EQ(parse(printed.out)["params"].dump(), R"({"span":16,"tile":24})");
}

TEST_F(Starting, AKernelThatWaitsForOtherGroupsGetsOne) {
    const RunResult printed = print(R"(kernel void k(volatile global int* arrived) {
        if (get_local_id(0) == 0) atomic_inc(arrived);
        while (*arrived < get_num_groups(0)) {}
    })");
    EXPECT_THAT(line_with(printed.out, R"("global":)"), Mentions("[64]", "one group"));
}

TEST_F(Starting, AMistakeIsNotTakenForAMacro) {
    const RunResult broken = print("kernel void k(global int* a) { a[0] = no_such_name; }");
    EXPECT_EQ(broken.status, 2);
    EXPECT_THAT(broken.err, Mentions("no_such_name", "-D NAME=VALUE"));
    EXPECT_THAT(print("int f(void) { return 1; }").err, Mentions("has no kernel"));
}

}  // namespace
}  // namespace pdlb::test
