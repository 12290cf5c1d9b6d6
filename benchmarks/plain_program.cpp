// An OpenCL program that knows nothing of pdlb, for programs.py. It runs one small application on a GPU, or else on any
// device, and prints a checksum of the result. Usage: plain-program product|heat|covariance|lookup|waits SIZE

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace {

// They compute in integers, so that every device gives the same checksum.
const std::map<std::string, const char*> sources{{"product", R"(
kernel void run(global uint* c, global const uint* a, int n) {
    int i = get_global_id(1), j = get_global_id(0);
    c[i * n + j] = 0;
    for (int k = 0; k < n; ++k) c[i * n + j] += a[i * n + k] * a[k * n + j];
})"},
                                                 {"heat", R"(
kernel void run(global uint* to, global const uint* from, int n) {
    int i = get_global_id(1), j = get_global_id(0), at = i * n + j;
    to[at] = i > 0 && j > 0 && i < n - 1 && j < n - 1
        ? (from[at - 1] + from[at + 1] + from[at - n] + from[at + n]) / 4 : from[at];
})"},
                                                 {"covariance", R"(
kernel void run(global uint* c, global const uint* a, int n) {
    int i = get_global_id(1), j = get_global_id(0);
    uint sum = 0;
    for (int k = 0; k < n; ++k) sum += a[k * n + i] * a[k * n + j];
    c[i * n + j] = sum;
})"},
                                                 {"lookup", R"(
kernel void run(global uint* to, global const uint* from, int n) {
    int at = get_global_id(1) * n + get_global_id(0);
    to[at] = from[from[at]] + 1 < n * n ? from[from[at]] + 1 : 0;
})"},
                                                 {"waits", R"(
kernel void run(global uint* to, global const uint* from, int n) {
    int at = get_global_id(1) * n + get_global_id(0);
    to[at] = from[at] * 3 + 1;
})"}};
const std::map<std::string, int> launches{
    {"product", 1}, {"heat", 100}, {"covariance", 1}, {"lookup", 20}, {"waits", 20000}};

cl::Device first_device() {
    std::vector<cl::Platform> platforms;
    cl::Platform::get(&platforms);
    for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
        for (const cl::Platform& platform : platforms) {
            cl_device_id device = nullptr;
            if (clGetDeviceIDs(platform(), type, 1, &device, nullptr) == CL_SUCCESS) return cl::Device(device);
        }
    }
    throw cl::Error(CL_DEVICE_NOT_FOUND, "clGetDeviceIDs");
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3 || !sources.contains(argv[1])) return 2;
    const std::string name = argv[1];
    const std::size_t size = std::stoul(argv[2]);
    std::vector<cl_uint> values(size * size);
    for (std::size_t index = 0; index < values.size(); ++index)
        values[index] = cl_uint(index * 2654435761U % values.size());
    const std::size_t bytes = values.size() * sizeof(cl_uint);

    const cl::Context context(first_device());
    const cl::CommandQueue queue(context);
    cl::Kernel kernel(cl::Program(context, sources.at(name), true), "run");
    cl::Buffer from(context, CL_MEM_COPY_HOST_PTR, bytes, values.data());
    cl::Buffer to(context, CL_MEM_READ_WRITE, bytes);
    kernel.setArg(2, cl_int(size));
    for (int launch = 0; launch < launches.at(name); ++launch) {
        kernel.setArg(0, to);
        kernel.setArg(1, from);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, {size, size}, {16, 16});
        if (name == "waits") queue.finish();
        std::swap(from, to);
    }
    queue.enqueueReadBuffer(from, CL_TRUE, 0, bytes, values.data());
    cl_uint checksum = 0;
    for (const cl_uint value : values) checksum = checksum * 31 + value;
    std::printf("%s %zu %08x\n", name.c_str(), size, checksum);
}
