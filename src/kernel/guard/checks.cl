// The checks of a guarded kernel. They follow state.cl.
//
// A stray access is reported where it happens. Code at the kernel's end would be shared by all its returns, and PoCL
// miscompiles that if a barrier lies between them.

#define PDLB_NEAR_BYTES 16384

// The kinds of access. Out of bounds, a read gives zero, and a partial read keeps the bytes that are in bounds.
#define PDLB_WRITE 0
#define PDLB_READ 1
#define PDLB_PARTIAL_READ 2

// The levels of a stray access, and the halves of the report.
#define PDLB_WARN 0
#define PDLB_FAIL 1

#ifdef __clang__
#define PDLB_LIKELY(condition) __builtin_expect(condition, 1)
#else
#define PDLB_LIKELY(condition) (condition)
#endif

// A driver takes minutes over a thousand copies of the code that reports a stray.
#if PDLB_CHECKED_SITES > 16
#define PDLB_RARE __attribute__((noinline))
#else
#define PDLB_RARE PDLB_INLINE
#endif

PDLB_INLINE void pdlb_begin(__private pdlb_state* g, __global uint* report) {
    g->report = report;
    g->strays = 0;
    g->sink = (__global char*)report + PDLB_RECORDS_BYTES;
    for (int i = 0; i < PDLB_OBJECTS; ++i) g->objects[i] = pdlb_object(0, 0, 0);
}

PDLB_INLINE void pdlb_note(__global uint* report, uint level, uint site, uint tag, ulong offset, ulong size) {
    __global uint* record = report + 8 * (level * PDLB_RECORDS + site % PDLB_RECORDS);
    volatile __global uint* taken = record;
    if (*taken != 0 || atomic_cmpxchg(taken, 0u, site + 1) != 0) return;
    record[1] = tag;
    ((__global ulong*)record)[1] = offset;
    ((__global ulong*)record)[2] = size;
}

PDLB_INLINE int pdlb_fits(pdlb_bounds bounds, ulong address, ulong bytes) {
    return address - bounds.base < sub_sat(bounds.size, bytes - 1);
}

// Zero only if the whole access fits: the table may still hold a smaller variable that had this place on the stack.
PDLB_INLINE ulong pdlb_distance(pdlb_bounds bounds, ulong address, ulong bytes) {
    if (bounds.base == 0 && bounds.size == 0) return ~(ulong)0;
    if (pdlb_fits(bounds, address, bytes)) return 0;
    return address < bounds.base ? bounds.base - address : 1 + sub_sat(address - bounds.base, bounds.size - 1);
}

PDLB_INLINE void pdlb_prefer(__private pdlb_bounds* best, pdlb_bounds other, ulong address, ulong bytes) {
    if (pdlb_distance(other, address, bytes) < pdlb_distance(*best, address, bytes)) *best = other;
}

// A pointer of unknown origin belongs to the nearest object in its address space.
PDLB_INLINE pdlb_bounds pdlb_find(__private const pdlb_state* g, int space, ulong address, ulong bytes,
                                  pdlb_bounds bounds) {
    if (bounds.tag != PDLB_UNKNOWN_TAG) return bounds;
    pdlb_bounds best = pdlb_object(0, 0, 0);
    PDLB_SEARCH_OBJECTS
    return best;
}

// Reports a stray access, and gives its weight.
PDLB_RARE uint pdlb_stray(__global uint* report, uint site, int kind, ulong offset, ulong bytes, ulong size, uint tag) {
    const ulong margin = size / 4 + PDLB_NEAR_BYTES;
    const int is_near = offset + margin < size + 2 * margin;
    const int is_cut = (tag & ((long)offset < 0 ? PDLB_CUT_BEFORE : PDLB_CUT_AFTER)) != 0;
    const int lies_across = offset + bytes - 1 < size + bytes - 1;
    const int is_harmless =
        (size != 0) & is_near & !is_cut & (kind == PDLB_READ ? !lies_across : kind == PDLB_PARTIAL_READ);
    pdlb_note(report, is_harmless ? PDLB_WARN : PDLB_FAIL, site, tag, offset, size);
    return is_harmless ? 1 : PDLB_WEIGHT_OF_FAILURE;
}

