// The kernels of a calibration. Each reads x, writes y and repeats its work `count` times, where it has a loop.
#define PROBE(name) __kernel void pdlb_probe_##name(__global const float* x, __global float* y, uint count)

PROBE(stream) {
    const size_t i = get_global_id(0);
    y[i] = 0.5f * y[i] + x[i];
}

PROBE(launches) {
    const size_t i = get_global_id(0);
    if (i > 0 && i + 1 < get_global_size(0)) y[i] = x[i - 1] + x[i] + x[i + 1];
}

PROBE(arithmetic) {
    const size_t i = get_global_id(0);
    float a = x[i];
    float b = 1.0f - a;
    for (uint k = 0; k < count; ++k) {
        a = 0.75f * a + 0.125f;
        b = 0.5f * b + a;
    }
    y[i] = b;
}

PROBE(functions) {
    const size_t i = get_global_id(0);
    float sum = 0.0f;
    for (uint k = 0; k < count; ++k) sum += exp(-x[i] * k / count) * sqrt(x[i] + k);
    y[i] = sum;
}

PROBE(columns) {
    const size_t i = get_global_id(0);
    const size_t width = get_global_size(0);
    float sum = 0.0f;
    for (size_t k = 0; k < count; ++k) sum += x[k * width + i];
    y[i] = sum;
}

PROBE(window) {
    const size_t i = get_global_id(0);
    float sum = 0.0f;
    for (size_t k = 0; k < count; ++k) sum += x[i + k] * x[k];
    y[i] = sum;
}

PROBE(barriers) {
    __local float tile[64];
    const size_t own = get_local_id(0);
    float value = x[get_global_id(0)];
    for (uint k = 0; k < count; ++k) {
        tile[own] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = 0.5f * (value + tile[63 - own]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    y[get_global_id(0)] = value;
}
