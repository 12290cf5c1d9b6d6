// Canny's edge detector. `marks` holds each pixel's direction, then its state, and at last the result.
enum { NO_EDGE = 0, WEAK = 1, EDGE = 255 };
enum { ACROSS, DOWN, FALLING, RISING };

// Its results run from 0 to 255 at either depth, as the thresholds do.
kernel void smooth_rows(global const GREY* image, global float* rows, global const float* weights, int radius,
                        int width, int height) {
    FOR_PIXEL_OF(width, height);
    float sum = 0;
    for (int d = -radius; d <= radius; ++d) sum += weights[d + radius] * image[y * width + clamp(x + d, 0, width - 1)];
    rows[y * width + x] = sizeof(GREY) == 1 ? sum : sum / 257;
}

kernel void smooth_columns(global const float* rows, global float* smooth, global const float* weights, int radius,
                           int width, int height) {
    FOR_PIXEL_OF(width, height);
    float sum = 0;
    for (int d = -radius; d <= radius; ++d) sum += weights[d + radius] * rows[clamp(y + d, 0, height - 1) * width + x];
    smooth[y * width + x] = sum;
}

// The gradient's length, and its direction to the nearest 45 degrees.
kernel void gradients(global const float* smooth, global float* lengths, global uchar* marks, int width, int height) {
    FOR_PIXEL_OF(width, height);
    SOBEL(smooth, x, y, width, height, gradient);
    const float tan_22_5 = 0.41421356f;
    const float2 size = fabs(gradient);
    lengths[level + x] = sqrt(gradient.x * gradient.x + gradient.y * gradient.y);
    marks[level + x] = size.y <= tan_22_5 * size.x   ? ACROSS
                       : size.x <= tan_22_5 * size.y ? DOWN
                       : gradient.x * gradient.y > 0 ? FALLING
                                                     : RISING;
}

float length_at(global const float* lengths, int x, int y, int width, int height) {
    return x >= 0 && x < width && y >= 0 && y < height ? lengths[y * width + x] : 0;
}

// Keeps the pixels whose gradient is longest along its direction. Of two equal ones, it keeps the first.
kernel void keep_ridges(global const float* lengths, global uchar* marks, int width, int height, float low, float high) {
    FOR_PIXEL_OF(width, height);
    const uchar direction = marks[y * width + x];
    const int dx = direction == DOWN ? 0 : direction == RISING ? -1 : 1, dy = direction == ACROSS ? 0 : 1;
    const float own = lengths[y * width + x];
    const bool is_ridge = own > length_at(lengths, x - dx, y - dy, width, height) &&
                          own >= length_at(lengths, x + dx, y + dy, width, height);
    marks[y * width + x] = !is_ridge || own <= low ? NO_EDGE : own > high ? EDGE : WEAK;
}

// From each edge pixel, follows the weak ones that touch it. A work-item that cannot finish asks for another pass.
// Work-items race, but all write the same value, so the result is the same in any order.
kernel void follow_edges(volatile global uchar* marks, global int* again, int width, int height) {
    enum { MOST_WAITING = 32, MOST_VISITS = 1024 };
    FOR_PIXEL_OF(width, height);
    if (marks[y * width + x] != EDGE) return;
    int waiting[MOST_WAITING];
    int count = 1;
    waiting[0] = y * width + x;
    for (int visits = 0; count > 0 && count + 7 <= MOST_WAITING && visits < MOST_VISITS; ++visits) {
        const int at = waiting[--count], row = at / width, column = at - row * width;
        for (int j = max(row - 1, 0); j <= min(row + 1, height - 1); ++j) {
            for (int i = max(column - 1, 0); i <= min(column + 1, width - 1); ++i) {
                if (marks[j * width + i] != WEAK) continue;
                marks[j * width + i] = EDGE;
                waiting[count++] = j * width + i;
            }
        }
    }
    if (count > 0) *again = 1;
}

kernel void drop_weak(global uchar* marks, int width, int height) {
    FOR_PIXEL_OF(width, height);
    if (marks[y * width + x] == WEAK) marks[y * width + x] = NO_EDGE;
}