PDLB_INLINE int pdlb_check(__private pdlb_state* g, uint site, int kind, ulong address, ulong bytes,
                           pdlb_bounds bounds) {
    if (PDLB_LIKELY(pdlb_fits(bounds, address, bytes))) return 1;
    g->strays += pdlb_stray(g->report, site, kind, address - bounds.base, bytes, bounds.size, bounds.tag);
    return 0;
}

// A loop that waits for a value in memory would never end on the zeros that stray reads give.
PDLB_INLINE int pdlb_goes_on(__private pdlb_state* g) {
    if (g->strays < PDLB_STRAY_LIMIT) return 1;
    pdlb_note(g->report, PDLB_FAIL, PDLB_ENDED_LOOP, 0, 0, 0);
    return 0;
}

// Copies the bytes that are in bounds, and zeros for the others.
#define PDLB_DEFINE_PARTIAL_READ(name, TO, FROM) \
    PDLB_RARE TO void* name(TO void* to, FROM const void* from, ulong bytes, pdlb_bounds bounds) { \
        _Pragma("unroll 1") for (ulong i = 0; i < bytes; ++i) \
            ((TO char*)to)[i] = pdlb_fits(bounds, (size_t)from + i, 1) ? ((FROM const char*)from)[i] : 0; \
        return to; \
    }

PDLB_INLINE ulong pdlb_span(ulong count, ulong step, ulong element) {
    return count > 0x1000000 || step > 0x80000000 ? (ulong)1 << 62 : ((count - 1) * step + 1) * element;
}

// Gives the number of elements that the driver is to copy. A copy that reads outside its source is made here instead.
// Its arguments are the same throughout a work-group, and so is the result.
#define PDLB_DEFINE_COPY(name, TO, FROM) \
    PDLB_DEFINE_PARTIAL_READ(name##_element, TO, FROM) \
    PDLB_INLINE size_t name(__private pdlb_state* g, uint to_site, TO void* to, ulong to_step, \
                            pdlb_bounds to_bounds, uint from_site, FROM const void* from, ulong from_step, \
                            pdlb_bounds from_bounds, size_t count, ulong element) { \
        if (count == 0 || !pdlb_check(g, to_site, PDLB_WRITE, (size_t)to, pdlb_span(count, to_step, element), to_bounds)) \
            return 0; \
        if (pdlb_fits(from_bounds, (size_t)from, pdlb_span(count, from_step, element))) return count; \
        for (size_t i = 0; i < count; ++i) { \
            FROM const char* one = (FROM const char*)from + i * from_step * element; \
            pdlb_check(g, from_site, PDLB_PARTIAL_READ, (size_t)one, element, from_bounds); \
            name##_element((TO char*)to + i * to_step * element, one, element, from_bounds); \
        } \
        return 0; \
    }

// The rewritten code uses only the macros below, which probes.cl defines too.

#define PDLB_OBJECT(pointer, bytes, tag) pdlb_object((size_t)(pointer), bytes, tag)
#define PDLB_FIND(space, pointer, bytes, bounds) pdlb_find(pdlb_g, space, (size_t)(pointer), bytes, bounds)
#define PDLB_MAY(site, kind, pointer, bytes, bounds) \
    (!PDLB_CHECKS_##site || pdlb_check(pdlb_g, site, kind, (size_t)(pointer), bytes, bounds))
#define PDLB_PLACE(site, pointer, bytes, bounds, sink) \
    (PDLB_MAY(site, PDLB_WRITE, pointer, bytes, bounds) ? pointer : sink)
#define PDLB_READ_PARTLY(function, pointer, bytes, bounds) function(pdlb_scratch, pointer, bytes, bounds)
#ifdef PDLB_SKIPS_STRAY_PIXELS
#define PDLB_HAS_INDEX(site, index, count, tag) (!PDLB_CHECKS_##site || (uint)(index) < (uint)(count))
#else
#define PDLB_HAS_INDEX(site, index, count, tag) \
    (!PDLB_CHECKS_##site || pdlb_check(pdlb_g, site, PDLB_WRITE, (long)(index), 1, pdlb_object(0, count, tag)))
#endif
#define PDLB_COPIES(function, to_site, to, to_step, to_bounds, from_site, from, from_step, from_bounds, count, \
                    element) \
    (PDLB_CHECKS_##to_site || PDLB_CHECKS_##from_site \
         ? function(pdlb_g, to_site, to, to_step, to_bounds, from_site, from, from_step, from_bounds, count, element) \
         : count)
#define PDLB_GOES_ON pdlb_goes_on(pdlb_g)

