// An OpenCL program that behaves, or misbehaves, as its first argument says. The second is a number.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <numeric>
#include <thread>

#include "plain_opencl.hpp"

namespace {

constexpr const char* source = R"(
kernel void stir(global uint* a, uint seed) { size_t i = get_global_id(0); a[i] = a[i] * 31 + seed + (uint)i; }
kernel void poke(global int* a, global const int* at) { a[at[0]] = 7; }
kernel void spin(volatile global int* a) { while (a[0] == 0) a[1] += 1; }
kernel void crawl(global uint* a, ulong n) { uint x = 1; for (ulong i = 0; i < n; ++i) x = x * x + 3; a[0] = x; }
kernel void misalign(global float* a, int at) { *(global float4*)(a + at) *= 2; }
kernel void say(int n) { printf("kernel %d\n", n); }
)";
// PoCL 5 crashes on assembly that it must compile.
constexpr const char* unguardable = R"(
kernel void poke(global int* a, global const int* at) { if (0) __asm__(""); a[at[0]] = 7; }
)";

constexpr std::size_t items = 64;
constexpr std::size_t mebibyte = std::size_t{1} << 20U;

struct Sample : PlainOpenCl {
    /// PoCL 3 has program-scope variables only in the first, and PoCL 5 refuses that.
    const char* standard_with_variables() const {
        return device.getInfo<CL_DRIVER_VERSION>().starts_with("3.") ? "-cl-std=CL2.0" : "-cl-std=CL3.0";
    }

    void mix(unsigned rounds) const {
        const cl::Kernel kernel = bind(program, "stir", data, number);
        for (unsigned round = 0; round < rounds; ++round) launch(kernel, items);
    }
    void print(const cl::Buffer& buffer) const {
        for (const int value : read(buffer)) std::printf("%u ", unsigned(value));
    }
    /// Takes memory in two steps, and so waits for more while it holds some.
    void grow() const {
        std::vector<int> values(number * mebibyte / sizeof(int));
        std::iota(values.begin(), values.end(), getpid());
        const cl::Buffer first = buffer_of(values);
        std::this_thread::sleep_for(std::chrono::milliseconds(300));
        const cl::Buffer second(context, CL_MEM_READ_WRITE, number * mebibyte);
        queue.enqueueCopyBuffer(first, second, 0, 0, number * mebibyte);
        std::puts(read(second) == values ? "right" : "wrong");
    }
    void die_in_transfer() const {
        std::vector<char> bytes(16 * mebibyte, 1);
        const cl::Buffer large(context, CL_MEM_READ_WRITE, bytes.size());
        for (int round = 0; round < 4; ++round) {
            queue.enqueueWriteBuffer(large, CL_FALSE, 0, bytes.size(), bytes.data());
            queue.enqueueReadBuffer(large, CL_FALSE, 0, bytes.size(), bytes.data());
        }
        usleep(number % 20 * 1000);
        raise(SIGKILL);
    }
    /// Prints whether fresh memory is all zeros, and then dirties it.
    void snoop() const {
        const cl::Buffer fresh(context, CL_MEM_READ_WRITE, 100000);
        const cl::Image2D image(context, CL_MEM_READ_WRITE, {CL_RGBA, CL_UNSIGNED_INT8}, 50, 50);
        std::vector<int> pixels(2500, 1);
        queue.enqueueReadImage(image, CL_TRUE, {}, {50, 50, 1}, 0, 0, pixels.data());
        queue.enqueueFillBuffer(fresh, 0, 4, 4);
        std::printf("%td ", std::ranges::count(read(fresh), 0) + std::ranges::count(pixels, 0));
        queue.enqueueFillBuffer(fresh, -1, 0, 100000);
        queue.enqueueCopyBufferToImage(fresh, image, 0, {}, {50, 50, 1});
        queue.finish();
    }
    void save_binary() const {
        const std::vector<unsigned char> binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
        std::ofstream("kernels.bin") << std::string(binary.begin(), binary.end());
    }
    void load_binary() {
        std::ifstream file("kernels.bin");
        program = cl::Program(context, {device}, {{std::istreambuf_iterator<char>(file), {}}});
        program.build();
    }
    /// Builds a kernel from a header, changes the header, and then does what moves it to another worker.
    void outlive_header() const {
        const auto from_header = [&](int value) {
            std::ofstream("value.h") << "#define VALUE " << value << "\n";
            return build("#include \"value.h\"\nkernel void set(global int* a) { a[0] = VALUE; }");
        };
        const cl::Buffer out = buffer_of({0});
        const cl::Kernel first = bind(from_header(1), "set", out);
        from_header(2);
        const cl::Buffer index = buffer_of({0});
        launch(bind(build(unguardable), "poke", out, index), 1);
        launch(first, 1);
        print(out);
    }
    /// Counts in a variable of the program's, before and after a time in which it is idle.
    void count() const {
        const cl::Buffer out = buffer_of({0});
        const cl::Kernel kernel =
            bind(build("global int n = 0; kernel void count(global int* a) { a[0] = ++n; }", standard_with_variables()),
                 "count", out);
        launch(kernel, 1);
        wait_for_go();
        launch(kernel, 1);
        print(out);
    }
    void wait_for_go() const {
        queue.finish();
        std::ofstream("ready" + std::to_string(number)).put('\n');
        while (access("go", F_OK) != 0) usleep(5000);
    }
    void fork_and_call() const {
        if (fork() == 0) print(data);
        int status = 0;
        wait(&status);
        std::printf("child %d ", WEXITSTATUS(status));
    }

