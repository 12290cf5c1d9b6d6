#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>
#include <string>
#include <vector>

/// The last device of the first platform, as a program opens it.
struct PlainOpenCl {
    static cl::Device last_device() {
        std::vector<cl::Platform> platforms;
        std::vector<cl::Device> devices;
        cl::Platform::get(&platforms);
        platforms.at(0).getDevices(CL_DEVICE_TYPE_ALL, &devices);
        return devices.back();
    }

    cl::Program build(const std::string& source, const char* options = "") const {
        cl::Program program(context, source);
        program.build(options);
        return program;
    }

    template <class... Arguments>
    cl::Kernel bind(const cl::Program& program, const char* name, const Arguments&... arguments) const {
        cl::Kernel kernel(program, name);
        cl_uint position = 0;
        (kernel.setArg(position++, arguments), ...);
        return kernel;
    }

    void launch(const cl::Kernel& kernel, std::size_t items) const {
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, items, 1);
    }

    cl::Buffer buffer_of(std::vector<int> values) const {
        return {context, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(int), values.data()};
    }

    std::vector<int> read(const cl::Buffer& buffer) const {
        std::vector<int> values(buffer.getInfo<CL_MEM_SIZE>() / sizeof(int));
        queue.enqueueReadBuffer(buffer, CL_TRUE, 0, values.size() * sizeof(int), values.data());
        return values;
    }

    cl::Device device = last_device();
    cl::Context context{device};
    cl::CommandQueue queue{context, device, CL_QUEUE_PROFILING_ENABLE};
};
