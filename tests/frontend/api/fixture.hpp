#pragma once

#include <future>
#include <numeric>
#include <vector>

#include "common/scratch.hpp"
#include "pdlb/pdlb.hpp"

namespace pdlb::test {

/// One program for nearly all tests, since each costs PoCL half a second.
inline const Program& kernels() {
    static const Program program = Program::from_source(R"(
        typedef struct { int count; float step; } Ramp;
        typedef double real;
        kernel void saxpy(float a, global const float* x, global float* y) { y[get_global_id(0)] += a * x[get_global_id(0)]; }
        kernel void add(global float* a, float v) { a[get_global_id(0)] += v; }
        kernel void copy(global const float* from, global float* to) { to[get_global_id(0)] = from[get_global_id(0)]; }
        kernel void twice8(global float8* a) { a[get_global_id(0)] *= 2; }
        kernel void values(global float* out, Ramp ramp, float4 v, real r, uchar small) {
            out[0] = ramp.count * ramp.step; out[1] = v.w; out[2] = r; out[3] = small;
        }
        kernel void reverse(global float* a, local float* tile) {
            tile[get_local_id(0)] = a[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            a[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
        })");
    return program;
}

inline std::vector<float> ramp(std::size_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 0.0F);
    return values;
}

inline Job adding(std::vector<float>& values, float amount) {
    Job job(kernels());
    job.launch("add", {values.size()}, inout(values), amount);
    return job;
}

/// Keeps a lane busy until it is opened.
class Gate {
public:
    JobHandle close_on(Pool& pool, const std::string& device) {
        Job job;
        job.name("gate").device(device).host([this] {
            entered_.set_value();
            opened_.get_future().wait();
        });
        JobHandle handle = pool.submit(std::move(job));
        entered_.get_future().wait();
        return handle;
    }
    void open() { opened_.set_value(); }

private:
    std::promise<void> entered_;
    std::promise<void> opened_;
};

}  // namespace pdlb::test
