// One pass of Batcher's bitonic network, with a work-item for each pair of keys that lie 2^level apart. A stage leaves
// sorted runs of 2^(stage + 1) keys, rising and falling in turn. NaN counts as the largest key, as in NumPy.
__kernel void compare_exchange(__global float* keys, uint stage, uint level, ulong n) {
    const size_t pair = get_global_id(0);
    if (pair >= n / 2) return;
    const size_t gap = (size_t)1 << level;
    const size_t first = 2 * pair - (pair & (gap - 1));
    const float a = keys[first];
    const float b = keys[first + gap];
    const bool rising = ((pair >> stage) & 1) == 0;
    const bool exchange = rising ? b < a || isnan(a) : a < b || isnan(b);
    keys[first] = exchange ? b : a;
    keys[first + gap] = exchange ? a : b;
}
