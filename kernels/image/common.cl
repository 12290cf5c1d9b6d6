// What the image workloads share. Beyond the border the nearest pixel repeats.

// For a work-item that makes one pixel: declares x and y, and ends the work-items that only fill up a group.
#define FOR_PIXEL_OF(width, height)                       \
    const int x = get_global_id(0), y = get_global_id(1); \
    if (x >= (width) || y >= (height)) return

// The Sobel gradient at (x, y), as a float2.
#define SOBEL(image, x, y, width, height, gradient)                                                          \
    const int left = max(x - 1, 0), right = min(x + 1, width - 1);                                           \
    const int above = max(y - 1, 0) * width, level = y * width, below = min(y + 1, height - 1) * width;      \
    const float falling = (float)image[below + right] - image[above + left];                                 \
    const float rising = (float)image[above + right] - image[below + left];                                  \
    const float2 gradient = (float2)(falling + rising + 2.0f * (image[level + right] - image[level + left]), \
                                     falling - rising + 2.0f * (image[below + x] - image[above + x]))

// The weights of a Gaussian from -radius to radius, which sum to 1. For one work-item.
kernel void gaussian_weights(global float* weights, int radius, float sigma) {
    float sum = 0;
    for (int d = -radius; d <= radius; ++d) sum += weights[d + radius] = exp(-0.5f * (d / sigma) * (d / sigma));
    for (int i = 0; i <= 2 * radius; ++i) weights[i] /= sum;
}

#ifdef PIXEL
#define CONVERTER_OF(type) convert_##type##_sat_rte
#define CONVERTER(type) CONVERTER_OF(type)

// Colours are mixed in proportion to their alpha, so that those of transparent pixels do not show.
float4 premultiplied(PIXEL pixel) {
    const float4 value = convert_float4(pixel);
    return (float4)(value.xyz * value.w, value.w);
}

PIXEL pixel_of(float4 mixed) {
    return CONVERTER(PIXEL)((float4)(mixed.w > 0 ? mixed.xyz / mixed.w : (float3)0, mixed.w));
}
#endif
