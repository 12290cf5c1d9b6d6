// One pass of the Walsh-Hadamard transform, unscaled and in natural order, with a work-item for each pair of values
// that lie 2^level apart.
__kernel void butterfly(__global float* data, uint level, ulong n) {
    const size_t pair = get_global_id(0);
    if (pair >= n / 2) return;
    const size_t gap = (size_t)1 << level;
    const size_t first = 2 * pair - (pair & (gap - 1));
    const float a = data[first];
    const float b = data[first + gap];
    data[first] = a + b;
    data[first + gap] = a - b;
}
