// q = A p and s = A' r: the two products in a step of the biconjugate gradient method.

__kernel void product(__global const float* a, __global const float* p, __global float* q, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    float sum = 0.0f;
    for (size_t j = 0; j < n; ++j) sum += a[i * n + j] * p[j];
    q[i] = sum;
}

__kernel void transposed_product(__global const float* a, __global const float* r, __global float* s, uint n) {
    const size_t j = get_global_id(0);
    if (j >= n) return;
    float sum = 0.0f;
    for (size_t i = 0; i < n; ++i) sum += a[i * n + j] * r[i];
    s[j] = sum;
}
