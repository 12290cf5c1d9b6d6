#define VECTOR_CONVERTER_OF(type) convert_##type##16
#define VECTOR_CONVERTER(type) VECTOR_CONVERTER_OF(type)

// The length of the Sobel gradient, times `scale`. Each work-item makes 16 pixels of a row: in one vector, unless
// they touch the border.
kernel void sobel(global const GREY* image, global GREY* result, int width, int height, float scale) {
    const float white = (GREY)-1;
    const int first = 16 * get_global_id(0), y = get_global_id(1);
    if (first >= width || y >= height) return;
    if (first == 0 || first + 16 >= width) {
        for (int x = first; x < min(first + 16, width); ++x) {
            SOBEL(image, x, y, width, height, gradient);
            result[level + x] = (GREY)min(scale * sqrt(gradient.x * gradient.x + gradient.y * gradient.y) + 0.5f, white);
        }
        return;
    }
    const int above = max(y - 1, 0) * width, level = y * width, below = min(y + 1, height - 1) * width;
#define PIXELS(at) convert_float16(vload16(0, image + first + (at)))
    const float16 falling = PIXELS(below + 1) - PIXELS(above - 1), rising = PIXELS(above + 1) - PIXELS(below - 1);
    const float16 across = falling + rising + 2.0f * (PIXELS(level + 1) - PIXELS(level - 1));
    const float16 down = falling - rising + 2.0f * (PIXELS(below) - PIXELS(above));
    const float16 lengths = min(scale * sqrt(across * across + down * down) + 0.5f, white);
    vstore16(VECTOR_CONVERTER(GREY)(lengths), 0, result + level + first);
}
