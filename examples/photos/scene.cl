// Makes up a picture that compresses as a photograph does: soft shading, textured objects with sharp edges, and grain.

// From 0 to 1.
float3 hashed(int x, int y, int seed) {
    uint h = (uint)x * 0x9E3779B1u ^ (uint)y * 0x85EBCA77u ^ (uint)seed * 0xC2B2AE3Du;
    h = (h ^ h >> 15) * 0x2C1B3C6Du;
    h = (h ^ h >> 12) * 0x297A2D39u;
    h ^= h >> 15;
    return (float3)(h & 1023, h >> 10 & 1023, h >> 20 & 1023) / 1023;
}

float3 clouds(float2 at, int seed) {
    const int x = at.x, y = at.y;
    const float2 t = smoothstep(0.0f, 1.0f, at - (float2)(x, y));
    return mix(mix(hashed(x, y, seed), hashed(x + 1, y, seed), t.x),
               mix(hashed(x, y + 1, seed), hashed(x + 1, y + 1, seed), t.x), t.y);
}

kernel void scene(global uchar3* photo, int width, int height, int seed) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    const float2 at = (float2)(x, y) / height;
    const float3 land = clouds(5 * at, seed) + 0.3f * clouds(23 * at, seed + 1);
    const float3 object = hashed(4 * land.x, 3 * land.y, seed);
    const float texture = object.z * (clouds(170 * at, seed + 2).x - 0.5f);
    const float grain = hashed(x, y, seed).x - 0.5f;
    photo[y * width + x] = convert_uchar3_sat(255 * (0.6f * object + 0.3f * land.z + 0.2f * texture + 0.03f * grain));
}
