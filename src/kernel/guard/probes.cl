// In place of checks.cl, this makes each site a call that the bounds analysis can find. No driver compiles it.

__attribute__((overloadable)) void pdlb_probe_memory(uint site, __global const void* pointer, ulong bytes);
__attribute__((overloadable)) void pdlb_probe_memory(uint site, __constant void* pointer, ulong bytes);
__attribute__((overloadable)) void pdlb_probe_memory(uint site, __local const void* pointer, ulong bytes);
__attribute__((overloadable)) void pdlb_probe_memory(uint site, __private const void* pointer, ulong bytes);
#ifdef __opencl_c_generic_address_space
__attribute__((overloadable)) void pdlb_probe_memory(uint site, __generic const void* pointer, ulong bytes);
#endif
__attribute__((overloadable)) void pdlb_probe_index(uint site, int index, int count);
__attribute__((overloadable)) int pdlb_probe_loop(void);

#define pdlb_begin(state, report)
#define PDLB_DEFINE_PARTIAL_READ(name, TO, FROM)
#define PDLB_DEFINE_COPY(name, TO, FROM)

#define PDLB_OBJECT(pointer, bytes, tag) pdlb_object(0, 0, 0)
#define PDLB_FIND(space, pointer, bytes, bounds) bounds
// With no parentheses, the condition that follows is a constant, and Clang leaves out the other branch.
#define PDLB_MAY(site, kind, pointer, bytes, bounds) pdlb_probe_memory(site, pointer, bytes), 1
#define PDLB_PLACE(site, pointer, bytes, bounds, sink) (pdlb_probe_memory(site, pointer, bytes), pointer)
#define PDLB_READ_PARTLY(function, pointer, bytes, bounds) pdlb_scratch
#define PDLB_HAS_INDEX(site, index, count, tag) (pdlb_probe_index(site, index, count), 1)
#define PDLB_PROBE_ROWS(site, pointer, step, count, element) \
    pdlb_probe_memory(site, pointer, count * element), \
        pdlb_probe_memory(site, pointer + (count - 1) * step * element, element)
#define PDLB_COPIES(function, to_site, to, to_step, to_bounds, from_site, from, from_step, from_bounds, count, \
                    element) \
    (PDLB_PROBE_ROWS(to_site, to, to_step, count, element), \
     PDLB_PROBE_ROWS(from_site, from, from_step, count, element), count)
// A loop may end at any pass, so its condition proves nothing about the code after it.
#define PDLB_GOES_ON pdlb_probe_loop()

