// G = (A B) (C D), in three launches.
__kernel void product(__global const float* left, __global const float* right, __global float* result, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += left[i * n + k] * right[k * n + j];
    result[i * n + j] = sum;
}
