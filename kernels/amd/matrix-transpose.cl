__kernel void transpose(__global const float* a, __global float* transposed, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    transposed[i * n + j] = a[j * n + i];
}
