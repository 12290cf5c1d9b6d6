// PIXEL is the type that the file stores.

// The mean of a stack of frames.
kernel void average(global const PIXEL* stack, int frames, global float* mean) {
    size_t at = get_global_id(0), pixels = get_global_size(0);
    float sum = 0;
    for (int frame = 0; frame < frames; ++frame) sum += stack[frame * pixels + at];
    mean[at] = sum / frames;
}

// Each pixel as a fraction of the flat field. One that does not respond to the flat field is dead, and gives NaN.
kernel void correct(global const PIXEL* frame, global const float* dark, global const float* flat, global float* out) {
    size_t at = get_global_id(0);
    float gain = flat[at] - dark[at];
    out[at] = gain > 0 ? (frame[at] - dark[at]) / gain : NAN;
}

// The mean of the live pixels whose distance from the centre is from r to r + 1, for one r in each work-item.
kernel void average_rings(global const float* image, int width, int height, int centre_x, int centre_y,
                          global float* profile) {
    int r = get_global_id(0), count = 0;
    float sum = 0;
    for (int y = max(centre_y - r, 0); y <= min(centre_y + r, height - 1); ++y) {
        int inner = r * r - (y - centre_y) * (y - centre_y), outer = inner + 2 * r + 1;
        for (int dx = max((int)sqrt((float)inner) - 1, 0); dx * dx < outer; ++dx) {
            if (dx * dx < inner) continue;
            for (int side = dx > 0 ? -1 : 1; side <= 1; side += 2) {
                int x = centre_x + side * dx;
                if (x < 0 || x >= width || isnan(image[y * width + x])) continue;
                sum += image[y * width + x];
                ++count;
            }
        }
    }
    profile[r] = count > 0 ? sum / count : NAN;
}
