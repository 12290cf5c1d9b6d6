// Maxwell's equations in two dimensions, on Yee's staggered grid. The first row of Ey is driven by the source.

__kernel void update_ey(__global float* ey, __global const float* hz, __global const float* source, uint t, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    if (i == 0)
        ey[j] = source[t];
    else
        ey[i * n + j] -= 0.5f * (hz[i * n + j] - hz[(i - 1) * n + j]);
}

__kernel void update_ex(__global float* ex, __global const float* hz, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n || j == 0) return;
    ex[i * n + j] -= 0.5f * (hz[i * n + j] - hz[i * n + j - 1]);
}

__kernel void update_hz(__global float* hz, __global const float* ex, __global const float* ey, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i + 1 >= n || j + 1 >= n) return;
    hz[i * n + j] -= 0.7f * (ex[i * n + j + 1] - ex[i * n + j] + ey[(i + 1) * n + j] - ey[i * n + j]);
}
