// The sample covariance between the columns of a matrix whose rows are observations.

__kernel void column_means(__global const float* data, __global float* mean, uint n) {
    const size_t j = get_global_id(0);
    if (j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += data[k * n + j];
    mean[j] = sum / n;
}

__kernel void center(__global const float* data, __global const float* mean, __global float* centered, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    centered[i * n + j] = data[i * n + j] - mean[j];
}

__kernel void covary(__global const float* centered, __global float* result, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += centered[k * n + i] * centered[k * n + j];
    result[i * n + j] = sum / (n - 1);
}
