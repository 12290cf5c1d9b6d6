// Turns a directed graph's edge lengths into the lengths of its shortest paths. No cycle may have a negative length.

__kernel void clear_diagonal(__global float* distance, uint n) {
    const size_t i = get_global_id(0);
    if (i >= n) return;
    distance[i * n + i] = 0.0f;
}

// Lets paths pass through node k. Row k and column k, which other work-items read, cannot improve and are not written.
__kernel void relax(__global float* distance, uint k, uint n) {
    const size_t j = get_global_id(0);
    const size_t i = get_global_id(1);
    if (i >= n || j >= n) return;
    const float through = distance[i * n + k] + distance[(size_t)k * n + j];
    if (through < distance[i * n + j]) distance[i * n + j] = through;
}
