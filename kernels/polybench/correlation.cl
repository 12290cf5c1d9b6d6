// Pearson's correlation between the columns of a matrix whose rows are observations.

__kernel void column_means(__global const float* data, __global float* mean, uint n) {
    const size_t j = get_global_id(0);
    if (j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += data[k * n + j];
    mean[j] = sum / n;
}

__kernel void column_deviations(__global const float* data, __global const float* mean, __global float* deviation,
                                uint n) {
    const size_t j = get_global_id(0);
    if (j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) {
        const float difference = data[k * n + j] - mean[j];
        sum += difference * difference;
    }
    deviation[j] = sqrt(sum / (n - 1));
}

__kernel void standardize(__global const float* data, __global const float* mean, __global const float* deviation,
                          __global float* scores, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    scores[i * n + j] = (data[i * n + j] - mean[j]) / deviation[j];
}

__kernel void correlate(__global const float* scores, __global float* result, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    float sum = 0.0f;
    for (size_t k = 0; k < n; ++k) sum += scores[k * n + i] * scores[k * n + j];
    result[i * n + j] = sum / (n - 1);
}
