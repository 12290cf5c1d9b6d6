#include "bias.h"

kernel void scale(global int* a, float factor) {
    a[get_global_id(0)] = a[get_global_id(0)] * factor + BIAS + OFFSET;
}
