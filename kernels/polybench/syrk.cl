// C = alpha A A' + beta C, both triangles.
__kernel void syrk(__global const float* a, __global float* c, float alpha, float beta, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += a[i * n + k] * a[j * n + k];
    c[i * n + j] = alpha * sum + beta * c[i * n + j];
}
