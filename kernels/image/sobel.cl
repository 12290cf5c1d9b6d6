// The length of the Sobel gradient, times `scale`.
kernel void sobel(global const uchar* image, global uchar* result, int width, int height, float scale) {
    FOR_PIXEL_OF(width, height);
    SOBEL(image, x, y, width, height, gradient);
    result[level + x] = (uchar)min(scale * sqrt(gradient.x * gradient.x + gradient.y * gradient.y) + 0.5f, 255.0f);
}
