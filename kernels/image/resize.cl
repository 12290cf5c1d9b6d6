// A triangle filter. When enlarging, that is bilinear interpolation; when shrinking, it widens to cover every pixel.
typedef struct {
    int first, end;
    float centre, reach;
} Window;

// The pixels, of `from`, that make pixel `at` of `to`.
Window window_of(int at, int to, int from) {
    const float ratio = (float)from / to;
    const float centre = (at + 0.5f) * ratio, reach = max(ratio, 1.0f);
    const Window window = {max((int)(centre - reach), 0), min((int)(centre + reach) + 1, from), centre, reach};
    return window;
}

float weight_in(Window window, int at) {
    return max(1 - fabs(at + 0.5f - window.centre) / window.reach, 0.0f);
}

kernel void resize_rows(global const PIXEL* image, global float4* rows, int old_width, int width, int old_height) {
    FOR_PIXEL_OF(width, old_height);
    const Window window = window_of(x, width, old_width);
    float4 sum = 0;
    float total = 0;
    for (int at = window.first; at < window.end; ++at) {
        sum += weight_in(window, at) * premultiplied(image[y * old_width + at]);
        total += weight_in(window, at);
    }
    rows[(size_t)y * width + x] = sum / total;
}

kernel void resize_columns(global const float4* rows, global PIXEL* result, int width, int old_height, int height) {
    FOR_PIXEL_OF(width, height);
    const Window window = window_of(y, height, old_height);
    float4 sum = 0;
    float total = 0;
    for (int at = window.first; at < window.end; ++at) {
        sum += weight_in(window, at) * rows[(size_t)at * width + x];
        total += weight_in(window, at);
    }
    result[(size_t)y * width + x] = pixel_of(sum / total);
}
