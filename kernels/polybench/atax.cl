// y = A' (A x)

__kernel void product(__global const float* a, __global const float* x, __global float* ax, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    float sum = 0.0f;
    for (size_t j = 0; j < n; ++j) sum += a[i * n + j] * x[j];
    ax[i] = sum;
}

__kernel void transposed_product(__global const float* a, __global const float* ax, __global float* y, uint n) {
    const size_t j = get_global_id(0);
    if (j >= n) return;
    float sum = 0.0f;
    for (size_t i = 0; i < n; ++i) sum += a[i * n + j] * ax[i];
    y[j] = sum;
}
