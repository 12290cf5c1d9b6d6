#define TILE 16

// C = A B. A work-group of TILE by TILE items makes one tile of C, from tiles of A and B in local memory.
__kernel void multiply(__global const float* a, __global const float* b, __global float* c, uint n) {
    __local float a_tile[TILE][TILE];
    __local float b_tile[TILE][TILE];
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    const size_t x = get_local_id(0);
    const size_t y = get_local_id(1);
    float sum = 0.0f;
    for (size_t start = 0; start < n; start += TILE) {
        a_tile[y][x] = i < n && start + x < n ? a[i * n + start + x] : 0.0f;
        b_tile[y][x] = j < n && start + y < n ? b[(start + y) * n + j] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < n && j < n) c[i * n + j] = sum;
}
