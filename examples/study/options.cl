// Prices a call by Monte Carlo, on the final price (European) and on the mean over the fixings (Asian).

// SplitMix64: each path has its own stream, so the result does not depend on the device.
ulong next_bits(ulong* state) {
    ulong z = *state += 0x9E3779B97F4A7C15UL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9UL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBUL;
    return z ^ (z >> 31);
}

// Box and Muller's transform.
float next_normal(ulong* state) {
    const ulong bits = next_bits(state);
    const float radius = ((bits >> 40) + 1) * 0x1p-24f;
    const float angle = (bits & 0xFFFFFF) * 0x1p-23f;
    return sqrt(-2 * log(radius)) * cospi(angle);
}

// One work-item follows one path, and leaves its two discounted payoffs.
kernel void simulate(global float2* payoffs, float spot, float strike, float rate, float volatility, float years,
                     int fixings) {
    ulong seed = get_global_id(0);
    ulong state = next_bits(&seed);
    const float step = years / fixings;
    const float drift = (rate - volatility * volatility / 2) * step;
    const float spread = volatility * sqrt(step);
    float price = spot;
    float sum = 0;
    for (int fixing = 0; fixing < fixings; ++fixing) {
        price *= exp(drift + spread * next_normal(&state));
        sum += price;
    }
    payoffs[get_global_id(0)] = exp(-rate * years) * fmax((float2)(price, sum / fixings) - strike, 0.0f);
}

// One work-group of GROUP work-items gives the means, and their standard errors.
kernel void summarize(global const float2* payoffs, int paths, global float* european, global float* european_error,
                      global float* asian, global float* asian_error) {
    local float4 sums[GROUP];
    const int item = get_local_id(0);
    float4 sum = 0;
    for (int path = item; path < paths; path += GROUP) sum += (float4)(payoffs[path], payoffs[path] * payoffs[path]);
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item > 0) return;
    for (int other = 1; other < GROUP; ++other) sum += sums[other];
    const float2 mean = sum.lo / paths;
    const float2 error = sqrt((sum.hi / paths - mean * mean) / (paths - 1));
    *european = mean.x;
    *european_error = error.x;
    *asian = mean.y;
    *asian_error = error.y;
}
