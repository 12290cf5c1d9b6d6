// The least that an OpenCL program can do for the job of startup.py. Usage: minimal-opencl cpu|gpu RESULT.bin

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <fstream>
#include <string_view>
#include <vector>

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const cl_device_type type = std::string_view(argv[1]) == "gpu" ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    std::vector<cl::Platform> platforms;
    cl::Platform::get(&platforms);
    for (const cl::Platform& platform : platforms) {
        std::vector<cl::Device> devices;
        platform.getDevices(type, &devices);
        if (devices.empty()) continue;

        const cl::Context context(devices.front());
        const cl::CommandQueue queue(context);
        const cl::Program program(context, "kernel void add(global float* a) { a[get_global_id(0)] += 1; }");
        program.build(devices.front());
        std::vector<float> values(1024, 1);
        const std::size_t bytes = values.size() * sizeof(float);
        const cl::Buffer buffer(context, CL_MEM_COPY_HOST_PTR, bytes, values.data());
        cl::Kernel kernel(program, "add");
        kernel.setArg(0, buffer);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, values.size());
        queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, values.data());
        std::ofstream file(argv[2], std::ios::binary);
        return file.write(reinterpret_cast<const char*>(values.data()), std::streamsize(bytes)).flush() ? 0 : 1;
    }
    return 1;
}
