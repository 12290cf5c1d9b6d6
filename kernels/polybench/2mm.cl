// D = alpha A B C + beta D

__kernel void scaled_product(__global const float* a, __global const float* b, __global float* ab, float alpha,
                             uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
    ab[i * n + j] = alpha * sum;
}

__kernel void add_product(__global const float* ab, __global const float* c, __global float* d, float beta, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += ab[i * n + k] * c[k * n + j];
    d[i * n + j] = sum + beta * d[i * n + j];
}
