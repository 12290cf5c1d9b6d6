// The types of a guarded kernel. Each work-item has a pdlb_state, and each pointer variable a pdlb_bounds.
// kernel/analysis/guarded_kernel.hpp has the host's side of the tags and the report.

typedef struct {
    ulong base;
    ulong size;
    uint tag;
} pdlb_bounds;

typedef struct {
    __global uint* report;
    ulong strays;  // The sum of their weights.
    __global void* sink;
    __local void* local_sink;
    pdlb_bounds objects[PDLB_OBJECTS];  // For pointers that come from memory or from integers.
} pdlb_state;

#define PDLB_INLINE __attribute__((always_inline))
#define PDLB_STRAY_LIMIT 0x100000u

PDLB_INLINE pdlb_bounds pdlb_object(ulong base, ulong size, uint tag) {
    pdlb_bounds bounds;
    bounds.base = base;
    bounds.size = size;
    bounds.tag = tag;
    return bounds;
}

