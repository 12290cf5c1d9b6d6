#define BLOCK 8

// The orthonormal DCT-II of each block of the image. A work-group takes one block: its rows, then its columns.
__kernel void dct(__global const float* image, __global float* coefficients, uint n) {
    __local float basis[BLOCK][BLOCK];  // By frequency, then position.
    __local float rows[BLOCK][BLOCK];
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    const int x = get_local_id(0);
    const int y = get_local_id(1);
    basis[y][x] = sqrt((y == 0 ? 1.0f : 2.0f) / BLOCK) * cospi((x + 0.5f) * y / BLOCK);
    barrier(CLK_LOCAL_MEM_FENCE);

    float sum = 0.0f;
    for (int k = 0; k < BLOCK; ++k) sum += basis[x][k] * image[i * n + j - x + k];
    rows[y][x] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    sum = 0.0f;
    for (int k = 0; k < BLOCK; ++k) sum += basis[y][k] * rows[k][x];
    coefficients[i * n + j] = sum;
}
