// C = alpha A B + beta C
__kernel void gemm(__global const float* a, __global const float* b, __global float* c, float alpha, float beta,
                   uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] = alpha * sum + beta * c[i * n + j];
}