    unsigned number = 0;
    cl::Program program = build(source);
    cl::Buffer data = buffer_of(std::vector<int>(items, 1));
};

const std::map<std::string, std::function<void(Sample&)>> behaviours{
    {"mix", [](Sample&) {}},
    {"name", [](Sample& it) { std::puts(it.device.getInfo<CL_DEVICE_NAME>().c_str()); }},
    {"type", [](Sample& it) { it.device.getInfo<CL_DEVICE_TYPE>(); }},
    {"crash", [](Sample&) { raise(SIGKILL); }},
    {"hang", [](Sample&) { pause(); }},
    {"ready", &Sample::wait_for_go},
    {"header", &Sample::outlive_header},
    {"count", &Sample::count},
    {"misalign", [](Sample& it) { it.launch(it.bind(it.program, "misalign", it.data, int(it.number)), 1); }},
    {"spin",
     [](Sample& it) {
         const cl::Buffer flags = it.buffer_of({0, 0});
         it.launch(it.bind(it.program, "spin", flags), 8);
     }},
    {"crawl", [](Sample& it) { it.launch(it.bind(it.program, "crawl", it.data, cl_ulong{1} << 50U), 8); }},
    {"stray",
     [](Sample& it) {
         const cl::Buffer index = it.buffer_of({int(items + it.number)});
         it.launch(it.bind(it.program, "poke", it.data, index), 1);
     }},
    {"unguarded",
     [](Sample& it) {
         const cl::Buffer index = it.buffer_of({int(it.number)});
         it.launch(it.bind(it.build(unguardable), "poke", it.data, index), 1);
     }},
    {"say", [](Sample& it) { it.launch(it.bind(it.program, "say", int(it.number)), 1); }},
    {"leak",
     [](Sample& it) {
         clCreateBuffer(it.context(), CL_MEM_READ_WRITE, it.number * mebibyte, nullptr, nullptr);
         _exit(0);
     }},
    {"wrong-pointer",
     [](Sample& it) { it.queue.enqueueReadBuffer(it.data, CL_TRUE, 0, 4, reinterpret_cast<void*>(8)); }},
    {"svm",
     [](Sample& it) {
         const auto allocate = reinterpret_cast<void* (*)(cl_context, cl_mem_flags, std::size_t, cl_uint)>(
             dlsym(RTLD_DEFAULT, "clSVMAlloc"));
         if (allocate(it.context(), CL_MEM_READ_WRITE, 64, 0) == nullptr) _exit(1);
     }},
    {"grow", &Sample::grow},
    {"die-in-transfer", &Sample::die_in_transfer},
    {"snoop", &Sample::snoop},
    {"save", &Sample::save_binary},
    {"load", &Sample::load_binary},
    {"fork", &Sample::fork_and_call}};

}  // namespace

// A driver keeps some memory for good.
extern "C" const char* __asan_default_options() {
    return "detect_leaks=0";
}

int main(int /*argc*/, char** argv) {
    Sample sample;
    sample.number = unsigned(std::stoul(argv[2]));
    sample.mix(2);
    behaviours.at(argv[1])(sample);
    sample.mix(1);
    sample.print(sample.data);
}
