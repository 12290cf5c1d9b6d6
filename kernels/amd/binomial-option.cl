// The prices of European calls on a Cox-Ross-Rubinstein tree. A work-group takes one option, with a work-item for each
// of the tree's time_steps + 1 leaves; `value` holds one level of the tree.
__kernel void price_calls(__global const float* spot, __global const float* strike, __global const float* years,
                          __global float* price, float rate, float volatility, int time_steps, __local float* value) {
    const size_t option = get_group_id(0);
    const int node = get_local_id(0);
    const float dt = years[option] / time_steps;
    const float move = volatility * sqrt(dt);
    // The chance of a move up. The three exponentials in it are close to 1, so expm1 keeps their differences accurate.
    const float up = (expm1(rate * dt) - expm1(-move)) / (expm1(move) - expm1(-move));
    value[node] = fmax(spot[option] * exp(move * (2 * node - time_steps)) - strike[option], 0.0f);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int nodes = time_steps; nodes > 0; --nodes) {
        float expected = 0.0f;
        if (node < nodes) expected = mix(value[node], value[node + 1], up);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (node < nodes) value[node] = expected;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (node == 0) price[option] = exp(-rate * years[option]) * value[0];
}
