// Twists a picture about its centre, by `angle` radians there and not at all at its rim.
kernel void swirl(read_only image2d_t photo, write_only image2d_t swirled, sampler_t sampler, float angle) {
    const int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    if (any(pixel >= get_image_dim(swirled))) return;
    const float2 centre = convert_float2(get_image_dim(photo)) / 2;
    const float2 arm = convert_float2(pixel) + 0.5f - centre;
    const float turn = angle * max(1 - length(arm) / min(centre.x, centre.y), 0.0f);
    const float2 from = centre + cos(turn) * arm + sin(turn) * (float2)(-arm.y, arm.x);
    write_imagef(swirled, pixel, read_imagef(photo, sampler, from));
}
