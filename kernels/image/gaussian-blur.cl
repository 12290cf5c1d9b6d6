kernel void blur_rows(global const PIXEL* image, global float4* rows, global const float* weights, int radius, int width,
                      int height) {
    FOR_PIXEL_OF(width, height);
    float4 sum = 0;
    for (int d = -radius; d <= radius; ++d) {
        sum += weights[d + radius] * premultiplied(image[y * width + clamp(x + d, 0, width - 1)]);
    }
    rows[y * width + x] = sum;
}

kernel void blur_columns(global const float4* rows, global PIXEL* result, global const float* weights, int radius,
                         int width, int height) {
    FOR_PIXEL_OF(width, height);
    float4 sum = 0;
    for (int d = -radius; d <= radius; ++d) sum += weights[d + radius] * rows[clamp(y + d, 0, height - 1) * width + x];
    result[y * width + x] = pixel_of(sum);
}
