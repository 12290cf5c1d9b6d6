// A sine wave of `cycles` periods, buried in noise four times as high.
kernel void record(global float* signal, int cycles) {
    uint i = get_global_id(0);
    uint n = get_global_size(0);
    uint hash = (i + cycles * n) * 2654435761u;
    hash = (hash ^ hash >> 15) * 2246822519u;
    hash ^= hash >> 13;
    signal[i] = sinpi(2.0f * (i * cycles % n) / n) + 8.0f * (hash / 4294967296.0f - 0.5f);
}

// The power at each frequency from the launch's offset on, by the discrete Fourier transform.
kernel void power(global const float* signal, int n, global float* band) {
    int frequency = get_global_id(0);
    float2 sum = 0;
    for (int i = 0; i < n; ++i) {
        float angle = 2.0f * (i * frequency % n) / n;
        sum += signal[i] * (float2)(cospi(angle), sinpi(angle));
    }
    band[frequency - get_global_offset(0)] = dot(sum, sum);
}
