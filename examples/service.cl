// The squared distance from a query to each row of a catalogue.
kernel void distances(global const float* catalogue, constant float* query, int length, global float* distance) {
    size_t row = get_global_id(0);
    float sum = 0;
    for (int i = 0; i < length; ++i) {
        float difference = catalogue[row * length + i] - query[i];
        sum += difference * difference;
    }
    distance[row] = sum;
}

// One work-group finds the position of the least value. Its size must be a power of two.
kernel void least(global const float* values, int count, local int* best, global int* position) {
    int me = get_local_id(0);
    int mine = 0;
    for (int i = me; i < count; i += get_local_size(0)) mine = values[i] < values[mine] ? i : mine;
    best[me] = mine;
    for (int stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < stride && values[best[me + stride]] < values[best[me]]) best[me] = best[me + stride];
    }
    if (me == 0) *position = best[0];
}
