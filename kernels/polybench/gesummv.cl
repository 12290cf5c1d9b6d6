// y = alpha A x + beta B x
__kernel void gesummv(__global const float* a, __global const float* b, __global const float* x, __global float* y,
                      float alpha, float beta, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    float ax = 0.0f;
    float bx = 0.0f;
    for (size_t j = 0; j < n; ++j) {
        ax += a[i * n + j] * x[j];
        bx += b[i * n + j] * x[j];
    }
    y[i] = alpha * ax + beta * bx;
}
