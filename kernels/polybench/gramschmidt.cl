// A = Q R by the modified Gram-Schmidt process: three launches for each column k. A is used up, and R starts as zeros.

__kernel void column_norm(__global const float* a, __global float* r, uint k, uint n) {
    float sum = 0.0f;
    for (size_t i = 0; i < n; ++i) sum += a[i * n + k] * a[i * n + k];
    r[(size_t)k * n + k] = sqrt(sum);
}

__kernel void normalize_column(__global const float* a, __global const float* r, __global float* q, uint k, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    q[i * n + k] = a[i * n + k] / r[(size_t)k * n + k];
}

// One work-item for each column after k.
__kernel void project_out(__global float* a, __global const float* q, __global float* r, uint k, uint n) {
    const size_t j = get_global_id(0) + k + 1;
    if (j >= n) return;
    float projection = 0.0f;
    for (size_t i = 0; i < n; ++i) projection += q[i * n + k] * a[i * n + j];
    r[(size_t)k * n + j] = projection;
    for (size_t i = 0; i < n; ++i) a[i * n + j] -= projection * q[i * n + k];
}
