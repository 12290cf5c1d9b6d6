// x1 += A y1 and x2 += A' y2

__kernel void add_product(__global const float* a, __global const float* y, __global float* x, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    float sum = 0.0f;
    for (size_t j = 0; j < n; ++j) sum += a[i * n + j] * y[j];
    x[i] += sum;
}

__kernel void add_transposed_product(__global const float* a, __global const float* y, __global float* x, uint n) {
    const size_t j = get_global_id(0);
    if (j >= n) return;
    float sum = 0.0f;
    for (size_t i = 0; i < n; ++i) sum += a[i * n + j] * y[i];
    x[j] += sum;
}
